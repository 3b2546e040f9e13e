// Package e2e runs the built program against real servers, real ROCm libraries and real tools.
package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/schematest"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// The exit statuses of docs/commands.md.
const (
	exitFails       = 1
	exitUsage       = 2
	exitUnknown     = 3
	exitInterrupted = 130
)

// try runs a program that may fail. It returns what that prints on both streams, and its exit status.
func try(t *testing.T, name string, args ...string) (string, int) {
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, name), args...)
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

// runJSON runs gpu-agent with -o json, and decodes its output whatever its exit status.
func runJSON[T any](t *testing.T, args ...string) (result T) {
	t.Helper()
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), testenv.Program(t), append(args, "-o", "json")...)
	cmd.Stderr = &log
	out, _ := cmd.Output()
	schematest.CheckOutput(t, cmd.Args[1:], string(out))
	if err := json.Unmarshal(out, &result); err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &log)
	}
	return result
}

// runAgent runs gpu-agent, which must succeed, and holds any JSON that it prints to its schema.
func runAgent(t *testing.T, args ...string) string {
	t.Helper()
	out := testenv.Run(t, testenv.Program(t), args...)
	schematest.CheckOutput(t, args, out)
	return out
}

// statusJSON returns a daemon's /status.json, and holds it to its schema.
func statusJSON(t *testing.T, agent *testenv.Agent) string {
	t.Helper()
	body := testenv.Must(testenv.Get(agent.URL + "/status.json"))
	schematest.Check(t, schematest.Status, body)
	return body
}

// checkResult is the part of check's JSON that the tests read.
type checkResult struct {
	Verdict string
	Hosts   []struct {
		Name, Verdict string
		GPUs          []struct {
			Verdict    string
			Components []component
		}
	}
}

type component struct{ Name, Verdict, Match string }

func check(t *testing.T, args ...string) checkResult {
	t.Helper()
	return runJSON[checkResult](t, append([]string{"check"}, args...)...)
}

// contains returns an error unless the text holds all that is wanted.
func contains(text string, wanted ...string) error {
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			return fmt.Errorf("%q is not in:\n%.3000s", want, text)
		}
	}
	return nil
}

func mustContain(t *testing.T, text string, wanted ...string) {
	t.Helper()
	testenv.Check(t, contains(text, wanted...))
}

// unwrap puts text on one line, so that a phrase is found wherever the output broke it.
func unwrap(text string) string { return strings.Join(strings.Fields(text), " ") }

// newRoot returns the root of a machine with a fixture's GPUs, and a ROCm that has the targets.
func newRoot(t *testing.T, fixture string, targets ...string) string {
	root := specimen.Folder(t, specimen.Machine(specimen.Fixtures[fixture]...))
	return specimen.ROCm("opt/rocm/lib", "6.4", targets...).In(t, root)
}

// rocBLAS is the library of newRoot that decides its verdict.
const rocBLAS = "/opt/rocm/lib/librocblas.so.4.4"

// replaceRocBLAS gives the ROCm of a root other targets, as an upgrade would.
func replaceRocBLAS(t *testing.T, root string, targets ...string) {
	specimen.Write(t, root+rocBLAS, specimen.Lib("libamdhip64.so.6", targets...))
}

// replaceGPUs gives a root the GPUs of another fixture.
func replaceGPUs(t *testing.T, root, fixture string) {
	specimen.Install(t, root, specimen.Machine(specimen.Fixtures[fixture]...))
}

func scrape(agent *testenv.Agent) string { return testenv.Must(testenv.Get(agent.URL + "/metrics")) }

func awaitMetrics(t *testing.T, agent *testenv.Agent, want ...string) {
	t.Helper()
	testenv.Eventually(t, func() error { return contains(scrape(agent), want...) })
}
