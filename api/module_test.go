package api

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// mostBytes is for a program without the debugger's tables. It keeps its symbols, and so its stack traces.
const mostBytes = 7_000_000

// heavyPackages start the paths of what a program that checks a folder must not link.
var heavyPackages = []string{
	"k8s.io/", "sigs.k8s.io/", "github.com/prometheus/", "github.com/google/go-containerregistry/",
	"github.com/docker/", "github.com/spf13/", "net/http", "crypto/tls", "runtime/cgo",
}

func TestAnotherModuleGetsAVerdictFromASmallProgram(t *testing.T) {
	dir := anotherModule(t)
	goLines(t, dir, "build", "-mod=mod", "-buildvcs=false", "-ldflags=-w", "-o", "checker")
	checker := filepath.Join(dir, "checker")

	folder := specimen.Tree{"libk.so": specimen.Read(t, specimen.Sample("libplain22.so"))}.Dir(t)
	for gpu, want := range map[string]string{"gfx942": "loads\n", "gfx1030": "fails\n"} {
		output, err := exec.CommandContext(t.Context(), checker, folder, gpu).CombinedOutput()
		testenv.Equal(t, "the verdict on "+gpu, string(output), want)
		testenv.Check(t, err)
	}

	size := testenv.Must(os.Stat(checker)).Size()
	t.Logf("the program has %d bytes", size)
	if size >= mostBytes {
		t.Errorf("the program has %d bytes, want fewer than %d", size, mostBytes)
	}
	for _, linked := range goLines(t, dir, "list", "-deps") {
		for _, heavy := range heavyPackages {
			if strings.HasPrefix(linked, heavy) {
				t.Errorf("the program links %s", linked)
			}
		}
	}
}

// anotherModule puts the program of docs/go.md in a module outside ours. That starts from our requirements
// and checksums, so that building it fetches nothing.
func anotherModule(t *testing.T) string {
	_, rest, _ := strings.Cut(specimen.Read(t, "../docs/go.md"), "```go\n")
	program, _, _ := strings.Cut(rest, "```")
	dir := specimen.Tree{
		"main.go": program,
		"go.mod":  specimen.Read(t, "../go.mod"),
		"go.sum":  specimen.Read(t, "../go.sum"),
	}.Dir(t)
	goLines(t, dir, "mod", "edit", "-module=example.com/checker",
		"-require="+module+"@v0.0.0", "-replace="+module+"="+testenv.Repo())
	return dir
}
