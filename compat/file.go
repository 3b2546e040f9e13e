package compat

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// usualTargetCount is room for the targets of most files, so that listing them allocates once.
const usualTargetCount = 16

// fileJudge judges the code in one file on an offered GPU.
type fileJudge struct {
	rules    *runtimeRules
	selector *selector
	acceptor acceptor
	embedded embeddedJudge
}

func (j *fileJudge) judge(f *codeobj.File, path string, gpu *gpuKind, coverage software.Coverage) result {
	if !hasEmbedded(f) {
		return j.judgeBundles(f, path, gpu, coverage)
	}
	r := j.judgeBundles(bundlesOf(f, false), path, gpu, coverage)
	j.embedded.add(&r, f, path, gpu)
	return r
}

// judgeBundles takes each bundle of a file on its own. The coverage says how many must load.
func (j *fileJudge) judgeBundles(f *codeobj.File, path string, gpu *gpuKind, coverage software.Coverage) result {
	r := result{verdict: Loads}
	// HIP loads a library's code for all GPUs at once. An application loads a loose file for one.
	allAtOnce := f.Format == codeobj.Library && len(j.selector.offered) > 1
	var (
		tally   bundleTally
		nearest result   // holds the weakest match among the bundles that lack the GPU
		culprit *gpuKind // the first GPU to which a bundle is lost
	)
	for i := range f.Bundles {
		b := &f.Bundles[i]
		tally.all += b.Count
		hasCode, lostTo := j.addBundle(&r, b, path, gpu, allAtOnce)
		switch {
		case !hasCode:
			tally.lacking += b.Count
			nearest.addMatch(nearestEntry(b, gpu))
		case lostTo != nil:
			tally.lost += b.Count
			culprit = cmp.Or(culprit, lostTo)
		}
	}
	r.bundles = tally.all
	if culprit != nil {
		r.add(j.selector.verdictOfLoss(coverage, tally), otherGPULacksCode(j.rules, path, culprit))
	}
	switch {
	case tally.lacking == 0:
	case !j.selector.survivesGaps(coverage, tally):
		r.addMatch(nearest.match, nearest.code)
		r.add(Fails, j.noCode(f, path, gpu, r.match, tally.all-tally.lacking, tally.all))
	case tally.lacking == tally.all:
		r.addCompiledAtRunTime(gpu)
		j.addUnopened(&r, f, path)
	}
	return r
}

// addUnopened fails a file with a bundle that the runtime cannot open. HIP opens a bundle before it
// sees that there is nothing in it for the GPU, and may crash at that.
func (j *fileJudge) addUnopened(r *result, f *codeobj.File, path string) {
	for i := range f.Bundles {
		if closed := j.selector.cannotOpen(&f.Bundles[i]); closed != nil {
			r.addRefused(closed, path)
		}
	}
}

// addBundle adds how a bundle fares, unless it has no code for the GPU. If HIP gives up on the
// bundle at another GPU, it returns that one.
func (j *fileJudge) addBundle(
	r *result, b *codeobj.Bundle, path string, gpu *gpuKind, allAtOnce bool,
) (hasCode bool, lostTo *gpuKind) {
	by := j.selector.pickerOf(b)
	var picked *codeobj.Object
	if allAtOnce {
		picked = j.selector.pickAmongGPUs(b, by, gpu)
	} else {
		picked = j.selector.pick(b, by, gpu, nil)
	}
	if picked == nil {
		return false, nil
	}
	match, refused := j.acceptor.accept(picked, gpu, by != byOpenMP)
	if refused == forAnotherGPU {
		return false, nil
	}
	// The runtime opens a bundle first. We ask last, since missing code is the more useful finding.
	if closed := j.selector.cannotOpen(b); closed != nil {
		refused = closed
	}
	if refused != nil {
		r.addMatch(match, picked.Target)
		r.addRefused(refused, path)
		return true, nil
	}
	r.bundlesMatched += b.Count
	r.addAccepted(picked, match, b.Count)
	if !allAtOnce {
		return true, nil
	}
	return true, j.selector.givesUpAt(b, by, gpu)
}

