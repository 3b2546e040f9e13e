// Package e2e runs the built program against real servers, real ROCm libraries and real tools.
package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

var (
	scratch string
	build   sync.Once
)

func TestMain(m *testing.M) {
	scratch = testenv.Must(os.MkdirTemp("", "gpu-agent-e2e"))
	m.Run()
	_ = os.RemoveAll(scratch)
}

func program(t *testing.T) string {
	testenv.Integration(t)
	build.Do(func() { testenv.Build(t, scratch) })
	return filepath.Join(scratch, "gpu-agent")
}

// try returns what a program prints on both streams, and its exit status.
func try(t *testing.T, name string, args ...string) (string, int) {
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, name), args...)
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

func decode[T any](t *testing.T, args ...string) (result T) {
	t.Helper()
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program(t), append(args, "-o", "json")...)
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
