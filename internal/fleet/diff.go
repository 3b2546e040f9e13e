package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// Change is the GPUs on which something starts or stops loading. A GPU is named with features
// only where those decide.
type Change struct {
	Gained  []string `json:"gained"`
	Lost    []string `json:"lost"`
	Unknown []string `json:"unknown,omitempty"` // it loads on one side, and the other is unknown
}

func (c *Change) isEmpty() bool { return len(c.Gained)+len(c.Lost)+len(c.Unknown) == 0 }

// Status says which sides of an upgrade have a component.
type Status string

const (
	statusChanged Status = "changed"
	statusAdded   Status = "added"
	statusRemoved Status = "removed"
)

// ComponentChange is the Change of one component.
type ComponentChange struct {
	Name     string `json:"name"`
	Status   Status `json:"status"`
	Optional bool   `json:"optional,omitempty"`
	Change
}

// MachineChange is how one machine fares before and after.
type MachineChange struct {
	Name     string         `json:"name"`
	Old      compat.Verdict `json:"old"`
	New      compat.Verdict `json:"new"`
	Breaks   bool           `json:"breaks"`
	Blockers []string       `json:"blockers,omitempty"`
}

// Difference is what an upgrade does.
type Difference struct {
	Change
	Components []ComponentChange `json:"components"`
	Machines   []MachineChange   `json:"hosts,omitempty"`
}

// Loses reports whether the upgrade loses a machine or a GPU, for the whole or for a required component.
func (d *Difference) Loses() bool {
	breaks := func(m MachineChange) bool { return m.Breaks }
	losesGPU := func(c ComponentChange) bool { return c.Status == statusChanged && !c.Optional && len(c.Lost) > 0 }
	return len(d.Lost) > 0 || slices.ContainsFunc(d.Machines, breaks) || slices.ContainsFunc(d.Components, losesGPU)
}

// InDoubt reports whether the upgrade may lose a GPU or a machine that it is not known to.
func (d *Difference) InDoubt() bool {
	isUnknown := func(m MachineChange) bool { return m.New == compat.Unknown }
	return len(d.Unknown) > 0 || slices.ContainsFunc(d.Machines, isUnknown)
}

// Diff compares two stacks on every processor, and on the machines.
func Diff(before, after *software.Stack, machines []*compat.Machine) *Difference {
	d := &Difference{Change: newChange(), Machines: diffMachines(before, after, machines)}
	components := listComponents(before, after)
	for _, processor := range computeProcessors() {
		comparisons := compareOn(processor, before, after)
		d.add(comparisons, func(c *comparison) direction { return directionOf(c.before.whole, c.after.whole) })
		for i := range components {
			component := &components[i]
			// What seems gone may be in the part that could not be read.
			mayRemain := component.Status == statusRemoved && len(after.Problems) > 0
			component.add(comparisons, func(c *comparison) direction {
				moved := directionOf(c.before.byName[component.Name], c.after.byName[component.Name])
				if moved == lost && mayRemain {
					return uncertain
				}
				return moved
			})
		}
	}
	d.Components = slices.DeleteFunc(components, func(c ComponentChange) bool {
		return c.Status == statusChanged && c.isEmpty()
	})
	return d
}

// newChange returns a Change whose lists are empty in JSON, rather than null.
func newChange() Change {
	return Change{Gained: []string{}, Lost: []string{}, Unknown: []string{}}
}

// listComponents returns each name that either stack has, in order, with its status.
func listComponents(before, after *software.Stack) []ComponentChange {
	byName := map[string]ComponentChange{}
	wasThere := map[string]bool{}
	for _, c := range before.Components {
		byName[c.Name] = ComponentChange{Name: c.Name, Status: statusRemoved, Optional: c.Optional, Change: newChange()}
		wasThere[c.Name] = true
	}
	for _, c := range after.Components {
		status := statusAdded
		if wasThere[c.Name] {
			status = statusChanged
		}
		byName[c.Name] = ComponentChange{Name: c.Name, Status: status, Optional: c.Optional, Change: newChange()}
	}
	components := make([]ComponentChange, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		components = append(components, byName[name])
	}
	return components
}

