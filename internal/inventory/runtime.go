package inventory

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/ldso"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/software"
)

// The stems of the runtime's three layers.
const (
	hipStem   = "amdhip64"
	rocrStem  = "hsa-runtime64"
	comgrStem = "amd_comgr"
)

const hipLibrary = "libamdhip64.so"

func isRuntimeName(name string) bool {
	stem := facts.LibraryStem(name)
	return stem == hipStem || stem == rocrStem || stem == comgrStem
}

// layers is the files of one runtime. Only hip is never nil.
type layers struct {
	hip, rocr, comgr *node
}

// runtimeFinder says which runtime loads each piece of code.
type runtimeFinder struct {
	fs            *overlay.FS
	scope         *Scope
	opts          *Options
	ledger        *ledger
	linker        *ldso.Linker
	load          func(ldso.Location) *ldso.Process
	launcher      *launcher
	dater         dater
	systemFolders func() []*node

	identified   map[layers]*software.Runtime
	assumed      map[software.Release]*software.Runtime
	byFolder     map[*node]*software.Runtime
	withoutComgr map[*software.Runtime]*node // with the file of its HIP
	matches      map[folderPattern][]*node
}

type folderPattern struct {
	dir     *node
	pattern string
}

// glob remembers its answers, since every component of a large folder asks the same.
func (f *runtimeFinder) glob(dir *node, pattern string) []*node {
	key := folderPattern{dir, pattern}
	found, known := f.matches[key]
	if !known {
		found = f.fs.Glob(dir, pattern)
		f.matches[key] = found
	}
	return found
}

func newRuntimeFinder(b *builder, launcher *launcher, packages *packageData) *runtimeFinder {
	return &runtimeFinder{
		fs: b.fs, scope: b.scope, opts: b.opts, ledger: b.ledger, linker: b.linker, load: b.load,
		launcher:      launcher,
		systemFolders: sync.OnceValue(func() []*node { return foldersOfSystem(b.fs) }),
		dater:         dater{fs: b.fs, packages: packages, hipDates: map[*node]date{}},
		identified:    map[layers]*software.Runtime{},
		assumed:       map[software.Release]*software.Runtime{},
		byFolder:      map[*node]*software.Runtime{},
		withoutComgr:  map[*software.Runtime]*node{},
		matches:       map[folderPattern][]*node{},
	}
}

// withStem returns the libraries of a process that have a stem.
func withStem(p *ldso.Process, stem string) []*ldso.Library {
	var found []*ldso.Library
	for _, library := range p.Libraries {
		if facts.LibraryStem(library.File.Name) == stem {
			found = append(found, library)
		}
	}
	return found
}

// of returns the runtime that loads the code of a library in a process.
func (f *runtimeFinder) of(p *ldso.Process, library *ldso.Library) *software.Runtime {
	if f.opts.Runtime != nil {
		return f.opts.Runtime
	}
	hips := withStem(p, hipStem)
	if len(hips) > 1 {
		f.noteTwoInstallations(p, hips[0].File, hips[1].File)
	}
	for _, name := range library.Dynamic.Needed {
		if facts.LibraryStem(name) != hipStem {
			continue
		}
		if hip := p.Named(name); hip != nil {
			return f.around(p, hip)
		}
		return f.assume(name)
	}
	if len(hips) > 0 {
		return f.around(p, hips[0])
	}
	return f.near(library.File)
}

func (f *runtimeFinder) noteTwoInstallations(p *ldso.Process, one, other *node) {
	const format = "it loads parts of two ROCm installations, %s and %s: remove one, or fix the search path"
	message := fmt.Sprintf(format, f.fs.Display(one), f.fs.Display(other))
	f.ledger.note(software.CodeRuntimeShadowed, p.Libraries[0].File, message)
}

// near returns the runtime for code that does not say which one it needs.
func (f *runtimeFinder) near(file *node) *software.Runtime {
	if f.opts.Runtime != nil {
		return f.opts.Runtime
	}
	if known := f.byFolder[file.Parent]; known != nil {
		return known
	}
	runtime := f.assume("")
	if hip := f.hipNear(file); hip != nil {
		p := f.load(ldso.At(hip))
		runtime = f.around(p, p.Libraries[0])
	}
	f.byFolder[file.Parent] = runtime
	return runtime
}

