package question

import (
	"context"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/fleet"
	"github.com/gpu-agent/gpu-agent/internal/steps"
	"github.com/gpu-agent/gpu-agent/software"
)

// Result is the report for one machine of a fleet. Machines that are alike share one Report, so
// the machine's name is the Result's and not the Report's.
type Result = fleet.Result

// Judgement is how one stack fares on every machine of a fleet.
type Judgement struct {
	Stack *software.Stack
	// Verdict is the worst of the results.
	Verdict compat.Verdict
	// Results are in the order of the machines.
	Results []Result
	// Unit says what those machines are.
	Unit Unit
}

// Check judges software on every machine of the fleet, or on this machine if the fleet is empty.
// The software is the paths, or the process of the options, or else what is installed.
//
// There is a judgement for each stack, and always at least one. The first is the answer. The
// others are of further installations, which a program does not get unless it asks for them.
func (f *Fleet) Check(ctx context.Context, paths []string, options ...call.Option) ([]Judgement, error) {
	settings, err := steps.SettingsFor(paths, options)
	if err != nil {
		return nil, err
	}
	machines, err := f.machinesOfWorkload(ctx, settings)
	if err != nil {
		return nil, err
	}
	if err := f.locateSoftware(settings, paths); err != nil {
		return nil, err
	}
	stacks, err := steps.ReadStacks(ctx, settings, paths)
	if err != nil {
		return nil, err
	}
	judgements := make([]Judgement, len(stacks))
	for i, stack := range stacks {
		judgements[i] = f.judge(machines, stack)
	}
	putAnswerFirst(judgements)
	return judgements, nil
}

// machinesOfWorkload returns the machines, less the GPUs that the workload cannot reach.
func (f *Fleet) machinesOfWorkload(ctx context.Context, settings *call.Settings) ([]*compat.Machine, error) {
	if f.isEmpty() {
		machine, err := steps.Discover(ctx, settings)
		return []*compat.Machine{machine}, err
	}
	machines, err := f.Machines(ctx)
	if err != nil {
		return nil, err
	}
	for _, machine := range machines {
		steps.WithholdHiddenFromJob(machine)
	}
	if settings.PID == nil {
		return machines, nil
	}
	devices, err := steps.DevicesOfProcess(settings)
	if err != nil {
		return nil, err
	}
	steps.ApplyDeviceAccessToNamed(machines, devices)
	return machines, nil
}

// locateSoftware settles whose libraries, environment and installed software are meant.
func (f *Fleet) locateSoftware(settings *call.Settings, paths []string) error {
	if f.isEmpty() || settings.PID != nil {
		return nil
	}
	// The caller's environment is for this machine only. So are this machine's libraries, but
	// they still count when this machine is named, by its root folder.
	hosts := f.hostPaths()
	settings.Inherited = nil
	if !f.isThisMachine() {
		settings.IgnoreHostLibraries = true
	}
	if len(paths) > 0 || settings.Root != "" || len(hosts) == 0 {
		return nil
	}
	// What is installed on a host is in its folder. A snapshot holds no software.
	kind, err := steps.KindOfHost(hosts[0])
	if err != nil {
		return call.PathError("--host", err)
	}
	if kind != steps.SystemFolder || len(hosts) > 1 {
		return call.Wrong("say what to judge: name an ARTIFACT, or give --root DIR for the software installed there")
	}
	settings.Root = hosts[0]
	return nil
}

func (f *Fleet) judge(machines []*compat.Machine, stack *software.Stack) Judgement {
	results := fleet.Check(machines, stack)
	return Judgement{Stack: stack, Verdict: worstOf(results), Results: results, Unit: f.Unit()}
}

func worstOf(results []Result) compat.Verdict {
	worst := results[0].Verdict
	for _, result := range results[1:] {
		worst = compat.Worst(worst, result.Verdict)
	}
	return worst
}

// putAnswerFirst leaves the active environment or the system's stack in front, so that a leftover
// installation cannot fail a healthy one. Where there is neither, the worst of the stacks is the answer.
func putAnswerFirst(judgements []Judgement) {
	first := judgements[0].Stack.Name
	if first == software.Environment || first == software.System {
		return
	}
	for i := range judgements {
		if compat.Worst(judgements[0].Verdict, judgements[i].Verdict) != judgements[0].Verdict {
			judgements[0], judgements[i] = judgements[i], judgements[0]
		}
	}
}
