package compat

import (
	"strings"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/isa"
)

// selector is the code that chooses an entry of a bundle.
type selector uint8

const (
	byNobody    selector = iota // a bare object
	byParser                    // HIP's own
	byComgr                     // comgr's table lookup
	byUnbundler                 // LLVM's, inside comgr, for compressed bundles
	byOpenMP
)

func (v *view) selectorOf(b *codeobj.Bundle) selector {
	switch b.Container {
	case codeobj.Compressed:
		return byUnbundler
	case codeobj.Offload:
		return byOpenMP
	case codeobj.Plain:
		if v.parserForced() || v.parser == isa.Unset && v.does(hipOwnParser) ||
			hasGeneric(b) && v.does(hipOwnParserForGeneric) {
			return byParser
		}
		return byComgr
	}
	return byNobody
}

func hasGeneric(b *codeobj.Bundle) bool {
	for i := range b.Objects {
		if isa.IsGeneric(b.Objects[i].Label.Processor) {
			return true
		}
	}
	return false
}

func (v *view) parserForced() bool {
	return v.parser == isa.On && v.does(hipParserVariable)
}

// misnumbered is how HIP 5.7 and 6.0 read the machine values from 0x40 on.
var misnumbered = map[uint8]string{0x40: "gfx940", 0x41: "gfx941", 0x42: "gfx942", 0x44: "gfx1100", 0x45: "gfx1013", 0x46: "gfx1103", 0x47: "gfx1036", 0x48: "gfx1101", 0x49: "gfx1102"}

// headerName returns the target that HIP's own parser reads from an object's header, through a
// table of its own.
func (v *view) headerName(o *codeobj.Object) (isa.Target, bool) {
	name := o.Target
	switch p, _ := isa.Lookup(name.Processor); {
	case p.Name == "gfx1152", p.Name == "gfx1153", o.Version == 2:
		return name, false
	case (p.Name == "gfx1013" || p.Name == "gfx1034" || p.Name == "gfx1035") && !v.does(hipParserKnowsRDNA2):
		return name, false
	case p.Mach >= 0x40 && v.does(hipParserMisnumbers):
		name.Processor = misnumbered[p.Mach]
	case o.Version == 5 && !v.does(hipObjectV5), o.Version == 6 && !v.does(hipObjectV6):
		return name, false
	}
	return name, true
}

// nameOf returns the target by which a selector knows an entry, or false if it passes the entry
// over. Each understands other spellings of an id.
func (v *view) nameOf(s selector, o *codeobj.Object) (isa.Target, bool) {
	if strings.HasPrefix(o.ID, "hipv4-amdgcn-amd-amdhsa--") && !o.FarEntry { // as compilers write it
		return o.Label, true
	}
	kind, rest, _ := strings.Cut(o.ID, "-")
	usual := strings.HasPrefix(rest, "amdgcn-amd-amdhsa--")
	switch {
	case s == byOpenMP:
		return o.Label, true
	case s == byParser && (kind == "hip" || kind == "hcc"):
		return v.headerName(o)
	case s == byParser:
		return o.Label, kind == "hipv4" && usual
	case !usual && strings.HasPrefix(rest, "amdgpu"):
		return o.Label, v.world.guess("whether comgr understands entry ids with the architecture amdgpu")
	case s == byComgr && o.FarEntry:
		return o.Label, v.world.guess("whether comgr sees entries past the first 4096 bytes of a bundle")
	case s == byComgr:
		return o.Label, usual && (kind == "hipv4" || kind == "hip" || kind == "hcc")
	}
	return o.Label, (usual || strings.HasPrefix(rest, "amdgcn-amd-amdhsa-unknown-")) && (kind == "hipv4" || kind == "hip" || kind == "openmp")
}

// choose returns the entry that the runtime picks for a GPU, or nil. If that entry is refused
// later, no other is tried.
func (v *view) choose(b *codeobj.Bundle, s selector, gpu *agent, taken *codeobj.Object) *codeobj.Object {
	if s == byNobody {
		return &b.Objects[0]
	}
	if v.onlySPIRV && (s == byComgr && v.does(hipSPIRV) || s == byUnbundler && v.does(hipSPIRVEverywhere)) {
		return v.portable(b, s)
	}
	var best *codeobj.Object
	bestScore := 0
	for i := range b.Objects {
		o := &b.Objects[i]
		if p := o.Label.Processor; p != gpu.Processor && p != gpu.generic && s != byParser && !v.Stepping.Comgr {
			continue
		}
		name, visible := v.nameOf(s, o)
		if !visible || o == taken || !isa.FeaturesFit(name, gpu.Target) {
			continue
		}
		score, final := v.score(s, name, gpu)
		if score > bestScore {
			best, bestScore = o, score
		}
		if final {
			break
		}
	}
	if best == nil && s != byParser && s != byOpenMP {
		return v.portable(b, s)
	}
	return best
}

