package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/fleet"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/software"
)

// headline gives the verdict and its main reason.
func (o *overview) headline() string {
	start := string(o.Verdict) + ": " + o.stackTitle()
	if !o.isFleet() {
		return start + o.summary(o.Results[0].Report)
	}
	loading := 0
	for _, group := range o.groups {
		if group.Verdict.OK() {
			loading += len(group.Names)
		}
	}
	headline := fmt.Sprintf("%sit loads on %d of %s", start, loading, plural(len(o.Results), o.Unit.String()))
	if o.Verdict == compat.Unknown || o.Verdict == compat.NoGPUCode {
		worst := slices.IndexFunc(o.groups, func(g *fleet.Group) bool { return g.Verdict == o.Verdict })
		headline += "; " + o.summary(o.groups[worst].Report)
	}
	return headline
}

// stackTitle returns the words that name a stack in its headline, where it needs any.
func (o *overview) stackTitle() string {
	name := o.Stack.Name
	switch {
	case !o.isAnswer:
		return "other stack " + name + ": "
	case name == "", name == software.System && o.isOnlyStack:
		return ""
	}
	return "stack " + name + ": "
}

// summary says in a few words what a verdict means.
func (o *overview) summary(report *compat.Report) string {
	gpus := some(worstGPUs(report), 3)
	switch {
	case report.Verdict == compat.NoGPU:
		return "the machine has no AMD GPU; " + phrase.JudgeAnother
	case report.Verdict == compat.NoGPUCode && o.Stack.Name == software.System:
		return "no installed ROCm library was found; name a file, folder, wheel or image"
	case report.Verdict == compat.NoGPUCode:
		return "there is nothing to judge"
	case report.Verdict == compat.Fails && allMasked(report):
		return "no GPU is visible"
	case report.Verdict == compat.Unknown:
		return o.whatIsUnknown()
	case report.EveryGPU() == compat.Fails && o.gpuIsAtFault():
		return gpus + " cannot be used"
	case report.EveryGPU() == compat.Fails:
		return cmp.Or(some(blockersOf(report, o.Stack), 3), "it") + " will not load on " + gpus
	case report.Verdict == compat.AtRisk:
		return "it loads on " + gpus + ", with a hazard"
	}
	return "the runtime finds and accepts code for " + gpus
}

// gpuIsAtFault reports whether the runtime does not offer the GPU, so that no library is to blame.
func (o *overview) gpuIsAtFault() bool {
	has := func(w weight) bool {
		return slices.ContainsFunc(o.causes, func(c *cause) bool { return c.weight == w })
	}
	return has(gpuFault) && !has(failure)
}

// wslMessageStart tells a machine under WSL2 from one that is damaged. Both have the same code.
const wslMessageStart = "this is WSL2"

// whatIsUnknown names what is missing or unreadable.
func (o *overview) whatIsUnknown() string {
	if len(o.causes) == 0 {
		return "something that could change the answer is not known"
	}
	c := o.causes[0]
	switch {
	case c.missing != nil:
		return c.missing.sentence(1)
	case c.code == software.CodeUnreadable && strings.HasPrefix(c.message, wslMessageStart):
		return "the GPUs cannot be seen under WSL2; " + phrase.NameYours
	case c.code == software.CodeUnreadable && len(c.files) > 0:
		return some(c.paths(), 1) + " could not be read"
	}
	firstClause, _, _ := strings.Cut(c.message, "; ")
	if c.code == software.CodeUncertain {
		return firstClause // It is about the runtime or the GPU, whichever file it came up for.
	}
	return withSubject(c.subject(), firstClause)
}

// worstGPUs returns the targets of the GPUs that have the worst verdict.
func worstGPUs(report *compat.Report) []string {
	worst := report.EveryGPU()
	var targets []string
	for _, gpu := range report.Fold() {
		if gpu.Verdict == worst {
			targets = appendNew(targets, cmp.Or(gpu.Target.String(), "a GPU"))
		}
	}
	return targets
}

func allMasked(report *compat.Report) bool {
	for i := range report.GPUs {
		if report.GPUs[i].Verdict != compat.Masked {
			return false
		}
	}
	return true
}
