// Package codeobj finds AMD GPU code objects in a file, whatever container holds them. It knows
// formats by their magic, and reads headers rather than payloads.
package codeobj

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/gpu-agent/gpu-agent/internal/ar"
	"github.com/gpu-agent/gpu-agent/internal/limits"
	"github.com/gpu-agent/gpu-agent/isa"
)

// Format is the outermost form of a file.
type Format string

// The formats.
const (
	CodeObject       Format = "code-object"
	PlainBundle      Format = "bundle"
	CompressedBundle Format = "compressed-bundle"
	OffloadBinary    Format = "offload-binary"
	Library          Format = "library" // a linked host ELF file: a shared library or a program
	HostObject       Format = "object"
	StaticArchive    Format = "static-archive"
	SPIRVModule      Format = "spirv"
	KpackArchive     Format = "kpack"
)

// File is what one file holds.
type File struct {
	Format   Format
	Bundles  []Bundle
	Dynamic  *Dynamic  // of a Library
	KpackRef *KpackRef // of a Library whose code was moved out
	Kpack    *Kpack    // of a KpackArchive
}

// Container says how the objects of a Bundle are packed, and so who chooses among them.
type Container uint8

// The containers.
const (
	Bare       Container = iota // one object, with nothing to choose
	Plain                       // a clang offload bundle
	Compressed                  // the same, in a CCOB
	Offload                     // the images of .llvm.offloading, which OpenMP's runtime chooses from
	Embedded                    // objects in a library's data, found only by a deep read
)

// Bundle is a set of builds of the same code, of which a runtime picks one for each GPU.
type Bundle struct {
	Container     Container
	HeaderVersion int // of a Compressed bundle
	Count         int // how many bundles of the file look like this one
	Objects       []Object
}

// Kind says what can be done with an Object.
type Kind uint8

// The kinds.
const (
	Loadable    Kind = iota
	Relocatable      // for the linker
	Bitcode          // for the linker
	SPIRV
	Foreign // for PAL, Mesa or an R600 driver, not for ROCm
	Unknown // a bundle entry in no known format
)

// Object is one build of some GPU code.
type Object struct {
	ID     string     // the bundle entry's id, as written
	Label  isa.Target // what the id says, which decides selection
	Target isa.Target // what the header says, which decides loading; no processor if we do not know it
	Kind   Kind

	Version        int // of the code object format, 2 to 6; 0 if it has none
	GenericVersion int
	NoSections     bool // it has no section table
	FarEntry       bool // its entry ends past the first 4096 bytes of the bundle

	// Unread says that the header lies deep in a compressed stream. Target is then the Label, and
	// Kind and Version are those of the bundle's first object.
	Unread bool

	// Kernels and LargeKernels are counted by a deep read. A large kernel needs more than the 1024
	// registers of the smaller RDNA3 chips when it is launched with its largest workgroup.
	Kernels, LargeKernels int
}

// Options adjusts a read.
type Options struct {
	Deep           bool // expand compressed bundles whole, and count kernels
	SkipLinkInputs bool // name the format of objects and static archives, but do not look inside
}

// Read returns what a file holds, or nil if its format has nothing to do with GPU code. With an
// error, the File may still hold what was read before it.
func Read(r io.ReaderAt, size int64, opts Options) (*File, error) {
	s := newSource(r)
	defer s.release()
	p := parser{Options: opts}
	err := p.parse(span{s, 0, size})
	if p.file.Format == "" {
		return nil, err
	}
	return &p.file, err
}

// LinkInput reports whether the file is for the linker, so that no runtime loads it.
func (f *File) LinkInput() bool {
	switch f.Format {
	case HostObject, StaticArchive:
		return true
	case Library:
		return false
	}
	linked := false
	for o := range f.Objects {
		if o.Kind != Relocatable && o.Kind != Bitcode {
			return false
		}
		linked = true
	}
	return linked
}

// Objects yields every distinct object, and how many like it there are.
func (f *File) Objects(yield func(*Object, int) bool) {
	for _, b := range f.Bundles {
		for i := range b.Objects {
			if !yield(&b.Objects[i], b.Count) {
				return
			}
		}
	}
}

// AppendTargets appends the targets of the file's objects that the list does not have yet.
func (f *File) AppendTargets(list []isa.Target) []isa.Target {
	for o := range f.Objects {
		if t := o.Name(); !slices.Contains(list, t) {
			list = append(list, t)
		}
	}
	return list
}

// Name returns the target to show for an object: its header's, or failing that its label's.
func (o *Object) Name() isa.Target {
	if o.Target.Processor != "" {
		return o.Target
	}
	return cmp.Or(o.Label, isa.Target{Processor: "unknown"})
}

type parser struct {
	Options
	file    File
	bundles int
	labels  map[string]Object // entry ids, parsed once
}

const (
	magicELF   = "\x7fELF"
	magicSPIRV = "\x03\x02\x23\x07"
	magicLLVM  = "BC\xc0\xde"
)

// formats is where a new container format is added.
var formats = []struct {
	magic  string
	format Format
	read   func(*parser, span) error
}{
	{magicELF, "", (*parser).elf},
	{magicBundle, PlainBundle, (*parser).fatBinary},
	{magicCCOB, CompressedBundle, (*parser).fatBinary},
	{magicOffload, OffloadBinary, (*parser).offloadBinaries},
	{magicSPIRV, "", (*parser).spirv},
	{magicKpack, "", (*parser).kpack},
	{ar.Magic, StaticArchive, (*parser).staticArchive},
}

func (p *parser) parse(s span) error {
	head, err := s.head(32)
	if err != nil {
		return err
	}
	for _, f := range formats {
		if bytes.HasPrefix(head, []byte(f.magic)) {
			p.file.Format = f.format
			return f.read(p, s)
		}
		if len(head) >= 3 && len(head) < len(f.magic) && string(head) == f.magic[:len(head)] {
			return errors.New("the file is cut short, inside its magic number")
		}
	}
	return nil
}

// spirv tells AMD's flavour of SPIR-V, whose generator version is 0xffff, from shaders.
func (p *parser) spirv(s span) error {
	if head, _ := s.head(12); len(head) < 12 || le.Uint16(head[8:]) != 0xffff {
		return nil
	}
	p.file.Format = SPIRVModule
	return p.add(Bundle{Objects: []Object{{Kind: SPIRV, Target: isa.Target{Processor: isa.SPIRV}}}})
}

// add appends a bundle, or counts it with a recent one that looks the same.
func (p *parser) add(b Bundle) error {
	p.bundles++
	if err := limits.Check("the number of bundles", p.bundles, limits.Bundles); err != nil {
		return err
	}
	all := p.file.Bundles
	for i := len(all) - 1; i >= max(0, len(all)-8); i-- {
		if all[i].Container == b.Container && all[i].HeaderVersion == b.HeaderVersion && slices.Equal(all[i].Objects, b.Objects) {
			all[i].Count++
			return nil
		}
	}
	b.Count = 1
	p.file.Bundles = append(p.file.Bundles, b)
	return nil
}
