// Package ldso finds the libraries that ld.so would map for a program, in the order of ld.so(8), and
// says why it would refuse them. It works on facts, so it runs nothing. It knows nothing of GPUs.
package ldso

import (
	"cmp"
	"strings"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
)

// Options says where the software runs.
type Options struct {
	Env map[string]string
	// System says that the root is the system that the software runs on, so that its folders are searched.
	System bool
	// Artifact is the folders of the software. Without a System, an absolute search path counts only
	// inside them.
	Artifact []*overlay.Node
	// WorkingDir is what a relative entry of LD_LIBRARY_PATH starts from, or nil if that is not known.
	WorkingDir *overlay.Node
	// Resident is what the process has mapped already.
	Resident []*overlay.Node
	Launcher Launcher
}

// Launcher is what a script or an interpreter does to ld.so's search. Each part may be nil.
type Launcher struct {
	// LibraryPath is put in front of LD_LIBRARY_PATH.
	LibraryPath []*overlay.Node
	// Folders returns more folders to search for a library, before all others and after RUNPATH.
	Folders func(by *Library) (first, late []*overlay.Node)
	// Fallback supplies a library that ld.so itself would not find.
	Fallback func(name string, by *Library) Location
}

// Linker finds libraries in one file system.
type Linker struct {
	fs          *overlay.FS
	opts        Options
	system      *System
	resident    residents
	searchPaths map[searchPathKey][]*overlay.Node
	satisfied   map[binding][]definer
}

// NewLinker returns a linker for a file system.
func NewLinker(files *overlay.FS, opts Options) *Linker {
	return &Linker{
		fs: files, opts: opts, system: NewSystem(files),
		resident:    newResidents(files, opts.Resident),
		searchPaths: map[searchPathKey][]*overlay.Node{},
		satisfied:   map[binding][]definer{},
	}
}

// HasCLibrary reports whether the root is a whole system, in which ld.so's search can be followed to its end.
func (l *Linker) HasCLibrary() bool {
	if !l.opts.System {
		return false
	}
	l.system.load()
	return l.system.hasCLibrary
}

// Location is a file and its $ORIGIN: the folder in which its name was found, wherever a link led.
type Location struct {
	File, Origin *overlay.Node
}

// At returns the location of a file that is opened by its own path, or the zero Location for nil.
func At(file *overlay.Node) Location {
	if file == nil {
		return Location{}
	}
	return Location{File: file, Origin: file.Parent}
}

// Library is a file in a process: the program or library that was loaded, or one that it needs.
type Library struct {
	Location
	Dynamic *codeobj.Dynamic // empty if the file could not be read
	Loader  *Library         // the first library that needed it; nil at the top
	// Guessed says that ld.so would not find it, and that the launcher's fallback did.
	Guessed bool
}

// Top returns the file whose loading brought the library in.
func (l *Library) Top() *Library {
	for l.Loader != nil {
		l = l.Loader
	}
	return l
}

// Process is what loading one program or library brings in.
type Process struct {
	Libraries []*Library // breadth first, as ld.so loads them
	Missing   []Missing

	byName   map[string]*Library
	byFile   map[*overlay.Node]*Library
	host     *Process                // what was mapped before, or nil
	neededBy map[*Library][]*Library // made when it is first needed
}

// Missing is a library that another needs and does not find.
type Missing struct {
	Name string
	By   *Library
	// BrokenLink is a link with that name, in a folder that was searched, whose target is gone.
	BrokenLink *overlay.Node
}

// Named returns the library that answers to a name or a soname, or nil.
func (p *Process) Named(name string) *Library {
	return p.byName[name]
}

func newProcess() *Process {
	return &Process{byName: map[string]*Library{}, byFile: map[*overlay.Node]*Library{}}
}

// add maps a file under a name, unless it is mapped already.
func (l *Linker) add(p *Process, name string, where Location, loader *Library) *Library {
	library := p.byFile[where.File]
	if library == nil {
		dynamic := cmp.Or(l.fs.Facts(where.File).Dynamic(), &noDynamic)
		library = &Library{Location: where, Dynamic: dynamic, Loader: loader}
		p.byFile[where.File] = library
		p.Libraries = append(p.Libraries, library)
	}
	for _, alias := range []string{name, library.Dynamic.Soname} {
		if p.byName[alias] == nil {
			p.byName[alias] = library
		}
	}
	return library
}

var noDynamic codeobj.Dynamic

// Mapped returns the process that has exactly these files, the first at its top.
func (l *Linker) Mapped(files []*overlay.Node) *Process {
	p := newProcess()
	for _, file := range files {
		l.add(p, file.Name, At(file), nil)
	}
	return p
}

// Load returns the process that results from loading a program or library. A library may be opened in a
// host, and then gets what that has mapped before anything is sought. The host may be nil.
func (l *Linker) Load(top Location, host *Process) *Process {
	p := newProcess()
	p.host = host
	l.add(p, top.File.Name, top, nil)
	l.loadNeeded(p, p.Libraries[0], l.preloads())
	p.Missing = nil // ld.so goes on without a library that it cannot preload
	for i := 0; i < len(p.Libraries); i++ {
		l.loadNeeded(p, p.Libraries[i], p.Libraries[i].Dynamic.Needed)
	}
	return p
}

func (l *Linker) preloads() []string {
	names := splitAt(l.opts.Env["LD_PRELOAD"], ": ")
	if l.opts.System {
		l.system.load()
		names = append(names, l.system.preloads...)
	}
	return names
}

// splitAt returns the entries of a list, between any of the separators.
func splitAt(list, separators string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

func (l *Linker) loadNeeded(p *Process, by *Library, names []string) {
	for _, name := range names {
		if p.Named(name) != nil {
			continue
		}
		if p.host != nil && p.host.Named(name) != nil {
			mapped := p.host.Named(name)
			l.add(p, name, mapped.Location, by).Guessed = mapped.Guessed
			continue
		}
		s := l.search(name, by)
		if s.found.File == nil && l.IsResident(by.File) {
			continue // it got the library in some way, or it would not be mapped
		}
		if s.found.File == nil {
			p.Missing = append(p.Missing, Missing{Name: name, By: by, BrokenLink: s.brokenLink})
			continue
		}
		l.add(p, name, s.found, by).Guessed = s.guessed
	}
}

const glibc = "libc.so.6"

// IsBaseLibrary names the C and C++ runtime, which nearly everything needs and nearly every system has.
func IsBaseLibrary(name string) bool {
	switch name {
	case glibc, "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libgcc_s.so.1",
		"libstdc++.so.6", "libz.so.1", "libutil.so.1":
		return true
	}
	return strings.HasPrefix(name, "ld-linux")
}
