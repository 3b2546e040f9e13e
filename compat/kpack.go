package compat

import (
	"fmt"
	"slices"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// A split library holds no GPU code. Its code was moved to kpack archives, so that a user installs
// only those for their own GPUs.

// kpackSlot is one target's part of one archive.
type kpackSlot struct {
	archive *software.KpackArchive
	target  isa.Target
}

// bundlesOf returns the indexes of a library's bundles that the slot holds.
func (s *kpackSlot) bundlesOf(c *software.Component) []int {
	return s.archive.Code.Kpack.Kernels[c.Code.KpackRef.KernelName][s.target]
}

// object returns the first code object of the slot, which stands for them all.
func (s *kpackSlot) object() *codeobj.Object {
	bundles := s.archive.Code.Bundles
	i := slices.IndexFunc(bundles, func(b codeobj.Bundle) bool { return b.Objects[0].Label == s.target })
	return &bundles[i].Objects[0]
}

// kpackTargets returns the ids that the loader asks for, in order: the GPU's own and then its
// generic one, each with ever fewer features.
func kpackTargets(gpu *gpuKind) []isa.Target {
	var targets []isa.Target
	for _, processor := range []string{gpu.Processor, gpu.generic} {
		for _, t := range []isa.Target{
			{Processor: processor, SRAMECC: gpu.SRAMECC, XNACK: gpu.XNACK},
			{Processor: processor, SRAMECC: gpu.SRAMECC},
			{Processor: processor, XNACK: gpu.XNACK},
			{Processor: processor},
		} {
			if !slices.Contains(targets, t) {
				targets = append(targets, t)
			}
		}
	}
	return targets
}

// kpackSlots returns where the loader looks for a GPU's code, in order. It also says whether the
// loader would open an archive that we could not read.
func kpackSlots(c *software.Component, gpu *gpuKind) (slots []kpackSlot, someUnreadable bool) {
	targets := kpackTargets(gpu)
	for _, target := range targets {
		for i := range c.Archives {
			archive := &c.Archives[i]
			opened := archive.For == (isa.Target{}) || slices.Contains(targets, archive.For)
			if !opened {
				continue
			}
			if archive.Code == nil {
				someUnreadable = true
			} else if slices.Contains(archive.Code.Kpack.Arches, target) {
				slots = append(slots, kpackSlot{archive: archive, target: target})
			}
		}
	}
	return slots, someUnreadable
}

// kpackBundles returns how many bundles a split library registers. With -fgpu-rdc it has a record
// for each source file and registers one, which only the archives show.
func kpackBundles(c *software.Component) int {
	ref := c.Code.KpackRef
	inArchives := false
	for _, archive := range c.Archives {
		if archive.Code == nil {
			continue
		}
		for _, indexes := range archive.Code.Kpack.Kernels[ref.KernelName] {
			if slices.Max(indexes) > 0 {
				return ref.Records
			}
			inArchives = true
		}
	}
	if inArchives {
		return 1
	}
	return ref.Records
}

// kpackJudge judges a split library on an offered GPU.
type kpackJudge struct {
	rules    *runtimeRules
	selector *selector
	acceptor acceptor
}

func (j *kpackJudge) judge(c *software.Component, gpu *gpuKind) result {
	r := result{verdict: Loads}
	slots, someUnreadable := kpackSlots(c, gpu)
	if someUnreadable {
		// The result has no match, so the component is unknown unless its data decides.
		return r
	}
	sources, missing := j.lookUp(c, slots)
	r.bundles = len(sources)
	r.bundlesMatched = len(sources) - missing
	var previous *kpackSlot
	for _, slot := range sources {
		if slot != nil && slot != previous {
			j.addSlot(&r, slot, gpu)
		}
		previous = slot
	}
	tally := bundleTally{all: len(sources), lacking: missing}
	switch {
	case missing > 0 && (hidesBundles(c, slots, r.bundlesMatched) || !j.selector.survivesGaps(c.Coverage, tally)):
		r.addMatch(None, isa.Target{})
		r.add(Fails, kpackCodeMissing(c, gpu, slots, r.bundlesMatched, r.bundles))
	case !j.rules.hasAsInstalled(hipKpack, j.rules.runtime.Kpack):
		r.add(Fails, lazyFinding{code: software.CodeKpackUnsupported, path: c.Path, message: func() string {
			return fmt.Sprintf("its code is in kpack archives, which %s cannot read", j.rules.name(hip))
		}})
	case missing > 0 && missing == len(sources):
		r.addCompiledAtRunTime(gpu)
	default:
		j.addOtherGPUs(&r, c, gpu, sources)
	}
	return r
}

// hidesBundles reports whether some slot has more bundles than the loader finds. Such a gap is not
// one that the library was built with.
func hidesBundles(c *software.Component, slots []kpackSlot, found int) bool {
	return slices.ContainsFunc(slots, func(slot kpackSlot) bool { return len(slot.bundlesOf(c)) > found })
}

// tallyAgainst counts a GPU's bundles, of which those that another GPU lacks are lost.
func tallyAgainst(own, other []*kpackSlot) bundleTally {
	tally := bundleTally{all: len(own)}
	for bundle := range own {
		if own[bundle] == nil {
			tally.lacking++
		} else if other[bundle] == nil {
			tally.lost++
		}
	}
	return tally
}

// lookUp returns the slot that each bundle comes from, or nil for one that is not found.
func (j *kpackJudge) lookUp(c *software.Component, slots []kpackSlot) (sources []*kpackSlot, missing int) {
	sources = make([]*kpackSlot, kpackBundles(c))
	missing = len(sources)
	for i := 0; i < len(slots) && missing > 0; i++ {
		bundles := slots[i].bundlesOf(c)
		if i > 0 && len(bundles) > 0 && !j.fallsThrough() {
			break
		}
		for _, bundle := range bundles {
			if bundle >= 0 && bundle < len(sources) && sources[bundle] == nil {
				sources[bundle] = &slots[i]
				missing--
			}
		}
	}
	return sources, missing
}

// fallsThrough reports whether the loader looks past the first slot.
func (j *kpackJudge) fallsThrough() bool {
	return j.rules.hasAsInstalled(hipKpackFallThrough, j.rules.runtime.KpackFallThrough)
}

// addSlot adds whether the runtime accepts the code that the loader found.
func (j *kpackJudge) addSlot(r *result, slot *kpackSlot, gpu *gpuKind) {
	object := slot.object()
	match, refused := j.acceptor.accept(object, gpu, true)
	r.addMatch(match, object.Target)
	if refused == forAnotherGPU {
		refused = refusal(software.CodeMislabelledEntry, "its entry for %s holds code for %s, which is refused",
			slot.target, object.Target)
	}
	if refused != nil {
		r.addRefused(refused, slot.archive.Path)
	}
}

// addOtherGPUs adds what the other offered GPUs do to this one.
func (j *kpackJudge) addOtherGPUs(r *result, c *software.Component, gpu *gpuKind, sources []*kpackSlot) {
	for i, other := range j.selector.offered {
		if other.Target == gpu.Target {
			continue
		}
		slots, _ := kpackSlots(c, other)
		if len(slots) == 0 {
			continue
		}
		isAhead := i < gpu.kindsAhead
		otherSources, _ := j.lookUp(c, slots)
		tally := tallyAgainst(sources, otherSources)
		if tally.lost > 0 && (isAhead || j.rules.has(hipKpackPerISA)) {
			verdict := j.selector.verdictOfLoss(c.Coverage, tally)
			r.add(verdict, otherGPULacksCode(j.rules, c.Path, other))
			if verdict == Fails {
				return
			}
		}
		if isAhead && j.acceptor.relation(slots[0].target, gpu) == None && !j.rules.has(hipKpackPerISA) {
			r.add(Fails, lazyFinding{code: software.CodeOtherGPULacksCode, path: c.Path, message: func() string {
				return fmt.Sprintf("%s loads one kpack object for all GPUs, and takes that of the %s",
					j.rules.name(hip), other.Target)
			}})
		}
	}
}

func kpackCodeMissing(c *software.Component, gpu *gpuKind, slots []kpackSlot, found, bundles int) lazyFinding {
	if len(slots) == 0 {
		return lazyFinding{code: software.CodeKpackArchiveMissing, path: c.Path, message: func() string {
			held, _ := c.Targets()
			return fmt.Sprintf("its kpack archives hold %s; the GPU needs %s", listTargets(held), gpu.Target)
		}}
	}
	// Archives number their keys by target, so which bundle is the missing one cannot be told.
	return lazyFinding{code: software.CodeKpackKernelMissing, path: slots[0].archive.Path, message: func() string {
		text := fmt.Sprintf("has %d of %d bundles of %s for %s", found, bundles, c.Name, gpu.Target)
		for _, hidden := range slots[1:] {
			if len(hidden.bundlesOf(c)) >= bundles {
				return text + "; it hides " + hidden.archive.Path +
					", which has all, since this loader does not fall through: remove it, or update ROCm"
			}
		}
		return text
	}}
}
