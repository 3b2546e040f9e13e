package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// This file runs action.yml as GitHub documents that its runner does. It knows only what that file uses,
// and fails the test at anything else.

type compositeAction struct {
	Inputs  map[string]struct{ Default string }
	Outputs map[string]struct{ Value string }
	Runs    struct{ Steps []actionStep }
}

type actionStep struct {
	ID, If, Uses, Shell, Run string
	With                     map[string]any
	Env                      map[string]string
}

// actionResult is what a workflow gets from the Action.
type actionResult struct {
	Status       int
	Outputs      map[string]string
	Log, Summary string
	Used         []string // the other Actions that it called
}

type actionRunner struct {
	t         *testing.T
	workspace string
	env       []string          // the job's variables
	context   map[string]string // the values of expressions, such as "inputs.targets"
	result    actionResult
}

func runAction(t *testing.T, workspace string, env []string, inputs map[string]string) actionResult {
	t.Helper()
	var action compositeAction
	testenv.Check(t, yaml.Unmarshal([]byte(specimen.Read(t, testenv.Repo("action.yml"))), &action))
	r := &actionRunner{t: t, workspace: workspace, env: env}
	r.context = map[string]string{"github.action_path": testenv.Repo()}
	for name, input := range action.Inputs {
		r.context["inputs."+name] = input.Default
	}
	for name, value := range inputs {
		if _, isDeclared := action.Inputs[name]; !isDeclared {
			t.Fatalf("action.yml has no input %q", name)
		}
		r.context["inputs."+name] = value
	}
	for _, step := range action.Runs.Steps {
		if r.result.Status == 0 && r.holds(step.If) {
			r.run(step)
		}
	}
	r.result.Outputs = map[string]string{}
	for name, output := range action.Outputs {
		r.result.Outputs[name] = r.expand(output.Value)
	}
	return r.result
}

func (r *actionRunner) holds(condition string) bool {
	name, asksIfEmpty := strings.CutSuffix(condition, " == ''")
	if condition != "" && !asksIfEmpty {
		r.t.Fatalf("the test cannot evaluate %q", condition)
	}
	return r.context[name] == ""
}

// expand replaces each ${{ a || b }} by the first of its values that is not empty.
func (r *actionRunner) expand(text string) string {
	return regexp.MustCompile(`\$\{\{.*?\}\}`).ReplaceAllStringFunc(text, func(expression string) string {
		for name := range strings.SplitSeq(strings.Trim(expression, "${ }"), " || ") {
			if r.context[name] != "" {
				return r.context[name]
			}
		}
		return ""
	})
}

func (r *actionRunner) run(step actionStep) {
	t := r.t
	if step.Uses != "" {
		// The test's own Go stands in for the one that setup-go would take from this file.
		versionFile, _ := step.With["go-version-file"].(string)
		mustContain(t, specimen.Read(t, r.expand(versionFile)), "\ngo 1.")
		r.result.Used = append(r.result.Used, step.Uses)
		return
	}
	if step.Shell != "bash" || strings.Contains(step.Run, "${{") {
		t.Fatalf("a step must be for bash, and take values from variables only: %+v", step)
	}
	temporary := specimen.Tree{"step.sh": step.Run}.Dir(t)
	output := specimen.Write(t, temporary+"/output", "")
	summary := specimen.Write(t, temporary+"/summary", "")
	env := map[string]string{
		"GITHUB_ACTION_PATH":  testenv.Repo(),
		"GITHUB_OUTPUT":       output,
		"GITHUB_STEP_SUMMARY": summary,
		"RUNNER_TEMP":         temporary,
	}
	maps.Copy(env, step.Env)

	script := filepath.Join(temporary, "step.sh")
	cmd := exec.CommandContext(t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", script)
	cmd.Dir = r.workspace
	cmd.Env = append(os.Environ(), r.env...)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+r.expand(value))
	}
	log, _ := cmd.CombinedOutput()

	r.result.Status = cmd.ProcessState.ExitCode()
	r.result.Log += string(log)
	r.result.Summary += specimen.Read(t, summary)
	for line := range strings.Lines(specimen.Read(t, output)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		r.context["steps."+step.ID+".outputs."+name] = value
	}
}

// commands returns the lines of the log that the runner would obey. It has an older form of command,
// which may stand anywhere in a line.
func (r actionResult) commands() []string {
	var commands []string
	resume := ""
	for line := range strings.SplitSeq(r.Log, "\n") {
		line = strings.TrimSpace(line)
		token, stops := strings.CutPrefix(line, "::stop-commands::")
		switch {
		case resume != "" && line == resume:
			resume = ""
		case resume != "":
		case stops:
			resume = "::" + token + "::"
		case strings.HasPrefix(line, "::"), strings.Contains(line, "##["):
			commands = append(commands, line)
		}
	}
	if resume != "" {
		commands = append(commands, "commands were left off")
	}
	return commands
}
