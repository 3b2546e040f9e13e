package compat

import (
	"slices"

	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// adviseFallback is for a failure that no single change cures. It always has something to say.
func adviseFallback(a *advisor) []Advice {
	if all := adviseAfterRemoval(a); len(all) > 0 {
		return all
	}
	if all := adviseWithholdingOldGPUs(a); len(all) > 0 {
		return all
	}
	// An open question may keep every cure from being certain.
	hopeful := *a
	hopeful.acceptsUnknown = true
	all := adviseChanges(&hopeful)
	if len(all) == 0 {
		all = adviseAfterRemoval(&hopeful)
	}
	if len(all) > 0 {
		return all
	}
	return []Advice{adviseOtherGPU(a)}
}

// adviseAfterRemoval removes the fewest variables that let other software be a cure. A wrong
// override often covers for a build that lacks the GPU.
func adviseAfterRemoval(a *advisor) []Advice {
	for _, base := range removals(a) {
		if len(base) == 0 {
			continue
		}
		without := a.about(a.query.withEnv(base), a.outcomesWith(base))
		all := adviseObstacles(without)
		if len(all) == 0 {
			all = listAdvice(adviseSoftware(without, false))
		}
		for i := range all {
			all[i].Summary = removalSummary(base) + " That is not enough. " + all[i].Summary
			all[i].Env = base.and(all[i].Env)
		}
		if len(all) > 0 {
			return all
		}
	}
	return nil
}

// adviseWithholdingOldGPUs takes away the GPUs at which ROCr stops, which no mask can do.
func adviseWithholdingOldGPUs(a *advisor) []Advice {
	if !a.hadFinding(software.CodeOldGPUStopsRuntime) {
		return nil
	}
	q := *a.query
	q.devices = slices.Clone(q.devices)
	var old []string
	for i := range q.devices {
		d := &q.devices[i]
		version, _ := isa.VersionOf(d.target.Processor)
		if d.access == accessible && version.Major < firstDoorbellMajor {
			d.access = withheld
			old = append(old, d.target.Processor)
		}
	}
	if !a.isCure(q.outcomes()) {
		return nil
	}
	return []Advice{{Summary: "Keep the " + listProcessors(old) + " from the workload, since no mask does: " +
		"run it in a container that has only the other GPUs' render nodes."}}
}

// adviseOtherGPU is the last resort.
func adviseOtherGPU(a *advisor) Advice {
	var failing []string
	for gpu, o := range a.before {
		if a.query.verdict(o) == Fails {
			failing = append(failing, a.query.devices[gpu].target.Processor)
		}
	}
	if len(failing) == 0 {
		return Advice{Summary: "Change the masks so that they leave a GPU, and check again."}
	}
	return Advice{Summary: "No one variable, build or release is known to make it load on the " +
		listProcessors(failing) + ". Mend the findings one at a time, or use another GPU."}
}
