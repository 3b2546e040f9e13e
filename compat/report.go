package compat

import (
	"maps"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// Verdict is the answer for a component, a GPU or a machine.
type Verdict string

// The verdicts. Only a GPU or a component can be Masked.
const (
	Loads     Verdict = "loads"       // the runtime would find code for the GPU, and accept it
	AtRisk    Verdict = "at-risk"     // it loads, and something is known to go wrong afterwards
	Fails     Verdict = "fails"       // it does not load, or the GPU cannot run what does
	Unknown   Verdict = "unknown"     // something that could change the answer is unread or not known
	NoGPUCode Verdict = "no-gpu-code" // the software holds nothing to judge
	NoGPU     Verdict = "no-gpu"      // the machine has no AMD GPU to judge it on
	Masked    Verdict = "masked"      // the workload does not see the GPU, so it does not count
)

// severity lists the verdicts from best to worst.
var severity = []Verdict{Masked, Loads, AtRisk, NoGPU, NoGPUCode, Unknown, Fails}

// Worst returns the worse of two verdicts.
func Worst(a, b Verdict) Verdict {
	if a != b && slices.Index(severity, b) > slices.Index(severity, a) {
		return b
	}
	return a
}

// OK reports whether the code loads, with or without a hazard.
func (v Verdict) OK() bool { return v == Loads || v == AtRisk }

// Match is how code reaches a GPU.
type Match string

// The matches, strongest first.
const (
	Exact    Match = "exact"    // it is built for the GPU's processor
	Generic  Match = "generic"  // it is built for a family that has the processor
	Stepping Match = "stepping" // it is built for a related processor, which a patched runtime accepts
	SPIRV    Match = "spirv"    // it is portable, and compiled when it is loaded
	None     Match = "none"     // no code reaches the GPU
)

// strength lists the matches from strongest to weakest. The empty one is that of no code at all yet.
var strength = []Match{"", Exact, Generic, Stepping, SPIRV, None}

// Weakest returns the weaker of two matches.
func Weakest(a, b Match) Match {
	if a.strongerThan(b) {
		return b
	}
	return a
}

func (m Match) strongerThan(other Match) bool {
	return m != other && slices.Index(strength, m) < slices.Index(strength, other)
}

// Report is the judgement of one stack on one machine.
type Report struct {
	Name     string             `json:"name"`
	Verdict  Verdict            `json:"verdict"`
	GPUs     []GPUReport        `json:"gpus"`
	Findings []software.Finding `json:"findings,omitempty"` // those that concern no one GPU
	Advice   []Advice           `json:"advice"`
}

// GPUReport is the judgement on one GPU. GPUs that fare alike share their slices.
type GPUReport struct {
	PCI        string             `json:"pci,omitempty"`
	Partition  int                `json:"partition"`
	Name       string             `json:"name,omitempty"`
	Target     isa.Target         `json:"target_id,omitzero"`
	SeenAs     isa.Target         `json:"seen_as,omitzero"` // where the environment changes the target
	Verdict    Verdict            `json:"verdict"`
	Components []ComponentReport  `json:"components"` // in the stack's order
	Findings   []software.Finding `json:"findings"`
}

// ComponentReport is the judgement of one component on one GPU.
type ComponentReport struct {
	Name           string     `json:"name"`
	Path           string     `json:"path"`
	Package        string     `json:"package,omitempty"` // that owns it
	Use            string     `json:"use,omitempty"`     // that an extra serves
	Verdict        Verdict    `json:"verdict"`
	Match          Match      `json:"match"`
	Optional       bool       `json:"optional,omitempty"` // its verdict does not count
	Code           isa.Target `json:"code,omitzero"`      // the target of the code that matched
	Bundles        int        `json:"bundles,omitempty"`
	BundlesMatched *int       `json:"bundles_matched,omitempty"`
}

// Advice is a way to cure a failure. A change that the judge can try was found to break nothing, and
// its summary names any hazard that remains.
type Advice struct {
	Summary string             `json:"summary"`
	Env     map[string]*string `json:"env,omitempty"` // nil means: unset it
	// Easiest marks the one piece to try first: a variable before an install, and that before a rebuild.
	Easiest bool `json:"easiest,omitempty"`
}

// EveryGPU returns the worst verdict among the GPUs, with no allowance for an integrated one. It
// is what holds for a workload that cannot choose its GPU.
func (r *Report) EveryGPU() Verdict {
	verdict := r.Verdict
	for i := range r.GPUs {
		verdict = Worst(verdict, r.GPUs[i].Verdict)
	}
	return verdict
}

// Alike stands for the GPUs of a report that are the same and fare the same.
type Alike struct {
	*GPUReport
	Count int
}

// Fold groups a report's GPUs, in the order of the first of each group.
func (r *Report) Fold() []Alike {
	var groups []Alike
	for i := range r.GPUs {
		g := &r.GPUs[i]
		group := slices.IndexFunc(groups, func(a Alike) bool { return fareAlike(a.GPUReport, g) })
		if group < 0 {
			groups = append(groups, Alike{GPUReport: g, Count: 1})
		} else {
			groups[group].Count++
		}
	}
	return groups
}

func fareAlike(a, b *GPUReport) bool {
	return a.Target == b.Target && a.Name == b.Name && a.Verdict == b.Verdict && slices.Equal(a.Findings, b.Findings)
}

// Blockers returns the names of the components that keep a machine from loading.
func (r *Report) Blockers() []string {
	var names []string
	for _, g := range r.Fold() {
		if (g.Verdict != Fails && g.Verdict != Unknown) || g.cannotBeOpened() {
			continue
		}
		for _, c := range g.Components {
			if !c.Optional && c.Verdict == g.Verdict {
				names = append(names, c.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// cannotBeOpened reports whether the GPU is out of reach, so that no component is to blame.
func (g *GPUReport) cannotBeOpened() bool {
	return slices.ContainsFunc(g.Findings, func(f software.Finding) bool {
		return f.Code == software.CodeDevicePermission || f.Code == software.CodeGPUUnavailable
	})
}

// Commands returns the advice as shell commands. A value may be a path from a scanned system, so it
// is quoted where a shell would act on it.
func (a Advice) Commands() []string {
	var unsets, exports []string
	for _, name := range slices.Sorted(maps.Keys(a.Env)) {
		value := a.Env[name]
		if value == nil {
			unsets = append(unsets, "unset "+name)
		} else {
			exports = append(exports, "export "+name+"="+shellWord(*value))
		}
	}
	return append(unsets, exports...)
}

// shellWord returns a text as one word that a shell takes literally.
func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/=@"
	if strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
