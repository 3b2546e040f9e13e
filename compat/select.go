package compat

import (
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// picker is the part of a runtime that picks an entry of a bundle. Each has its own ways.
type picker uint8

const (
	byNobody    picker = iota // a bare object, with nothing to pick
	byParser                  // HIP's own parser
	byComgr                   // comgr's table lookup
	byUnbundler               // LLVM's unbundler, inside comgr, for compressed bundles
	byOpenMP
)

// The versions of a compressed bundle's header that some runtime cannot read.
const (
	compressedV1 = 1
	compressedV3 = 3
)

// The entry with the highest rank is selected. Some pickers add the specificity of its features.
const (
	rankNone         = 0
	rankGeneric      = 1
	rankPlainGeneric = 2
	rankStepping     = 4
	rankExact        = 8

	// These weights, and the ranks from rankStepping up, are those of the stepping patch.
	srameccWeight  = 1
	xnackWeight    = 2
	maxSpecificity = srameccWeight + xnackWeight
)

// selector finds the entry of a bundle that the runtime picks for a GPU.
type selector struct {
	rules   *runtimeRules
	offered []*gpuKind

	// HIP's switches.
	eager     bool        // it loads all code when it starts, for every GPU
	onlySPIRV bool        // it is told to pass over native code
	ownParser isa.Feature // it is told to use its own parser, or not to
}

func newSelector(state *runtimeState, env environment) *selector {
	return &selector{
		rules:     state.rules,
		offered:   state.offered,
		eager:     env.flag(software.EnvDeferred) == isa.Off,
		onlySPIRV: env.flag(software.EnvSPIRV) == isa.On,
		ownParser: env.flag(software.EnvParser),
	}
}

func (s *selector) pickerOf(b *codeobj.Bundle) picker {
	switch b.Container {
	case codeobj.Compressed:
		return byUnbundler
	case codeobj.Offload:
		return byOpenMP
	case codeobj.Plain:
		if s.usesOwnParser(b) {
			return byParser
		}
		return byComgr
	}
	return byNobody
}

func (s *selector) usesOwnParser(b *codeobj.Bundle) bool {
	if s.parserForced() {
		return true
	}
	if s.ownParser == isa.Unset && s.rules.has(hipOwnParser) {
		return true
	}
	return hasGenericEntry(b) && s.rules.has(hipOwnParserForGeneric)
}

func (s *selector) parserForced() bool {
	return s.ownParser == isa.On && s.rules.has(hipParserVariable)
}

func hasGenericEntry(b *codeobj.Bundle) bool {
	for i := range b.Objects {
		if isa.IsGeneric(b.Objects[i].Label.Processor) {
			return true
		}
	}
	return false
}

// cannotOpen returns why the runtime cannot open a bundle, or nil if it can.
func (s *selector) cannotOpen(b *codeobj.Bundle) *software.Finding {
	switch {
	case s.forcedParserFails(b):
		return refusal(software.CodeUnsupportedCompression, "%s cannot open its bundles while %s is set",
			s.rules.name(hip), software.EnvParser)
	case b.Container != codeobj.Compressed:
		return nil
	case !s.rules.has(hipCompressed) || !s.rules.has(comgrCompressed):
		return refusal(software.CodeUnsupportedCompression,
			"its bundles are compressed, which %s cannot read", s.rules.runtime)
	case b.HeaderVersion == compressedV1:
		return refusal(software.CodeUnsupportedCompression,
			"its compressed bundles have header version 1, which HIP misreads, mostly with a crash")
	case b.HeaderVersion == compressedV3 && !s.rules.has(comgrCompressedV3):
		return refusal(software.CodeUnsupportedCompression,
			"its compressed bundles have header version 3, which %s cannot read",
			s.rules.name(comgr))
	}
	return nil
}

func (s *selector) forcedParserFails(b *codeobj.Bundle) bool {
	switch b.Container {
	case codeobj.Plain:
		return s.parserForced() && s.rules.has(hipParserBroken)
	case codeobj.Compressed:
		return s.parserForced()
	}
	return false
}

// pick returns the entry that the runtime picks for a GPU, or nil. If its object is refused later,
// no other is tried. An entry that has been given to another GPU can be named as taken.
func (s *selector) pick(b *codeobj.Bundle, by picker, gpu *gpuKind, taken *codeobj.Object) *codeobj.Object {
	if by == byNobody {
		return &b.Objects[0]
	}
	if s.forcesSPIRV(by) {
		return s.spirvEntry(b, by)
	}
	best := s.nativeEntry(b, by, gpu, taken)
	if best == nil && (by == byComgr || by == byUnbundler) {
		return s.spirvEntry(b, by)
	}
	return best
}

func (s *selector) nativeEntry(b *codeobj.Bundle, by picker, gpu *gpuKind, taken *codeobj.Object) *codeobj.Object {
	// HIP's parser may go by an object's header, and a patched comgr takes a sibling's entry. In
	// any other case, the id alone rules most entries out.
	idMustName := by != byParser && !s.rules.runtime.Stepping.Comgr
	var best *codeobj.Object
	bestRank := rankNone
	for i := range b.Objects {
		o := &b.Objects[i]
		if idMustName && !gpu.isNamedBy(o.Label.Processor) {
			continue
		}
		name, seen := entryName(s.rules, by, o)
		if !seen || o == taken || !isa.FeaturesFit(name, gpu.Target) {
			continue
		}
		rank, final := s.rank(by, name, gpu)
		if rank > bestRank {
			best, bestRank = o, rank
		}
		if final {
			break
		}
	}
	return best
}

// rank grades an entry whose features fit, and says whether the search ends with it.
func (s *selector) rank(by picker, name isa.Target, gpu *gpuKind) (rank int, final bool) {
	if name.Processor == gpu.Processor {
		return s.rankOwnProcessor(by, name, gpu)
	}
	if name.Processor == gpu.generic && s.picksGeneric(by, gpu) {
		if by == byUnbundler && specificity(name) == 0 {
			return rankPlainGeneric, false
		}
		return rankGeneric, by == byParser
	}
	if s.picksStepping(by, name, gpu) {
		return rankStepping + specificity(name), false
	}
	return rankNone, false
}

func (s *selector) rankOwnProcessor(by picker, name isa.Target, gpu *gpuKind) (rank int, final bool) {
	switch {
	case by == byUnbundler: // It prefers the entry that sets the fewest features.
		return rankExact + maxSpecificity - specificity(name), false
	case by == byComgr && s.rules.runtime.Stepping.Comgr: // It prefers the one that sets the most.
		return rankExact + specificity(name), name == gpu.Target
	}
	return rankExact, true
}

// specificity grows with the features that a target sets.
func specificity(t isa.Target) int {
	sum := 0
	if t.XNACK != isa.Unset {
		sum += xnackWeight
	}
	if t.SRAMECC != isa.Unset {
		sum += srameccWeight
	}
	return sum
}

func (s *selector) picksGeneric(by picker, gpu *gpuKind) bool {
	switch {
	case by == byOpenMP:
		return s.rules.knows(rocr, gpu.generic) && s.rules.assume("whether OpenMP's runtime selects generic targets")
	case !s.rules.has(hipGeneric):
		return false
	case gpu.generic == "gfx11-generic" && isa.Order(gpu.Processor, "gfx1152") >= 0:
		return s.rules.has(hipGenericLate)
	case gpu.Processor == "gfx906":
		return !s.rules.has(hipGenericNeedsSRAMECC)
	}
	return true
}

func (s *selector) picksStepping(by picker, name isa.Target, gpu *gpuKind) bool {
	patch := s.rules.runtime.Stepping
	switch by {
	case byParser:
		return patch.HIP && s.rules.isStepping(name.Processor, gpu.Processor)
	case byComgr:
		return patch.Comgr && s.rules.isStepping(name.Processor, gpu.Processor)
	case byUnbundler:
		return patch.Comgr && s.rules.isStepping(name.Processor, gpu.Processor) &&
			s.rules.assume("whether the stepping patch reaches into compressed bundles")
	}
	return false
}

// forcesSPIRV reports whether a picker obeys HIP_FORCE_SPIRV_CODEOBJECT.
func (s *selector) forcesSPIRV(by picker) bool {
	switch by {
	case byComgr:
		return s.onlySPIRV && s.rules.has(hipSPIRV)
	case byUnbundler:
		return s.onlySPIRV && s.rules.has(hipSPIRVEverywhere)
	}
	return false
}

func (s *selector) compilesSPIRV() bool {
	return s.rules.runtime.SPIRV != isa.Off && s.rules.has(hipSPIRV)
}

// spirvEntry returns the last SPIR-V entry, if the runtime would compile it.
func (s *selector) spirvEntry(b *codeobj.Bundle, by picker) *codeobj.Object {
	var entry *codeobj.Object
	for i := range b.Objects {
		if b.Objects[i].Label.Processor == isa.SPIRV {
			entry = &b.Objects[i]
		}
	}
	if entry == nil || !s.compilesSPIRV() {
		return nil
	}
	if by == byUnbundler && !s.rules.has(hipSPIRVEverywhere) {
		return nil
	}
	if !strings.Contains(entry.ID, "-unknown-") || s.rules.has(hipSPIRVEverywhere) {
		return entry
	}
	if s.rules.assume("whether HIP 6.4 is a patch release that finds SPIR-V under this entry id") {
		return entry
	}
	return nil
}

// pickAmongGPUs is pick for a library, whose entries are looked up for all GPUs at once. comgr
// gives each entry to one of them only, so two GPUs that differ just in sramecc compete for it, and
// the order of a hash table decides.
func (s *selector) pickAmongGPUs(b *codeobj.Bundle, by picker, gpu *gpuKind) *codeobj.Object {
	picked := s.pick(b, by, gpu, nil)
	if by != byComgr || picked == nil || picked.Kind == codeobj.SPIRV || gpu.SRAMECC == isa.Unset {
		return picked
	}
	contested := slices.ContainsFunc(s.offered, func(rival *gpuKind) bool {
		return rival.SRAMECC != isa.Unset && rival.SRAMECC != gpu.SRAMECC && s.pick(b, by, rival, nil) == picked
	})
	if !contested {
		return picked
	}
	winner := isa.FeatureOf(s.rules.assume("which of two GPUs that differ in sramecc gets the entry that fits both"))
	if gpu.SRAMECC == winner {
		return picked
	}
	return s.pick(b, by, gpu, picked)
}

// givesUpAt returns the other GPU whose lack of code keeps a library's bundle from this one, or nil.
func (s *selector) givesUpAt(b *codeobj.Bundle, by picker, gpu *gpuKind) *gpuKind {
	others := s.offered[:gpu.kindsAhead]
	failsAll := s.eager || s.rules.has(hipMissFailsAll)
	if failsAll {
		others = s.offered
	}
	if by == byOpenMP {
		return nil
	}
	for _, other := range others {
		lacksCode := other.Target != gpu.Target && s.pickAmongGPUs(b, by, other) == nil
		if lacksCode && (failsAll || s.stopsAtFirstMiss(by)) {
			return other
		}
	}
	return nil
}

// stopsAtFirstMiss reports whether a GPU without code leaves those after it without code too.
func (s *selector) stopsAtFirstMiss(by picker) bool {
	return by == byComgr || (by == byUnbundler && s.rules.has(hipMissStopsCompressed))
}
