package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// rerunWhenTheJudgeChanges lists the folders of compat and of our packages that it imports. go test
// reuses a result until something that the test has opened changes, and it does not see what the go
// command opens.
func rerunWhenTheJudgeChanges(t *testing.T) {
	const ourFolders = "{{if and .Module .Module.Main}}{{.Dir}}{{end}}"
	out := testenv.Run(t, "go", "list", "-C", testenv.Repo(), "-deps", "-f", ourFolders, "./compat")
	for line := range strings.Lines(out) {
		testenv.Must(os.ReadDir(strings.TrimSpace(line)))
	}
}

// Programs embed the judge, so it must stay small and bring in nothing that reads software or
// that exists on only one system.
func TestTheJudgeLinksNoIO(t *testing.T) {
	rerunWhenTheJudgeChanges(t)
	banned := []string{"net/http", "os/exec", "archive", "compress", "golang.org/x/sys", "golang.org/x/text"}
	linked := testenv.Run(t, "go", "list", "-C", testenv.Repo(), "-deps", "./compat")
	for name := range strings.FieldsSeq(linked) {
		for _, root := range banned {
			if name == root || strings.HasPrefix(name, root+"/") {
				t.Errorf("compat links %s", name)
			}
		}
	}
}

func TestTheJudgeBuildsOnOtherSystems(t *testing.T) {
	rerunWhenTheJudgeChanges(t)
	for _, system := range []string{"darwin", "windows"} {
		t.Run(system, func(t *testing.T) {
			t.Setenv("GOOS", system)
			t.Setenv("GOARCH", "arm64")
			testenv.Run(t, "go", "build", "-C", testenv.Repo(), "./compat")
		})
	}
}

// A lookup of methods by reflection, as text/template has, makes the linker keep every exported method.
// That is 3 MB of the program, and nearly as much of the daemon's resident memory.
func TestTheLinkerMayDropUnusedMethods(t *testing.T) {
	// Nothing calls this wrapper, so its name is in the table of functions only if all methods were kept.
	const unused = "reflect.(*Value).MethodByName"
	if strings.Contains(specimen.Read(t, testenv.Program(t)), unused) {
		t.Errorf("gpu-agent links %s: look for ReflectMethod in the output of go build -ldflags=-dumpdep", unused)
	}
}
