package view

import (
	"cmp"
	"slices"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/fleet"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/internal/question"
	"github.com/gpu-agent/gpu-agent/software"
)

// What one screen has room for.
const (
	mostCauses      = 4
	mostCures       = 3 // for one machine
	mostFleetCures  = 6 // one for each kind of machine
	mostOtherStacks = 4
)

// Check says in one screen how the first stack fares: the verdict, its causes, the easiest cures,
// and what the verdict rests on. Each further stack gets its headline.
func Check(judgements []question.Judgement) *Document {
	d := &Document{}
	answer := newOverview(judgements, 0)
	d.heading("%s", answer.headline())
	if answer.isFleet() {
		d.fleetTable(answer)
	}
	d.causes(answer)
	d.cures(answer)
	d.footnotes(answer)
	d.otherStacks(judgements)
	d.pointToMore(answer)
	return d
}

// overview is the judgement of one stack, with its machines and its findings grouped.
type overview struct {
	question.Judgement
	isAnswer, isOnlyStack bool

	groups []*fleet.Group // the most common first
	causes []*cause       // the weightiest first
}

func newOverview(judgements []question.Judgement, index int) *overview {
	o := &overview{
		Judgement:   judgements[index],
		isAnswer:    index == 0,
		isOnlyStack: len(judgements) == 1,
		groups:      fleet.Fold(judgements[index].Results),
	}
	slices.SortStableFunc(o.groups, func(a, b *fleet.Group) int {
		return cmp.Compare(len(b.Names), len(a.Names))
	})
	o.causes = groupFindings(o.groups, o.Stack, o.Verdict)
	return o
}

func (o *overview) isFleet() bool { return len(o.Results) > 1 }

// isShown reports whether a cause earns a place under the headline. Beside a failure, what could not
// be judged is only a footnote, unless ld.so was seen to refuse it: that may be what ended the command.
func (o *overview) isShown(c *cause) bool {
	if c.weight == doubt && o.Verdict == compat.Fails && c.code != software.CodeLoadFailed {
		return slices.ContainsFunc(o.groups, func(g *fleet.Group) bool { return g.Verdict == compat.Unknown })
	}
	// Where nothing was judged, the notes say why. What a name was taken as has its own footnote.
	return c.weight != minor || (o.Verdict == compat.NoGPUCode && !standsIn(c.code))
}

func (d *Document) causes(o *overview) {
	shown, hidden := 0, 0
	for _, c := range o.causes {
		switch {
		case !o.isShown(c):
		case shown < mostCauses:
			d.item(c.String())
			shown++
		default:
			hidden++
		}
	}
	if hidden > 0 {
		d.item(plural(hidden, "more finding"))
	}
}

func (d *Document) cures(o *overview) {
	var cures []compat.Advice
	if o.isFleet() {
		cures = firstOf(fleetCures(o.groups), mostFleetCures)
	} else {
		cures = firstOf(easiestFirst(o.groups[0].Advice), mostCures)
	}
	if len(cures) > 0 {
		d.heading("What to do")
		d.advice(cures)
	}
}

func easiestFirst(all []compat.Advice) []compat.Advice {
	easiest := slices.IndexFunc(all, func(advice compat.Advice) bool { return advice.Easiest })
	if easiest < 0 {
		return all
	}
	return slices.Concat(all[easiest:easiest+1], all[:easiest], all[easiest+1:])
}

// fleetCures returns the easiest cure of each kind of machine, after the names of those that it cures.
func fleetCures(groups []*fleet.Group) []compat.Advice {
	var cures []compat.Advice
	var cured [][]string
	for _, group := range groups {
		if len(group.Advice) == 0 {
			continue
		}
		cure := easiestFirst(group.Advice)[0]
		known := slices.IndexFunc(cures, func(other compat.Advice) bool {
			return other.Summary == cure.Summary && slices.Equal(other.Commands(), cure.Commands())
		})
		if known >= 0 {
			cured[known] = append(cured[known], group.Names...)
			continue
		}
		cures = append(cures, cure)
		cured = append(cured, slices.Clone(group.Names))
	}
	for i := range cures {
		cures[i].Summary = some(cured[i], 2) + ": " + cures[i].Summary
	}
	return cures
}

// otherStacks gives each stack but the first its headline. Those that load are the first to be left out.
func (d *Document) otherStacks(judgements []question.Judgement) {
	var troubled, loading []string
	for i := 1; i < len(judgements); i++ {
		headline := newOverview(judgements, i).headline()
		if judgements[i].Verdict == compat.Loads {
			loading = append(loading, headline)
		} else {
			troubled = append(troubled, headline)
		}
	}
	headlines := slices.Concat(troubled, loading)
	for _, headline := range firstOf(headlines, mostOtherStacks) {
		d.footnote(headline)
	}
	if hidden := len(headlines) - mostOtherStacks; hidden > 0 {
		d.footnote("Not shown: " + plural(hidden, "other stack"))
	}
}

// UnusedPackages tells the user of a Python that fails what to do if the cause is a package that the
// script never imports. It adds nothing unless there are several packages.
func (d *Document) UnusedPackages(judgement question.Judgement) {
	packages := map[string]bool{}
	for _, c := range judgement.Stack.Components {
		if c.Package != "" && !c.Optional {
			packages[c.Package] = true
		}
	}
	if judgement.Verdict == compat.Fails && len(packages) > 1 {
		d.footnote("All the packages that the process could import count: " + phrase.NameUnused + ".")
	}
}

func (d *Document) pointToMore(o *overview) {
	switch {
	case len(o.causes) > 0 && o.isShown(o.causes[0]):
		d.commandHint("For more, add --verbose, or run: gpu-agent explain " + o.causes[0].code)
	case len(o.Stack.Components) > 0:
		d.commandHint("For more, add --verbose.")
	}
}
