package compat_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
	"github.com/gpu-agent/gpu-agent/topology"
)

func rocBLAS(processors ...string) software.Component {
	return with(tensile(processors...), func(c *software.Component) { c.Name = "rocblas" })
}

func denyAll(m *compat.Machine) {
	m.Denied = map[int]string{}
	for gpu := range m.Host.GPUs {
		m.Denied[gpu] = "there is no /dev/kfd here"
	}
}

func TestAdviceThatFitsTheCause(t *testing.T) {
	const removal = "unset " + override
	checkAll(t, []question{
		{
			name:  "only what lacks a dropped GPU is rebuilt",
			stack: parts{library(plain("gfx803")), library(plain("gfx900"))}, gpus: "gfx803", release: "7.2",
			want: list("fails old-gpu-stops-runtime"),
			advice: list(
				"Run it on ROCm 6.4, and install a build of c1 that has gfx803.",
				"Run it on ROCm 6.4, and rebuild c1 with --offload-arch=gfx803."),
		},
		{
			name:  "an extra does not hide an override",
			stack: parts{rocBLAS("gfx1102"), rccl("gfx1100")}, gpus: "gfx1103",
			want: list("fails tensile-data-missing optional-component-missing"),
			advice: list(
				"Install a build of rocblas that has gfx1103.",
				"export "+override+"=11.0.2",
				"Rebuild rocblas with --offload-arch=gfx1103."),
		},
		{
			name:  "a wrong override that covers for missing code",
			stack: libraryFor("gfx1100"), gpus: "gfx1201", env: override + "=11.0.0",
			want: list("fails override-incompatible"), advice: list(removal, removal),
		},
		{
			name:  "the package is named",
			stack: parts{with(library(plain("gfx90a")), func(c *software.Component) { c.Package = "torch" })},
			gpus:  "gfx1201", want: list("fails no-code-for-target"),
			advice: list(
				"Install a build of torch that has gfx1201.", "Rebuild torch with --offload-arch=gfx1201."+noOverride),
		},
	})
}

func summaries(q question) []string {
	var all []string
	for _, advice := range compat.Check(q.build()).Advice {
		all = append(all, advice.Summary)
	}
	return all
}

func TestOverrideThatMixesRocBLAS(t *testing.T) {
	isOverride := func(summary string) bool { return strings.HasPrefix(summary, "Present") }
	stack := parts{rocBLAS("gfx1030", "gfx1100")}

	forIntegrated := summaries(question{stack: stack, gpus: "gfx1100,gfx1036"})
	testenv.Equal(t, "offered for an integrated GPU", slices.ContainsFunc(forIntegrated, isOverride), false)

	deniesOverride := func(summary string) bool { return strings.Contains(summary, noOverride) }
	testenv.Equal(t, "said not to exist", slices.ContainsFunc(forIntegrated, deniesOverride), false)

	forDiscrete := summaries(question{stack: stack, gpus: "gfx1100,gfx1031"})
	i := slices.IndexFunc(forDiscrete, isOverride)
	if i < 0 || !strings.Contains(forDiscrete[i], "Hazard: rocBLAS") {
		t.Errorf("want an override with its hazard: %q", forDiscrete)
	}
}

func TestDeniedDeviceIsNoComponentsFault(t *testing.T) {
	report := compat.Check(question{stack: parts{rocBLAS("gfx1100")}, gpus: "gfx1100", machine: denyAll}.build())
	testenv.Equal(t, "blockers", report.Blockers(), []string(nil))
	if len(report.Advice) != 1 || !strings.Contains(report.Advice[0].Summary, "/dev/kfd") {
		t.Errorf("advice: %v", report.Advice)
	}
}

func TestCommandsQuoteValues(t *testing.T) {
	advice := compat.Advice{Env: map[string]*string{"A": new("/opt/rocm/lib:/x"), "B": new("/a b/$(it's)/c")}}
	testenv.Equal(t, "commands", advice.Commands(), list("export A=/opt/rocm/lib:/x", `export B='/a b/$(it'\''s)/c'`))
}

func TestRuntimeFlagIsSuggestedOnlyWhereItHelps(t *testing.T) {
	suggests := func(to software.Release) bool {
		widen := func(rt *software.Runtime) { rt.HIP.To = to }
		stack := parts{library(ofVersion(6, plain("gfx1030")))}
		q := question{stack: stack, gpus: "gfx1030", release: "6.2", runtime: widen}
		gpu := compat.Check(q.build()).GPUs[0]
		testenv.Equal(t, "findings", codes(gpu.Findings), list("uncertain"))
		return strings.Contains(gpu.Findings[0].Message, "name the runtime's release")
	}
	testenv.Equal(t, "for one release", suggests(602), false)
	testenv.Equal(t, "for a span", suggests(604), true)
}

