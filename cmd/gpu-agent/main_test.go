package main

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gpu-agent/gpu-agent/internal/schematest"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.StoreNothing()
	testscript.Main(m, map[string]func(){"gpu-agent": main})
}

// outcome is all that a user gets from a command.
type outcome struct {
	Status   int
	Out, Log string
}

// try runs a command in this process, and holds any JSON that it prints to its schema.
func try(t testing.TB, args ...string) outcome {
	t.Helper()
	got := runHere(t, args...)
	schematest.CheckOutput(t, args, got.Out)
	return got
}

func runHere(t testing.TB, args ...string) outcome {
	var out, log strings.Builder
	status := run(t.Context(), &console{out: &out, log: &log}, args)
	return outcome{Status: status, Out: out.String(), Log: log.String()}
}

// output runs a command that must succeed.
func output(t testing.TB, args ...string) string {
	t.Helper()
	got := try(t, args...)
	if got.Status != 0 {
		t.Fatalf("gpu-agent %q: status %d\n%s%s", args, got.Status, got.Out, got.Log)
	}
	return got.Out
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			scriptFiles().In(t, env.WorkDir)
			env.Setenv(testenv.CacheVariable, t.TempDir())
			return nil
		},
		Cmds:          map[string]func(*testscript.TestScript, bool, []string){"status": wantStatus},
		UpdateScripts: testenv.Updating(),
	})
}

// scriptFiles returns the files that each script starts with.
func scriptFiles() specimen.Tree {
	library := specimen.Lib("", "gfx90a")
	files := specimen.Tree{
		"bad/libcut.so":                library[:4500],
		"bad/libgood.so":               library,
		"odd/lib\x1b[31m<b>|$(x)\n.so": library,
		"code":                         "-> " + specimen.Sample(""),
		"sysfs":                        "-> " + testenv.Repo("testdata", "sysfs"),
	}
	return files.
		With(specimen.ROCm("old/lib", "6.3", "gfx906", "gfx90a")).
		With(specimen.ROCm("new/lib", "6.4", "gfx90a", "gfx1201")).
		With(specimen.ROCm("node/opt/rocm/lib", "6.4", "gfx90a")).
		With(specimen.ROCm("node/opt/rocm-5.7.1/lib", "5.7", "gfx906"))
}

// wantStatus is the scripts' command "status N ARGS". It runs gpu-agent, and wants that exit status.
// It also wants JSON that fits its schema, and lines of text that fit a terminal.
func wantStatus(ts *testscript.TestScript, _ bool, args []string) {
	want, args := args[0], args[1:]
	got := "0"
	if err := ts.Exec("gpu-agent", args...); err != nil {
		got = strings.TrimPrefix(err.Error(), "exit status ")
	}
	if got != want {
		ts.Fatalf("status %s, want %s", got, want)
	}
	if slices.Contains(args, "-o") {
		ts.Check(new(schematest.Checker).Output(args, ts.ReadFile("stdout")))
		return
	}
	for line := range strings.SplitSeq(ts.ReadFile("stdout"), "\n") {
		if utf8.RuneCountInString(line) > 100 {
			ts.Fatalf("too wide: %s", strconv.Quote(line))
		}
	}
}
