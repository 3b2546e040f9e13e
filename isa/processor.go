// Package isa describes AMD GPU processors: their names, versions, generic families and traits,
// and the target ids and triples that name them. It holds tables and parsing, and does no I/O.
package isa

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// SPIRV stands in place of a processor for portable code that is compiled at load time.
const SPIRV = "amdgcnspirv"

// Processor is an instruction set that LLVM has a name for: a real GPU's, or a generic family's.
type Processor struct {
	Name    string // "gfx90a", "gfx11-generic", "cypress"
	Family  string // "cdna2"
	Generic string // the generic target that covers it, if any
	Mach    uint8  // EF_AMDGPU_MACH, the low byte of e_flags

	features       featureSet
	traits, unsure Trait
	aliases        string
}

type featureSet uint8

const (
	hasSRAMECC featureSet = 1 << iota
	hasXNACK
)

var byName = sync.OnceValue(func() map[string]*Processor {
	index := make(map[string]*Processor, 2*len(processors))
	for i := range processors {
		p := &processors[i]
		index[p.Name] = p
		for alias := range strings.FieldsSeq(p.aliases) {
			index[alias] = p
		}
	}
	return index
})

// Lookup returns the processor with a name or alias, in any letter case. For a name that the
// table lacks it returns a Processor that has only that name, and false.
func Lookup(name string) (Processor, bool) {
	if p := byName()[strings.ToLower(name)]; p != nil {
		return *p, true
	}
	return Processor{Name: name}, false
}

// ByMach returns the processor with an EF_AMDGPU_MACH value.
func ByMach(mach uint8) (Processor, bool) {
	for i := range processors {
		if processors[i].Mach == mach {
			return processors[i], true
		}
	}
	return Processor{}, false
}

// Processors returns the whole table, oldest first.
func Processors() []Processor { return slices.Clone(processors) }

// Aliases returns the other names of p: chip names and old OpenCL device names.
func (p Processor) Aliases() []string { return strings.Fields(p.aliases) }

// HasSRAMECC reports whether sramecc is part of p's target id.
func (p Processor) HasSRAMECC() bool { return p.features&hasSRAMECC != 0 }

// HasXNACK reports whether xnack is part of p's target id.
func (p Processor) HasXNACK() bool { return p.features&hasXNACK != 0 }

// IsGeneric reports whether a name is that of a generic family rather than a GPU.
func IsGeneric(name string) bool { return strings.HasSuffix(name, "-generic") }

// IsR600 reports whether a name belongs to the r600 architecture, which precedes GCN.
func IsR600(name string) bool { return name != "" && name != SPIRV && !strings.HasPrefix(name, "gfx") }

// Version is the number of an amdgcn processor: gfx90a is 9.0.10.
type Version struct{ Major, Minor, Stepping int }

// FromKFD decodes KFD's gfx_target_version.
func FromKFD(v uint32) Version {
	return Version{int(v / 10000), int(v / 100 % 100), int(v % 100)}
}

// VersionOf decodes a processor name, listed or not. Generic and r600 names have no version.
func VersionOf(name string) (Version, bool) {
	digits, ok := strings.CutPrefix(strings.TrimSuffix(name, "-strict"), "gfx")
	n := len(digits)
	if !ok || n < 3 || n > 4 {
		return Version{}, false
	}
	major, err1 := strconv.ParseUint(digits[:n-2], 10, 8)
	rest, err2 := strconv.ParseUint(digits[n-2:], 16, 8)
	if err1 != nil || err2 != nil {
		return Version{}, false
	}
	return Version{int(major), int(rest >> 4), int(rest & 15)}, true
}

// Name returns the processor name: the major in decimal, then minor and stepping in hexadecimal.
func (v Version) Name() string { return fmt.Sprintf("gfx%d%x%x", v.Major, v.Minor, v.Stepping) }

// String returns the form that HSA_OVERRIDE_GFX_VERSION takes.
func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Stepping) }

// Order compares two processor names or target ids for display: by version, oldest first, then
// the names that have none.
func Order(a, b string) int {
	key := func(s string) int {
		name, _, _ := strings.Cut(s, ":")
		if v, ok := VersionOf(name); ok {
			return v.Major<<8 | v.Minor<<4 | v.Stepping
		}
		return 1 << 20
	}
	if d := key(a) - key(b); d != 0 {
		return d
	}
	return strings.Compare(a, b)
}
