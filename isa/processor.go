// Package isa describes AMD GPU processors: their names, versions, generic families and traits,
// and the target ids and triples that name them. It holds tables and parsing, and does no I/O.
//
// Only the names that the module's api/stable.txt lists are stable. The others may change in any release.
package isa

import (
	"slices"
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

	features featureSet // those that are part of its target id
	traits   Trait      // those that it is known to have
	unsure   Trait      // those that it may or may not have
	aliases  string     // separated by spaces
}

type featureSet uint8

const (
	hasSRAMECC featureSet = 1 << iota
	hasXNACK
)

// byName indexes the table by name and by alias.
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