// component draws a component of any kind, for some of the processors.
func (d draw) component(related []string) software.Component {
	targets := func() []string { return []string{pick(d, related...), pick(d, related...), pick(d, related...)} }
	kinds := []func() software.Component{
		func() software.Component { return library(plain(targets()...)) },
		func() software.Component { return library(compressed(targets()...)) },
		func() software.Component { return library(openMP(targets()...)) },
		func() software.Component { return split(targets()...) },
		func() software.Component { return rocBLAS(targets()...) },
		func() software.Component { return rccl(targets()...) },
		func() software.Component { return libraryPerTarget(targets()...) },
		func() software.Component { return refused(library(plain(targets()...)), "Cure it.", nil) },
		func() software.Component {
			return software.Component{Kind: pick(d, software.NoKernels, software.OpenCL)}
		},
		func() software.Component {
			coverage := pick(d, software.MostBundles, software.NoBundle)
			return covering(coverage, library(plain(targets()...), plain(targets()...), plain(targets()...)))
		},
	}
	c := pick(d, kinds...)()
	c.Optional = c.Optional || d.IntN(6) == 0
	return c
}

// workload draws a stack, and a machine whose GPUs may be out of its reach.
func (d draw) workload() (*compat.Machine, *software.Stack) {
	gpus, related := d.machine()
	q := question{gpus: strings.Join(gpus, ","), release: pick(d, "5.7", "6.2", "6.4", "7.0", "7.2", "7.14", "10.1")}
	for range 1 + d.IntN(3) {
		q.stack = append(q.stack, d.component(related))
	}
	machine, stack := q.build()
	stack.Env = software.ParseEnv(d.environment(gpus, related))
	gpu := d.IntN(len(gpus))
	switch d.IntN(16) {
	case 0:
		denyAll(machine)
	case 1:
		machine.Denied = map[int]string{gpu: "permission denied"}
	case 2:
		machine.Withheld = map[int]string{gpu: "it is another job's"}
	case 3:
		machine.Host.GPUs[gpu].State = topology.NoDriver
	}
	return machine, stack
}

func TestEveryFailureHasAdvice(t *testing.T) {
	const draws = 3000
	failures, withoutCure := 0, 0
	for seed := range uint64(draws) {
		machine, stack := draw{rand.New(rand.NewPCG(13, seed))}.workload()
		report := compat.Check(machine, stack)
		what := fmt.Sprintf("draw %d (%s, %v)", seed, report.Verdict, report.Advice)
		checkMatches(t, what, report)
		if report.EveryGPU() == compat.Fails {
			failures++
			testenv.Equal(t, what+" has advice", len(report.Advice) > 0, true)
		}
		easiest := 0
		for _, advice := range report.Advice {
			if advice.Easiest {
				easiest++
			}
			if strings.HasPrefix(advice.Summary, "No one variable") {
				withoutCure++
			}
			checkVariableCure(t, what, machine, *stack, advice)
		}
		testenv.Equal(t, what+" easiest pieces", easiest, min(len(report.Advice), 1))
	}
	t.Logf("%d failures, %d of them without a cure", failures, withoutCure)
	if failures < draws/4 || withoutCure > failures/10 {
		t.Errorf("want many failures, and a cure for nine in ten")
	}
}

func checkMatches(t *testing.T, what string, report *compat.Report) {
	for _, gpu := range report.GPUs {
		for _, c := range gpu.Components {
			if c.Verdict == compat.Loads && c.Match == compat.None {
				t.Errorf("%s: %s loads with no match", what, c.Name)
			}
		}
	}
}

// checkVariableCure follows advice that consists of variables alone. It must say how things then stand.
func checkVariableCure(t *testing.T, what string, m *compat.Machine, stack software.Stack, advice compat.Advice) {
	if advice.Env == nil || strings.Contains(advice.Summary, "That is not enough") {
		return
	}
	stack.Env = maps.Clone(stack.Env)
	for name, value := range advice.Env {
		delete(stack.Env, name)
		if value != nil {
			stack.Env[name] = *value
		}
	}
	want := compat.Loads
	if strings.Contains(advice.Summary, "is not known") {
		want = compat.Unknown
	} else if strings.Contains(advice.Summary, "Hazard:") {
		want = compat.AtRisk
	}
	testenv.Equal(t, what+" after "+advice.Summary, compat.Judge(m, &stack).EveryGPU(), want)
}
