package view

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/docs"
	"github.com/gpu-agent/gpu-agent/internal/explain"
	"github.com/gpu-agent/gpu-agent/internal/fleet"
	"github.com/gpu-agent/gpu-agent/internal/question"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/steps"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
)

var rocm64 = software.Stock(604)

// sampleCode returns the code of a library that holds gfx90a, gfx942 and gfx1100.
func sampleCode(t *testing.T) *codeobj.File {
	paths := []string{specimen.Sample("libplain22.so")}
	stack, err := gpuagent.Inspect(t.Context(), paths, gpuagent.ForAnotherMachine())
	testenv.Check(t, err)
	return stack.Components[0].Code
}

func library(name, owner string, kind software.Kind, code *codeobj.File) *software.Component {
	return &software.Component{
		Name: name, Path: "/lib/" + name, Package: owner, Kind: kind, Code: code, Runtime: rocm64,
	}
}

// screen returns the lines of the short report for machines, each given as for --gpu.
func screen(t *testing.T, stack *software.Stack, gpus ...string) []string {
	var machines []*compat.Machine
	for _, gpu := range gpus {
		machines = append(machines, testenv.Must(gpuagent.ParseMachine(gpu)))
	}
	return screenFor(t, stack, machines...)
}

func screenFor(t *testing.T, stack *software.Stack, machines ...*compat.Machine) []string {
	t.Setenv("COLUMNS", "400")
	judgement := question.Judgement{Stack: stack, Verdict: compat.Loads, Results: fleet.Check(machines, stack)}
	for _, result := range judgement.Results {
		judgement.Verdict = compat.Worst(judgement.Verdict, result.Verdict)
	}
	var text strings.Builder
	testenv.Check(t, Check([]question.Judgement{judgement}).WriteText(&text))
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}

func TestEqualFindingsAreSaidOnceWithCoreLibrariesFirst(t *testing.T) {
	code := sampleCode(t)
	stack := &software.Stack{}
	for i := range 50 {
		stack.Components = append(stack.Components,
			library(fmt.Sprint("example", i), "examples", software.Program, code),
			library(fmt.Sprint("_module", i), "solver", software.OtherLibrary, code))
	}
	stack.Components = append(stack.Components, library("rocblas", "librocblas4", software.CoreLibrary, code))
	const cause = "  - rocblas, solver, examples: holds gfx90a:xnack-, gfx90a:xnack+, gfx942, gfx1100; " +
		"the GPU needs gfx1030"

	testenv.Equal(t, "one GPU", screen(t, stack, "gfx1030")[:3], []string{
		"fails: rocblas, solver, examples will not load on gfx1030",
		cause + " [no-code-for-target]",
		"",
	})
	const headlineAndTable = 5
	testenv.Equal(t, "three machines", screen(t, stack, "gfx1030", "gfx1100", "gfx1201")[headlineAndTable:][:2],
		[]string{cause + "; code is also missing for gfx1201 [no-code-for-target]", ""})
}

// The stack is read from files, since the report takes the words of their findings apart.
func TestUnknownNamesWhatIsMissing(t *testing.T) {
	dir := t.TempDir()
	specimen.Tree{
		"liba.so": specimen.Lib("librocblas.so.4", "gfx1100"),
		"libb.so": specimen.Lib("librocfft.so.0", "gfx1100"),
	}.In(t, dir)
	stack, err := gpuagent.Inspect(t.Context(), []string{dir}, gpuagent.ForAnotherMachine())
	testenv.Check(t, err)
	const missing = "liba.so, libb.so need ROCm's librocblas.so.4, librocfft.so.0, which were not found"
	testenv.Equal(t, "report", screen(t, stack, "gfx1100")[:3], []string{
		"unknown: " + missing,
		"  - " + missing + ": install them, or say where they are with --root or --env LD_LIBRARY_PATH=DIR" +
			" [missing-library]",
		"",
	})
}

func TestTheHeadlineNamesWSL(t *testing.T) {
	machine := steps.ReadSysfs("laptop", fstest.MapFS{"dev/dxg": {}})
	stack := &software.Stack{Components: []*software.Component{library("app", "", software.Program, sampleCode(t))}}
	testenv.Equal(t, "headline", screenFor(t, stack, machine)[0],
		"unknown: the GPUs cannot be seen under WSL2; name yours with --gpu")
}

func TestWhatTheLoaderRefusedIsShownBesideAFailure(t *testing.T) {
	stack := &software.Stack{
		Components: []*software.Component{library("app", "", software.Program, sampleCode(t))},
		Problems:   []software.Finding{{Code: software.CodeLoadFailed, Path: "libx.so", Message: "it was not found"}},
	}
	const headlineAndFailure = 2
	testenv.Equal(t, "second cause", screen(t, stack, "gfx1030")[headlineAndFailure],
		"  - libx.so: it was not found [load-failed]")
}

func TestAPassSaysHowFarItReaches(t *testing.T) {
	extra := library("rccl", "", software.CoreLibrary, sampleCode(t))
	extra.Optional = true
	extra.Use = "communication between GPUs"
	stack := &software.Stack{
		Components: []*software.Component{library("app", "", software.NoKernels, nil), extra},
		Notes: []software.Finding{
			{Code: software.CodeCompiledAtRunTime, Path: "/lib/libMIOpen.so.1"},
			{Code: software.CodeTakenAs, Path: "app", Message: "it is /bin/app"},
		},
		Searched: []string{"/opt/rocm", "/usr/lib"},
	}
	testenv.Equal(t, "report", screen(t, stack, "gfx1030"), []string{
		"loads: the runtime finds and accepts code for gfx1030",
		"Judged: app: it is /bin/app",
		"Not available: communication between GPUs (rccl)",
		"Not judged: kernels compiled at run time by MIOpen",
		"Runtime: ROCm 6.4",
		"Looked in: /opt/rocm, /usr/lib",
		"For more, add --verbose.",
	})
}

func TestEveryWeighedCodeIsInTheManual(t *testing.T) {
	documented := map[string]bool{}
	for _, entry := range explain.Parse(docs.Findings) {
		documented[entry.Code] = true
	}
	for _, row := range weights {
		for _, code := range row.codes {
			if !documented[code] {
				t.Errorf("there is no finding %s", code)
			}
		}
	}
}

func TestTextIsAsWideAsCOLUMNS(t *testing.T) {
	for columns, want := range map[string]int{"70": 70, "130": 130, "5": 60, "wide": 100, "": 100} {
		t.Setenv("COLUMNS", columns)
		var d Document
		d.paragraph("x" + strings.Repeat("x ", 200))
		var text strings.Builder
		testenv.Check(t, d.WriteText(&text))
		testenv.Equal(t, "the first line with COLUMNS="+columns, strings.Index(text.String(), "\n"), want)
	}
}
