package compat

import (
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/software"
)

// advisor puts changes through the judge, and says whether they help.
type advisor struct {
	query         *query
	before        []*outcome // with nothing changed
	verdictBefore Verdict
	tried         map[string][]*outcome // by the commands that make the change

	acceptsUnknown bool // a change counts as a cure if it ends the failure, even if doubt remains
}

func newAdvisor(q *query, before []*outcome) *advisor {
	a := &advisor{query: q, before: before, tried: map[string][]*outcome{}}
	a.verdictBefore = a.worstVerdict(before)
	return a
}

// about returns a like-minded advisor for another query.
func (a *advisor) about(q *query, before []*outcome) *advisor {
	other := newAdvisor(q, before)
	other.acceptsUnknown = a.acceptsUnknown
	return other
}

func (a *advisor) worstVerdict(outcomes []*outcome) Verdict {
	worst := Masked
	for _, o := range distinct(outcomes) {
		worst = Worst(worst, a.query.verdict(o))
	}
	return worst
}

// outcomesWith judges the stack with some variables changed.
func (a *advisor) outcomesWith(edit envEdit) []*outcome {
	if len(edit) == 0 {
		return a.before
	}
	key := strings.Join(Advice{Env: edit}.Commands(), ";")
	if a.tried[key] == nil {
		a.tried[key] = a.query.withEnv(edit).outcomes()
	}
	return a.tried[key]
}

func (a *advisor) curedBy(edit envEdit) bool {
	return a.isCure(a.outcomesWith(edit))
}

// isCure reports whether a change leaves every visible GPU loading, is better than no change, and
// does no harm.
func (a *advisor) isCure(after []*outcome) bool {
	verdict := a.worstVerdict(after)
	goodEnough := verdict.OK() || (verdict == Unknown && a.acceptsUnknown)
	if !goodEnough || verdict == a.verdictBefore {
		return false
	}
	checked := map[outcomePair]bool{}
	for gpu := range after {
		pair := outcomePair{first: a.before[gpu], second: after[gpu]}
		if checked[pair] {
			continue
		}
		checked[pair] = true
		for i := range pair.second.results {
			if harms(&pair.first.results[i], &pair.second.results[i]) {
				return false
			}
		}
	}
	return true
}

// harms reports whether a change hands a GPU code that may not run, or takes code that loaded
// from a GPU that is still visible.
func harms(before, after *result) bool {
	if after.has(software.CodeOverrideAtRisk) || after.has(software.CodeSteppingUnsafe) {
		return true
	}
	if !before.verdict.OK() || after.verdict == Masked {
		return false
	}
	gains := func(code string) bool { return after.has(code) && !before.has(code) }
	return !after.verdict.OK() || gains(software.CodeEmbeddedCodeForOtherGPUs) || gains(software.CodeNoLibraryForTarget)
}

// hasFinding reports whether a component that counts has a finding with one of the codes.
func (a *advisor) hasFinding(o *outcome, codes ...string) bool {
	for i, c := range a.query.components {
		r := &o.results[i]
		if counts(c, r) && slices.ContainsFunc(codes, r.has) {
			return true
		}
	}
	return false
}

// hadFinding is hasFinding for any GPU, with nothing changed.
func (a *advisor) hadFinding(codes ...string) bool {
	return a.anyHasFinding(distinct(a.before), codes...)
}

func (a *advisor) anyHasFinding(outcomes []*outcome, codes ...string) bool {
	return slices.ContainsFunc(outcomes, func(o *outcome) bool { return a.hasFinding(o, codes...) })
}

// atFault reports whether a GPU fails for a reason of its own, rather than for another GPU's.
func (a *advisor) atFault(o *outcome) bool {
	for i, c := range a.query.components {
		r := &o.results[i]
		if counts(c, r) && r.failsByItself() {
			return true
		}
	}
	return false
}

// faults returns atFault for each GPU.
func (a *advisor) faults(outcomes []*outcome) []bool {
	faults := make([]bool, len(outcomes))
	for gpu, o := range outcomes {
		if first := slices.Index(outcomes, o); first < gpu {
			faults[gpu] = faults[first]
		} else {
			faults[gpu] = a.atFault(o)
		}
	}
	return faults
}
