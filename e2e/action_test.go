package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/schematest"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

type inputs = map[string]string

// gate runs the Action in a job that has gpu-agent on its PATH.
func gate(t *testing.T, workspace string, with inputs) actionResult {
	t.Helper()
	path := "PATH=" + filepath.Dir(testenv.Program(t)) + ":" + os.Getenv("PATH")
	return runAction(t, workspace, []string{path}, with)
}

// gateOutcome is what decides a job.
type gateOutcome struct {
	Status  int
	Verdict string
}

func (r actionResult) outcome() gateOutcome {
	return gateOutcome{Status: r.Status, Verdict: r.Outputs["verdict"]}
}

// judged is what the Action's JSON says that it has judged.
type judged struct{ Artifacts, Targets []string }

func (r actionResult) judged(t *testing.T) judged {
	t.Helper()
	text := specimen.Read(t, r.Outputs["json"])
	schematest.Check(t, "check", text)
	var report struct{ Artifacts, Hosts []struct{ Name string } }
	testenv.Check(t, json.Unmarshal([]byte(text), &report))
	var j judged
	for _, artifact := range report.Artifacts {
		j.Artifacts = append(j.Artifacts, artifact.Name)
	}
	for _, host := range report.Hosts {
		j.Targets = append(j.Targets, host.Name)
	}
	return j
}

func TestTheActionGatesOnARealWheel(t *testing.T) {
	wheel := testenv.Wheel(t, "torch_scatter_rocm")
	name := filepath.Base(wheel)
	workspace := t.TempDir()
	specimen.Write(t, workspace+"/dist/"+name, specimen.Read(t, wheel))

	passed := gate(t, workspace, inputs{"artifacts": "dist/*.whl", "targets": "gfx90a;gfx942", "runtime": "6.4"})
	testenv.Equal(t, passed.Log, passed.outcome(), gateOutcome{Verdict: "loads"})
	testenv.Equal(t, "other Actions", passed.Used, nil)
	testenv.Equal(t, "commands", passed.commands(), nil)
	testenv.Equal(t, "judged", passed.judged(t), judged{
		Artifacts: []string{"dist/" + name},
		Targets:   []string{"gfx90a", "gfx942"},
	})
	mustContain(t, passed.Summary, "## loads: it loads on 2 of 2 GPUs")

	failed := gate(t, workspace, inputs{"artifacts": "dist/*.whl", "targets": "gfx942 gfx803", "deep": "true"})
	testenv.Equal(t, failed.Log, failed.outcome(), gateOutcome{Status: exitFails, Verdict: "fails"})
	testenv.Equal(t, "commands", failed.commands(), []string{
		"::error title=gpu-agent::the verdict is 'fails': see the job's summary",
	})
	mustContain(t, failed.Summary, "## fails: it loads on 1 of 2 GPUs", "| gfx803 | fails |")
	mustContain(t, failed.Log, "fails: it loads on 1 of 2 GPUs")
}

func TestTheActionBuildsTheProgram(t *testing.T) {
	testenv.Integration(t)
	if path, err := exec.LookPath("gpu-agent"); err == nil {
		t.Skipf("the Action would take %s", path)
	}
	crossBuild := []string{"GOOS=windows", "GOARCH=arm64"}
	got := runAction(t, specimen.Sample(""), crossBuild, inputs{"artifacts": "libplain22.so", "targets": "gfx942"})
	testenv.Equal(t, got.Log, got.outcome(), gateOutcome{Verdict: "loads"})
	testenv.Equal(t, "other Actions", got.Used, []string{"actions/setup-go@v6"})
}

func gateWorkspace(t *testing.T) string {
	library := specimen.Lib("", "gfx90a", "gfx942")
	return specimen.Tree{
		"libk.so":                library,
		"my build/lib a.so":      library,
		"my build/deep/libb.so":  library,
		"lib[1].so":              library,
		"-libdash.so":            library,
		"libcut.so":              library[:4500],
		"libcpu.so":              specimen.Lib(""),
		"libneeds.so":            specimen.Lib("librocblas.so.4", "gfx942"),
		"libsibling.so":          specimen.Lib("", "gfx1012"),
		"libcompressed.so":       specimen.Library{Bundles: []string{damagedBundle()}}.String(),
		"dangling/libgone.so":    "-> nowhere",
		"dangling/libpresent.so": library,
	}.Dir(t)
}

// damagedBundle returns a compressed bundle whose fault only expanding all of it shows.
func damagedBundle() string {
	const hashOffset = 16 // in a header of version 2
	bundle := []byte(specimen.Compress(specimen.Bundle("gfx942"), 2, true))
	bundle[hashOffset]++
	return string(bundle)
}