func otherGPULacksCode(rules *runtimeRules, path string, other *gpuKind) lazyFinding {
	return lazyFinding{code: software.CodeOtherGPULacksCode, path: path, message: func() string {
		return fmt.Sprintf("it has code for this GPU but none for the visible %s, and %s gives up at that",
			other.Target, rules.name(hip))
	}}
}

// nearestEntry returns the best relation of any entry to a GPU for which none was taken.
func nearestEntry(b *codeobj.Bundle, gpu *gpuKind) (Match, isa.Target) {
	for i := range b.Objects {
		name := b.Objects[i].Name()
		if isa.Stepping(name.Processor, gpu.Processor, false) && isa.FeaturesFit(name, gpu.Target) {
			return Stepping, name
		}
	}
	return None, isa.Target{}
}

// noCode says what a file holds and what the GPU needs.
func (j *fileJudge) noCode(f *codeobj.File, path string, gpu *gpuKind, match Match, covered, bundles int) lazyFinding {
	code := software.CodeNoCodeForTarget
	if onlyFeaturesDiffer(f, gpu) {
		code = software.CodeFeatureMismatch
	}
	return lazyFinding{code: code, path: path, message: func() string {
		held := isa.SortTargets(f.AppendTargets(make([]isa.Target, 0, usualTargetCount)))
		text := "holds " + listTargets(held) + "; the GPU needs " + gpu.String()
		if covered > 0 {
			return fmt.Sprintf("%s, which only %d of %d bundles have", text, covered, bundles)
		}
		return text + j.hint(held, gpu, match)
	}}
}

// onlyFeaturesDiffer reports whether a file has code for the GPU's processor, but none of it with
// the GPU's xnack and sramecc.
func onlyFeaturesDiffer(f *codeobj.File, gpu *gpuKind) bool {
	named := false
	for o := range f.Objects {
		name := o.Name()
		if !gpu.isNamedBy(name.Processor) {
			continue
		}
		if isa.FeaturesFit(name, gpu.Target) {
			return false
		}
		named = true
	}
	return named
}

// hint explains why code that looks as if it should load does not.
func (j *fileJudge) hint(held []isa.Target, gpu *gpuKind, match Match) string {
	holds := func(processor string) bool {
		return slices.ContainsFunc(held, func(t isa.Target) bool {
			return t.Processor == processor && isa.FeaturesFit(t, gpu.Target)
		})
	}
	rt := j.rules.runtime
	switch {
	case j.selector.onlySPIRV:
		return "; " + software.EnvSPIRV + " rules out native code"
	case holds(gpu.Processor):
		return fmt.Sprintf("; %s passes over that entry, for its id or object version, "+
			"or gives it to a GPU with the other sramecc", rt)
	case holds(gpu.generic):
		return fmt.Sprintf("; %s does not use %s for it", rt, gpu.generic)
	case holds(isa.SPIRV):
		return fmt.Sprintf("; %s does not compile this SPIR-V", rt)
	case match == Stepping:
		return "; only a runtime with the stepping patch accepts code for a related GPU"
	}
	return ""
}

// relation returns how a file would match a GPU that the runtime does not offer: as the worst of
// its bundles, each with its best entry.
func (j *fileJudge) relation(f *codeobj.File, gpu *gpuKind) Match {
	if software.HasOnlyEmbedded(f) {
		return j.bestRelation(f, gpu)
	}
	worst := Exact
	for i, b := range f.Bundles {
		if !isEmbedded(b) {
			worst = Weakest(worst, j.bestRelation(&codeobj.File{Bundles: f.Bundles[i : i+1]}, gpu))
		}
	}
	return worst
}

func (j *fileJudge) bestRelation(f *codeobj.File, gpu *gpuKind) Match {
	best := None
	for o := range f.Objects {
		if match := j.acceptor.relation(o.Name(), gpu); match.strongerThan(best) {
			best = match
		}
	}
	return best
}
