package compat

import "slices"

// Where a release or a GPU's setting is uncertain, the judge runs once for each way that it could
// be. So every rule stays a plain yes or no, and a doubt costs the verdict only if it matters.

// world is one way that the uncertain things could be.
type world struct {
	answers []bool // to the doubts, in the order in which they come up; true beyond its end
	doubts  []string
}

func (w *world) guess(doubt string) bool {
	i := slices.Index(w.doubts, doubt)
	if i < 0 {
		i, w.doubts = len(w.doubts), append(w.doubts, doubt)
	}
	return i >= len(w.answers) || w.answers[i]
}

const maxWorlds = 256

// explore runs a trial in every world that begins with the given answers, and merges the results.
func (t *trial) explore(answers []bool, budget *int) []*outcome {
	w := &world{answers: answers}
	merged := t.run(w)
	for i := len(answers); i < len(w.doubts); i++ {
		var other []*outcome
		if *budget--; *budget > 0 {
			other = t.explore(append(slices.Concat(answers, slices.Repeat([]bool{true}, i-len(answers))), false), budget)
		}
		merged = mergeOutcomes(merged, other, w.doubts[i])
	}
	return merged
}

// mergeOutcomes keeps what two worlds agree on. Without the other world, nothing is certain.
func mergeOutcomes(base, other []*outcome, doubt string) []*outcome {
	uncertain := result{verdict: Unknown, causes: []cause{fixed(codeUncertain, "the verdict depends on "+doubt+", which is not known; try it on such a machine, or name a release with --runtime")}}
	done := map[[2]*outcome]*outcome{}
	merged := make([]*outcome, len(base))
	for gpu, a := range base {
		var b *outcome
		if other != nil {
			b = other[gpu]
		}
		if merged[gpu] = done[[2]*outcome{a, b}]; merged[gpu] != nil {
			continue
		}
		m := &outcome{seenAs: a.seenAs, causes: a.causes, results: slices.Clone(a.results)}
		if b == nil || a.seenAs != b.seenAs {
			m.seenAs = zeroTarget
		}
		for i := range m.results {
			switch r := &m.results[i]; {
			case b != nil && r.verdict == b.results[i].verdict:
			case b != nil && r.verdict.OK() && b.results[i].verdict.OK():
				if r.verdict == Loads {
					*r = b.results[i]
				}
			case b != nil && b.results[i].verdict == Unknown:
				*r = b.results[i]
			case r.verdict != Unknown:
				r.verdict, r.causes = uncertain.verdict, uncertain.causes
			}
		}
		merged[gpu], done[[2]*outcome{a, b}] = m, m
	}
	return merged
}