func diffMachines(before, after *software.Stack, machines []*compat.Machine) []MachineChange {
	var changes []MachineChange
	old := Check(machines, before)
	for i, result := range Check(machines, after) {
		change := MachineChange{Name: result.Name, Old: old[i].Verdict, New: result.Verdict}
		if directionOf(change.Old, change.New) == lost {
			change.Breaks = true
			change.Blockers = result.Blockers()
		}
		changes = append(changes, change)
	}
	return changes
}

// comparison is how two stacks fare on one GPU.
type comparison struct {
	target        isa.Target
	before, after verdicts
}

// compareOn compares two stacks on each target of a processor.
func compareOn(processor string, before, after *software.Stack) []comparison {
	var comparisons []comparison
	space := newFeatureSpace([]string{processor})
	for on := range space.size() {
		m := space.machine(on)
		comparisons = append(comparisons, comparison{
			target: m.Host.GPUs[0].Target,
			before: verdictsOf(compat.Judge(m, before)),
			after:  verdictsOf(compat.Judge(m, after)),
		})
	}
	return comparisons
}

// verdicts is how a stack fares on one GPU.
type verdicts struct {
	whole  compat.Verdict
	byName map[string]compat.Verdict // the worst among the components with each name
}

func verdictsOf(report *compat.Report) verdicts {
	components := report.GPUs[0].Components
	v := verdicts{whole: report.Verdict, byName: make(map[string]compat.Verdict, len(components))}
	for _, c := range components {
		verdict := c.Verdict
		// A component that may not be opened is only a risk where it has no code. It has lost that
		// GPU all the same.
		if verdict == compat.AtRisk && c.Code == (isa.Target{}) {
			verdict = compat.Fails
		}
		v.byName[c.Name] = compat.Worst(cmp.Or(v.byName[c.Name], verdict), verdict)
	}
	return v
}

// direction is what an upgrade does on one GPU.
type direction int

const (
	unchanged direction = iota
	gained
	lost
	uncertain
)

func directionOf(before, after compat.Verdict) direction {
	switch {
	case before.OK() == after.OK():
		return unchanged
	case before == compat.Unknown || after == compat.Unknown:
		return uncertain
	case after.OK():
		return gained
	}
	return lost
}

// add files the targets of one processor by their direction.
func (c *Change) add(comparisons []comparison, directionOn func(*comparison) direction) {
	var gains, losses, doubts []isa.Target
	for i := range comparisons {
		target := comparisons[i].target
		switch directionOn(&comparisons[i]) {
		case gained:
			gains = append(gains, target)
		case lost:
			losses = append(losses, target)
		case uncertain:
			doubts = append(doubts, target)
		}
	}
	c.Gained = append(c.Gained, shorten(gains, comparisons)...)
	c.Lost = append(c.Lost, shorten(losses, comparisons)...)
	c.Unknown = append(c.Unknown, shorten(doubts, comparisons)...)
}

// shorten names some of a processor's targets, with as few features as will do.
func shorten(some []isa.Target, all []comparison) []string {
	if len(some) == 0 {
		return nil
	}
	first := some[0]
	for _, short := range []isa.Target{
		{Processor: first.Processor},
		{Processor: first.Processor, XNACK: first.XNACK},
		{Processor: first.Processor, SRAMECC: first.SRAMECC},
	} {
		if slices.Equal(targetsMeant(short, all), some) {
			return []string{short.String()}
		}
	}
	var names []string
	for _, t := range some {
		names = append(names, t.String())
	}
	return names
}

// targetsMeant returns the targets that a name with fewer features stands for.
func targetsMeant(short isa.Target, all []comparison) []isa.Target {
	var targets []isa.Target
	for i := range all {
		if isa.FeaturesFit(short, all[i].target) {
			targets = append(targets, all[i].target)
		}
	}
	return targets
}
