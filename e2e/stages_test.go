package e2e

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// A script that .ci/run does not list would never run.
func TestEveryStageIsRunAndDocumented(t *testing.T) {
	guide := specimen.Read(t, testenv.Repo("CONTRIBUTING.md"))
	var scripts []string
	for _, script := range testenv.Must(os.ReadDir(testenv.Repo(".ci", "stages"))) {
		scripts = append(scripts, script.Name())
		mustContain(t, guide, "| `"+script.Name()+"` |")
	}
	var listed []string
	for line := range strings.Lines(testenv.Run(t, "bash", testenv.Repo(".ci", "run"), "--list")) {
		listed = append(listed, strings.Fields(line)[0])
	}
	slices.Sort(listed)
	testenv.Equal(t, "stages", listed, scripts)
}

func TestStagesThatCannotWorkSaySo(t *testing.T) {
	testenv.Tool(t, "curl")
	empty := t.TempDir()
	t.Setenv("GOVULNDB", "file://"+empty)
	t.Setenv("GPU_AGENT_SHARED", empty)
	for name, c := range map[string]struct {
		inWorkflow bool
		args       []string
		status     int
		want       []string
	}{
		"no database": {
			args: []string{"vulnerabilities"},
			want: []string{"cannot be reached", "NOT CHECKED"},
		},
		"no database in the workflow": {
			inWorkflow: true,
			args:       []string{"vulnerabilities"},
			status:     1,
			want:       []string{"cannot be reached", "FAILED"},
		},
		"a later stage does not hide a failure": {
			args:   []string{"captures", "vulnerabilities"},
			status: 1,
			want:   []string{".ci/run --skip captures", "FAILED", "NOT CHECKED"},
		},
		"left out": {
			args: []string{"captures", "--skip", "captures"},
			want: []string{"left out"},
		},
		"misspelt": {
			args:   []string{"captures", "--skip", "capture"},
			status: exitUsage,
			want:   []string{`"capture" is no stage`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("GITHUB_ACTIONS", strconv.FormatBool(c.inWorkflow))
			out, status := try(t, "bash", append([]string{testenv.Repo(".ci", "run")}, c.args...)...)
			mustContain(t, out, c.want...)
			testenv.Equal(t, "status", status, c.status)
		})
	}
}
