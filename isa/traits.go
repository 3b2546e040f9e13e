package isa

import (
	"encoding/json"
	"iter"
)

// Trait is a property of the hardware, or a set of them. docs/processors.md explains each.
type Trait uint32

// The traits.
const (
	DPP Trait = 1 << iota
	DPPRowBroadcast
	DPPRowShare
	BFI
	Bitalign
	BFIIntPatch
	Real16
	MFMA
	WMMA
	BF16Matrix
	BF16Dot
	FP8FNUZ
	FP8OCP
	FP8Matrix
	FP4FP6Matrix
	XF32
	PackedFP16
	PackedFP32
	DotF16
	DotI8
	VGPR1536
	Wave16
	Wave32
	Wave64
)

// traitNames is in the order of the constants.
var traitNames = [...]string{
	"dpp", "dpp_row_broadcast", "dpp_row_share", "bfi", "bitalign", "bfi_int_patch", "real16",
	"mfma", "wmma", "bf16_matrix", "bf16_dot", "fp8_fnuz", "fp8_ocp", "fp8_matrix",
	"fp4_fp6_matrix", "xf32", "packed_fp16", "packed_fp32", "dot_f16", "dot_i8", "vgpr_1536",
	"wave16", "wave32", "wave64",
}

// Traits are the properties of one processor. The zero value means that none is known.
type Traits struct {
	AddressBits int // the width of a pointer
	has, unsure Trait
}

// Traits returns the traits of p.
func (p Processor) Traits() Traits {
	switch {
	case p.traits == 0:
		return Traits{}
	case IsR600(p.Name):
		return Traits{32, p.traits, p.unsure}
	}
	return Traits{64, p.traits, p.unsure}
}

// Has reports whether the processor is known to have a trait.
func (t Traits) Has(trait Trait) bool { return t.has&trait == trait }

// All yields the name of each trait whose value is known, and that value.
func (t Traits) All() iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for i, name := range traitNames {
			if t.has != 0 && t.unsure&(1<<i) == 0 && !yield(name, t.Has(1<<i)) {
				return
			}
		}
	}
}

// WavefrontSizes returns the sizes that the processor runs, the default first.
func (t Traits) WavefrontSizes() []int {
	var sizes []int
	for i, trait := range []Trait{Wave16, Wave32, Wave64} {
		if t.Has(trait) {
			sizes = append(sizes, 16<<i)
		}
	}
	return sizes
}

// MarshalJSON writes an object with one member for each known trait.
func (t Traits) MarshalJSON() ([]byte, error) {
	members := map[string]any{"address_bits": t.AddressBits, "wavefront_sizes": t.WavefrontSizes()}
	for name, value := range t.All() {
		members[name] = value
	}
	return json.Marshal(members)
}