func TestTheActionTakesListsAsPeopleTypeThem(t *testing.T) {
	workspace := gateWorkspace(t)
	for _, targets := range []string{
		"gfx90a:xnack-,mi300x", " gfx90a:xnack- , mi300x ", "gfx90a:xnack-;mi300x;", "gfx90a:xnack-\r\n\tmi300x\n",
	} {
		got := gate(t, workspace, inputs{"artifacts": "libk.so", "targets": targets})
		testenv.Equal(t, targets, got.judged(t).Targets, []string{"gfx90a:xnack-", "mi300x"})
	}
	for artifacts, want := range map[string][]string{
		"my build/*.so":                   {"my build/lib a.so"},
		"my build/**/libb.so":             {"my build/deep/libb.so"},
		"lib[1].so":                       {"lib[1].so"},
		"-libdash.so":                     {"-libdash.so"},
		"  libk.so \r\n\nmy build/deep\n": {"libk.so", "my build/deep"},
	} {
		got := gate(t, workspace, inputs{"artifacts": artifacts, "targets": "gfx942"})
		testenv.Equal(t, artifacts, got.judged(t).Artifacts, want)
	}
}

func TestOnlyWhatLoadsPassesTheAction(t *testing.T) {
	workspace := gateWorkspace(t)
	loads := gateOutcome{Verdict: "loads"}
	unknown := gateOutcome{Status: exitUnknown, Verdict: "unknown"}
	refused := gateOutcome{Status: exitUsage}
	hazard := inputs{"artifacts": "libsibling.so", "targets": "gfx1010", "runtime": "5.7+stepping-r1"}
	strictHazard := inputs{"strict": "True"}
	maps.Copy(strictHazard, hazard)
	for _, c := range []struct {
		with inputs
		want gateOutcome
	}{
		{inputs{"runtime": ""}, loads},
		{inputs{"artifacts": "libcut.so"}, unknown},
		{inputs{"artifacts": "libcpu.so"}, gateOutcome{Status: exitUnknown, Verdict: "no-gpu-code"}},
		{inputs{"artifacts": "libneeds.so"}, loads},
		{inputs{"artifacts": "libneeds.so", "dependencies": "true"}, unknown},
		{inputs{"artifacts": "libcompressed.so"}, loads},
		{inputs{"artifacts": "libcompressed.so", "deep": "true"}, unknown},
		{hazard, gateOutcome{Verdict: "at-risk"}},
		{strictHazard, gateOutcome{Status: exitFails, Verdict: "at-risk"}},
		{inputs{"artifacts": "libk.so\ndist/*.whl"}, refused},
		{inputs{"artifacts": "dangling/*"}, refused},
		{inputs{"artifacts": "bash"}, refused},
		{inputs{"artifacts": " \n"}, refused},
		{inputs{"targets": " ;,"}, refused},
		{inputs{"targets": "gfx942 nonsense"}, refused},
		{inputs{"runtime": "six"}, refused},
		{inputs{"strict": "ture"}, refused},
	} {
		with := inputs{"artifacts": "libk.so", "targets": "gfx942"}
		maps.Copy(with, c.with)
		got := gate(t, workspace, with)
		if got.outcome() != c.want {
			t.Errorf("%q: got %+v, want %+v\n%s", c.with, got.outcome(), c.want, got.Log)
		}
	}
}

func TestNamesStayTextInTheAction(t *testing.T) {
	const odd = "$(touch ran)<img src=x>|\n::warning::a ##[warning]b"
	workspace := specimen.Tree{"dist/lib" + odd + ".so": specimen.Lib("", "gfx90a")}.Dir(t)
	for _, with := range []inputs{
		{"artifacts": "dist/*", "targets": "gfx90a gfx942"},
		{"artifacts": odd, "targets": "gfx90a"},
		{"artifacts": "dist/*", "targets": odd},
		{"artifacts": "dist/*", "targets": "gfx90a", "runtime": odd},
		{"artifacts": "dist/*", "targets": "gfx90a", "deep": odd},
	} {
		got := gate(t, workspace, with)
		commands := got.commands()
		if len(commands) != 1 || !strings.HasPrefix(commands[0], "::error title=gpu-agent::") {
			t.Errorf("%q: the runner would obey %q", with, commands)
		}
		testenv.Equal(t, "HTML in "+got.Summary, strings.Contains(got.Summary, "<img"), false)
		testenv.Equal(t, "files", testenv.Must(filepath.Glob(workspace+"/*")), []string{workspace + "/dist"})
	}
}

// The manual's workflow lies in a repository that has this one in a folder. actionlint then holds it to
// the inputs and outputs of action.yml.
func TestTheManualsWorkflowPassesActionlint(t *testing.T) {
	workflow := testenv.CodeBlocks(t, "packaging.md", "The GitHub Action")[0]
	repository := specimen.Tree{
		".git/HEAD":                   "ref: refs/heads/main\n",
		".github/workflows/build.yml": workflow,
		".github/workflows/slip.yml":  strings.Replace(workflow, "targets:", "target:", 1),
		"gpu-agent/action.yml":        specimen.Read(t, testenv.Repo("action.yml")),
	}.Dir(t)
	testenv.Run(t, "actionlint", repository+"/.github/workflows/build.yml")
	complaint, _ := try(t, "actionlint", repository+"/.github/workflows/slip.yml")
	mustContain(t, complaint, `input "target" is not defined`)
}
