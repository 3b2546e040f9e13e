// Package codeobj describes the AMD GPU code in a file as plain data. Package parse reads it.
//
// This package is not stable: it may change in any release. The module's api/stable.txt lists what is.
package codeobj

import (
	"cmp"
	"slices"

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
	Format Format
	// Bundles of a Library may be of several containers. Embedded ones are found in a library that links
	// HIP or ROCr, unless it has both other bundles and much data; a deep read finds them in any.
	Bundles  []Bundle
	Dynamic  *Dynamic  // of a Library
	KpackRef *KpackRef // of a Library whose code was moved out
	Kpack    *Kpack    // of a KpackArchive
	CUDA     bool      // it is a Library with code for NVIDIA's GPUs
}

// Container says how the objects of a Bundle are packed, and so who chooses among them.
type Container uint8

// The containers.
const (
	Bare       Container = iota // one object, with nothing to choose
	Plain                       // a clang offload bundle
	Compressed                  // the same, in a CCOB
	Offload                     // the images of .llvm.offloading, which OpenMP's runtime chooses from
	Embedded                    // one object in a library's own data, which the library chooses itself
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

// LinkInput reports whether the file is for the linker, so that no runtime loads it.
func (f *File) LinkInput() bool {
	switch f.Format {
	case HostObject, StaticArchive:
		return true
	case Library:
		return false
	}
	hasObjects := false
	for o := range f.Objects {
		if o.Kind != Relocatable && o.Kind != Bitcode {
			return false
		}
		hasObjects = true
	}
	return hasObjects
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
		target := o.Name()
		if !slices.Contains(list, target) {
			list = append(list, target)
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

// Dynamic is what ld.so reads of a library or program.
type Dynamic struct {
	Machine        uint16 // e_machine
	Soname         string
	Needed         []string
	RPath, RunPath string

	Program          bool // it is started, and not loaded into another
	BindNow          bool // its functions are looked up when it is loaded, and not at their first call
	NoDefaultFolders bool // its libraries are not sought in the system's default folders
	ExecutableStack  bool // it asks for one
	Misaligned       bool // a segment's address and offset differ within a page, so it cannot be mapped
}

// KpackRef is where a split library's code went.
type KpackRef struct {
	KernelName  string   // the library's key in the archives
	SearchPaths []string // relative to the library; @GFXARCH@ stands for a target id
	Records     int      // the bundles that it registers, or its source files if built with -fgpu-rdc
}

// Kpack is the table of contents of an archive. The File has one bare Bundle for each target,
// which describes the target's first object.
type Kpack struct {
	Arches []isa.Target
	// Kernels gives, by kernel name and target, the indexes of the bundles that the archive holds.
	Kernels map[string]map[isa.Target][]int
}
