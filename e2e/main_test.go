// Package e2e runs the built program against real servers, real ROCm libraries and real tools.
package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// try returns what a program prints on both streams, and its exit status.
func try(t *testing.T, name string, args ...string) (string, int) {
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, name), args...)
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

func decode[T any](t *testing.T, args ...string) (result T) {
	t.Helper()
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), testenv.Program(t), append(args, "-o", "json")...)
	cmd.Stderr = &log
	out, _ := cmd.Output()
	if err := json.Unmarshal(out, &result); err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &log)
	}
	return result
}

type checked struct {
	Verdict string
	Hosts   []struct {
		Name, Verdict string
		GPUs          []struct {
			Verdict    string
			Components []struct{ Name, Verdict, Match string }
			Findings   []struct{ Code, Message string }
		}
	}
}

func check(t *testing.T, args ...string) checked {
	t.Helper()
	return decode[checked](t, append([]string{"check"}, args...)...)
}

func contains(text string, wanted ...string) error {
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			return fmt.Errorf("%q is not in:\n%.3000s", want, text)
		}
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node returns a machine's root, with a ROCm that has the targets.
func node(t *testing.T, fixture string, targets ...string) string {
	return specimen.ROCm("opt/rocm/lib", "6.4", targets...).In(t, specimen.Folder(t, specimen.Machine(specimen.Fixtures[fixture]...)))
}

func upgrade(t *testing.T, root string, targets ...string) {
	specimen.Write(t, root+"/opt/rocm/lib/librocblas.so.4.4", specimen.Lib("libamdhip64.so.6", targets...))
}