// hipNear looks for HIP ever further from a file, unless the process has one already.
func (f *runtimeFinder) hipNear(file *node) *node {
	for _, resident := range f.scope.Resident {
		if isHIPName(resident.Name) {
			return resident
		}
	}
	if hip := f.hipIn(append([]*node{file.Parent}, f.launcher.sdkLibraryFolders(file.Parent)...)...); hip != nil {
		return hip
	}
	if hip := f.launcher.nearestLibrary("libamdhip64"+anyVersion, 0, file); hip != nil {
		return hip
	}
	if installation := installationOf(file.Parent); installation != nil {
		if hip := f.hipIn(f.fs.Dir(installation, "lib")); hip != nil {
			return hip
		}
	}
	if hip := f.hipIn(f.linker.GivenFolders(f.opts.Env["LD_LIBRARY_PATH"])...); hip != nil || !f.scope.System {
		return hip
	}
	return f.hipIn(f.systemFolders()...)
}

// foldersOfSystem returns where a system keeps its HIP, the selected installation first.
func foldersOfSystem(files *overlay.FS) []*node {
	system := ldso.NewSystem(files)
	selected := []*node{files.Dir(files.Root, "/opt/rocm/lib")}
	return slices.Concat(selected, system.ConfiguredFolders(), system.DefaultFolders())
}

// hipIn returns the newest HIP in the first folder that has one.
func (f *runtimeFinder) hipIn(dirs ...*node) *node {
	for _, dir := range overlay.Unique(dirs) {
		for _, pattern := range []string{hipLibrary, hipLibrary + ".*"} {
			for _, hip := range slices.Backward(f.glob(dir, pattern)) {
				if hip.IsRegular() && facts.IsLibraryName(hip.Name) {
					return hip
				}
			}
		}
	}
	return nil
}

// assume returns the newest stock runtime that could be the library with a soname.
func (f *runtimeFinder) assume(soname string) *software.Runtime {
	release := software.Latest
	evidence := "no runtime was found, so the newest stock rules apply"
	if span, ok := hipSpans[strings.TrimPrefix(soname, hipLibrary+".")]; ok {
		release = span.To
		evidence = soname + " was not found, so the rules of the newest stock release with that name apply"
	}
	if f.assumed[release] == nil {
		runtime := software.Stock(release)
		runtime.Assumed = true
		runtime.Evidence = []string{evidence}
		f.assumed[release] = runtime
	}
	return f.assumed[release]
}

// around identifies a HIP library and the layers below it.
func (f *runtimeFinder) around(p *ldso.Process, hip *ldso.Library) *software.Runtime {
	files := layers{
		hip:   hip.File,
		rocr:  f.layer(p, hip, rocrStem, "1"),
		comgr: f.layer(p, hip, comgrStem, f.comgrMajors(hip.File)...),
	}
	if files.rocr != nil && installationOf(files.rocr.Parent) != installationOf(files.hip.Parent) {
		f.noteTwoInstallations(p, files.hip, files.rocr)
	}
	if f.identified[files] == nil {
		for _, file := range overlay.Unique([]*node{files.hip, files.rocr, files.comgr}) {
			if err := facts.Damage(file.Name, f.fs.Facts(file)); err != nil {
				f.ledger.unreadable(file, err)
			}
		}
		f.ledger.read(files.hip.Name, files.hip)
		f.identified[files] = f.dater.identify(files)
		if files.comgr == nil && f.fs.Facts(files.hip).Dynamic() != nil {
			f.withoutComgr[f.identified[files]] = files.hip
		}
	}
	return f.identified[files]
}

// comgrMajors returns the major numbers of comgr, the one that a HIP asks for first.
func (f *runtimeFinder) comgrMajors(hip *node) []string {
	if span, _ := f.dater.hipSpan(hip); span.To < 604 {
		return []string{"2", "3"}
	}
	return []string{"3", "2"}
}

// layer finds ROCr or comgr. Some releases of HIP do not link comgr, but open it by name.
func (f *runtimeFinder) layer(p *ldso.Process, hip *ldso.Library, stem string, majors ...string) *node {
	if linked := withStem(p, stem); len(linked) > 0 {
		return linked[0].File
	}
	for _, major := range majors {
		if opened := f.linker.Find("lib"+stem+".so."+major, hip); opened.File != nil {
			return opened.File
		}
	}
	if beside := f.glob(hip.File.Parent, "lib"+stem+anyVersion); len(beside) > 0 && beside[0].IsRegular() {
		return beside[0]
	}
	return nil
}
