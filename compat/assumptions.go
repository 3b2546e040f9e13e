package compat

import (
	"slices"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/software"
)

// Where a rule or a GPU's setting is not known, the judge tries both answers. So every rule stays a
// plain yes or no, and an open question makes the verdict unknown only if its answer matters.

// maxRuns bounds the runs of one query, whose number can double with each open question.
const maxRuns = 256

// question is something that the judge does not know.
type question struct {
	text string // completes "the verdict depends on ..."
	// ofRelease says that it is about a layer whose release is known only roughly.
	ofRelease bool
}

// remedy says how a user can settle the question.
func (q question) remedy() string {
	if q.ofRelease {
		return "try it on such a machine, " + phrase.OrNameRelease
	}
	return "try it on such a machine"
}

// assumptions answers the open questions of one run.
type assumptions struct {
	answers   []bool     // to the first questions that come up; any further one gets yes
	questions []question // in the order in which they came up
}

// answer gives the same answer each time that a question is asked.
func (a *assumptions) answer(q question) bool {
	i := slices.Index(a.questions, q)
	if i < 0 {
		i = len(a.questions)
		a.questions = append(a.questions, q)
	}
	return i >= len(a.answers) || a.answers[i]
}

// butNoTo returns the answers of this run before one of its questions, and then no to that one.
func (a *assumptions) butNoTo(index int) []bool {
	answers := slices.Clone(a.answers)
	for len(answers) < index {
		answers = append(answers, true)
	}
	return append(answers, false)
}

// explorer runs a query with every combination of answers.
type explorer struct {
	query    *query
	runsLeft int
}

// explore returns what all the runs that begin with the given answers agree on.
func (e *explorer) explore(answers []bool) []*outcome {
	assumed := &assumptions{answers: answers}
	outcomes := e.query.run(assumed)
	for i := len(answers); i < len(assumed.questions); i++ {
		var others []*outcome
		e.runsLeft--
		if e.runsLeft > 0 {
			others = e.explore(assumed.butNoTo(i))
		}
		outcomes = mergeOutcomes(outcomes, others, assumed.questions[i])
	}
	return outcomes
}

// outcomePair is how one GPU fares in two runs.
type outcomePair struct{ first, second *outcome }

// mergeOutcomes keeps what the two answers to a question agree on. If there was no run left for
// the second answer, others is nil, and nothing is certain.
func mergeOutcomes(outcomes, others []*outcome, q question) []*outcome {
	uncertain := []lazyFinding{lazy(software.Finding{
		Code:    software.CodeUncertain,
		Message: "the verdict depends on " + q.text + ", which is not known; " + q.remedy(),
	})}
	merged := make([]*outcome, len(outcomes))
	done := map[outcomePair]*outcome{}
	for gpu := range outcomes {
		pair := outcomePair{first: outcomes[gpu]}
		if others != nil {
			pair.second = others[gpu]
		}
		if done[pair] == nil {
			done[pair] = pair.merge(uncertain)
		}
		merged[gpu] = done[pair]
	}
	return merged
}

func (p outcomePair) merge(uncertain []lazyFinding) *outcome {
	merged := &outcome{override: p.first.override, results: slices.Clone(p.first.results)}
	if p.second == nil {
		for i := range merged.results {
			markUncertain(&merged.results[i], uncertain)
		}
		return merged
	}
	if p.first.seenAs == p.second.seenAs {
		merged.seenAs = p.first.seenAs
	}
	for i := range merged.results {
		mergeResult(&merged.results[i], &p.second.results[i], uncertain)
	}
	return merged
}

func mergeResult(r, other *result, uncertain []lazyFinding) {
	loadsEitherWay := r.verdict.OK() && other.verdict.OK()
	if r.neededHere != other.neededHere && !loadsEitherWay {
		// An extra counts under one answer only, and that is where it may fail.
		r.neededHere = true
		markUncertain(r, uncertain)
		return
	}
	switch {
	case r.verdict == other.verdict:
		return
	case loadsEitherWay:
		// It loads either way, so a hazard that is possible is shown.
		if other.verdict == AtRisk {
			*r = *other
		}
	case other.verdict == Unknown:
		*r = *other
	default:
		markUncertain(r, uncertain)
	}
}

// markUncertain makes a result unknown, unless it is so already for a reason of its own.
func markUncertain(r *result, uncertain []lazyFinding) {
	if r.verdict != Unknown {
		r.verdict = Unknown
		r.findings = uncertain
	}
}
