package compat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// overridePlan gives each GPU at fault a stand-in: a processor whose code is identical or safe on it.
type overridePlan struct {
	standIns map[string]string // by actual processor; empty for one that has none
	perNode  envEdit           // an override for each GPU that has one
	phrases  []string          // "the gfx1031 as gfx1030"
	lastGPU  int               // the first GPU of the last processor that got one
}

// adviseOverride renames the GPUs at fault, on top of another change.
func adviseOverride(a *advisor, base envEdit) *Advice {
	plan := planOverrides(a, base)
	if len(plan.phrases) == 0 {
		return nil
	}
	summary := "Present " + strings.Join(plan.phrases, " and ") +
		". The hardware has all that this code assumes; AMD does not support overrides."
	edits := plan.edits(a.query.devices, base)
	for _, edit := range edits {
		if a.curedBy(edit) {
			return &Advice{Summary: summary, Env: edit}
		}
	}
	// If nothing loads now, an override may still be the way to one GPU, at the price of the others.
	if slices.ContainsFunc(distinct(a.before), func(o *outcome) bool { return a.query.verdict(o).OK() }) {
		return nil
	}
	for _, edit := range edits {
		if a.atFault(a.outcomesWith(edit)[plan.lastGPU]) {
			continue
		}
		if hide := adviseHiding(a, edit); hide != nil {
			return &Advice{Summary: summary + " " + hide.Summary, Env: hide.Env}
		}
	}
	return nil
}

func planOverrides(a *advisor, base envEdit) overridePlan {
	plan := overridePlan{standIns: map[string]string{}, perNode: envEdit{}}
	for gpu, atFault := range a.faults(a.outcomesWith(base)) {
		if !atFault {
			continue
		}
		d := &a.query.devices[gpu]
		actual := d.target.Processor
		standIn, tried := plan.standIns[actual]
		if !tried {
			standIn = findStandIn(a, base, d)
			plan.standIns[actual] = standIn
		}
		if standIn == "" {
			continue
		}
		if !tried {
			plan.phrases = append(plan.phrases, "the "+actual+" as "+standIn)
			plan.lastGPU = gpu
		}
		plan.perNode[nodeOverride(d.node)] = new(overrideValue(standIn))
	}
	return plan
}

// edits returns the two ways to carry out the plan, the better first. The plain variable renames
// every GPU, so it is the better only where they all end up the same.
func (p *overridePlan) edits(devices []device, base envEdit) []envEdit {
	value := overrideValue(p.standIns[devices[p.lastGPU].target.Processor])
	plain := base.and(envEdit{software.EnvOverride: &value})
	perNode := base.and(p.perNode)
	for i := range devices {
		actual := devices[i].target.Processor
		if devices[i].computes() && overrideValue(cmp.Or(p.standIns[actual], actual)) != value {
			return []envEdit{perNode, plain}
		}
	}
	return []envEdit{plain, perNode}
}

// findStandIn returns the first safe processor under whose name a GPU is no longer at fault, or "".
// It tries the GPU alone, which is enough here: the whole machine is judged before anything is advised.
func findStandIn(a *advisor, base envEdit, d *device) string {
	for _, name := range isa.StandIns(d.target.Processor) {
		alone := a.query.withEnv(base.and(envEdit{
			software.EnvOverride:   new(overrideValue(name)),
			nodeOverride(d.node):   nil,
			software.EnvROCrMask:   nil,
			software.EnvHIPMask:    nil,
			software.EnvCUDAMask:   nil,
			software.EnvOpenCLMask: nil,
		}))
		alone.devices = []device{*d}
		if !a.atFault(alone.outcomes()[0]) {
			return name
		}
	}
	return ""
}

// risksMoreThanItGains reports whether an override wins only integrated GPUs, at the price of wrong
// results on the others.
func risksMoreThanItGains(a *advisor, override envEdit) bool {
	for gpu, atFault := range a.faults(a.before) {
		if atFault && !a.query.devices[gpu].integrated {
			return false
		}
	}
	return a.anyHasFinding(distinct(a.outcomesWith(override)), software.CodeRocBLASMixedGPUs)
}

// overrideValue returns a processor as an override spells it: 10.3.0 for gfx1030.
func overrideValue(processor string) string {
	version, _ := isa.VersionOf(processor)
	return version.String()
}