// score ranks an entry whose features fit, and says whether the search ends with it. The numbers
// from 4 up are those of the stepping patch.
func (v *view) score(s selector, name isa.Target, gpu *agent) (score int, final bool) {
	patched := s == byParser && v.Stepping.HIP || s == byComgr && v.Stepping.Comgr
	features := 0
	if name.XNACK != isa.Unset {
		features += 2
	}
	if name.SRAMECC != isa.Unset {
		features++
	}
	switch {
	case name.Processor == gpu.Processor && s == byUnbundler:
		return 11 - features, false
	case name.Processor == gpu.Processor && patched && s == byComgr:
		return 8 + features, name == gpu.Target
	case name.Processor == gpu.Processor:
		return 8, true
	case name.Processor == gpu.generic && v.selectsGeneric(s, gpu):
		if s == byUnbundler && features == 0 {
			return 2, false
		}
		return 1, s == byParser
	case s == byUnbundler && v.Stepping.Comgr && v.stepping(name.Processor, gpu.Processor):
		patched = v.world.guess("whether the stepping patch reaches into compressed bundles")
	}
	if patched && v.stepping(name.Processor, gpu.Processor) {
		return 4 + features, false
	}
	return 0, false
}

func (v *view) selectsGeneric(s selector, gpu *agent) bool {
	switch {
	case s == byOpenMP:
		return v.knows(rocr, gpu.generic) && v.world.guess("whether OpenMP's runtime selects generic targets")
	case !v.does(hipGeneric):
		return false
	case gpu.generic == "gfx11-generic" && isa.Order(gpu.Processor, "gfx1152") >= 0:
		return v.does(hipGenericLate)
	case gpu.Processor == "gfx906":
		return !v.does(hipGenericNeedsSRAMECC)
	}
	return true
}

// portable returns the SPIR-V entry, if the runtime would compile it.
func (v *view) portable(b *codeobj.Bundle, s selector) *codeobj.Object {
	i := len(b.Objects) - 1
	for i >= 0 && b.Objects[i].Label.Processor != isa.SPIRV {
		i--
	}
	if i < 0 || v.SPIRV == isa.Off || !v.does(hipSPIRV) {
		return nil
	}
	if s == byUnbundler && !v.does(hipSPIRVEverywhere) || strings.Contains(b.Objects[i].ID, "-unknown-") &&
		!v.does(hipSPIRVEverywhere) && !v.world.guess("whether HIP 6.4 is a patch release that finds SPIR-V under this entry id") {
		return nil
	}
	return &b.Objects[i]
}

// share is choose for a library, whose entries are looked up for all GPUs at once. comgr gives
// each entry to one query only, so two GPUs that differ just in sramecc compete for it, and the
// order of a hash table decides.
func (v *view) share(b *codeobj.Bundle, s selector, gpu *agent) *codeobj.Object {
	picked := v.choose(b, s, gpu, nil)
	if s != byComgr || picked == nil || picked.Kind == codeobj.SPIRV || gpu.SRAMECC == isa.Unset {
		return picked
	}
	for _, t := range v.order {
		if t.SRAMECC != isa.Unset && t.SRAMECC != gpu.SRAMECC && v.choose(b, s, t, nil) == picked &&
			v.world.guess("which of two GPUs that differ in sramecc gets the entry that fits both") != (gpu.SRAMECC == isa.On) {
			return v.choose(b, s, gpu, picked)
		}
	}
	return picked
}

// stopsAt returns the other GPU whose lack of code keeps a library's bundle from this one.
func (v *view) stopsAt(b *codeobj.Bundle, s selector, gpu *agent) *agent {
	others := v.order[:gpu.before]
	failsAll := v.eager || v.does(hipMissFailsAll)
	if failsAll {
		others = v.order
	}
	for _, other := range others {
		if other.Target != gpu.Target && s != byOpenMP && v.share(b, s, other) == nil &&
			(failsAll || s == byComgr || s == byUnbundler && v.does(hipMissStopsCompressed)) {
			return other
		}
	}
	return nil
}
