package inventory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/ldso"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/software"
)

// builder makes components of the files that hold code.
type builder struct {
	fs         *overlay.FS
	scope      *Scope
	opts       *Options
	ledger     *ledger
	code       []ldso.Location
	forWindows []*node // with GPU code

	linker       *ldso.Linker
	launcher     *launcher
	frameworks   *frameworks
	runtimes     *runtimeFinder
	tensile      *tensileFinder
	alternatives *alternatives
	owners       *ownerFinder

	named     map[*node]bool // given by the user
	needed    map[*node]bool // what a required file cannot start without, wherever it lies
	reached   map[*node]bool // by some process
	added     map[loadedBy]*software.Component
	byPlaces  map[*node]role
	processes []*process // whose links are still to be judged
}

// loadedBy identifies a component: one library is judged once for each runtime that loads it.
type loadedBy struct {
	file    *node
	runtime *software.Runtime
}

func newBuilder(files *overlay.FS, scope *Scope, opts *Options, ledger *ledger, code []ldso.Location) *builder {
	launcher := newLauncher(files, scope, code)
	linker := ldso.NewLinker(files, ldso.Options{
		Env:        opts.Env,
		System:     scope.System,
		Artifact:   scope.Folders,
		WorkingDir: scope.WorkingDir,
		Resident:   scope.Resident,
		Launcher: ldso.Launcher{
			LibraryPath: scope.libraryPath,
			Folders:     launcher.folders,
			Fallback:    launcher.fallback,
		},
	})
	packages := newPackageData(files)
	b := &builder{
		fs: files, scope: scope, opts: opts, ledger: ledger, code: code, linker: linker, launcher: launcher,
		named:    map[*node]bool{},
		needed:   map[*node]bool{},
		reached:  map[*node]bool{},
		added:    map[loadedBy]*software.Component{},
		byPlaces: map[*node]role{},
	}
	b.frameworks = &frameworks{builder: b, processes: map[*node]*ldso.Process{}}
	b.runtimes = newRuntimeFinder(b, launcher, packages)
	b.tensile = newTensileFinder(b, packages)
	b.alternatives = newAlternatives(b)
	b.owners = newOwnerFinder(files, scope)
	launcher.env = opts.Env
	launcher.owners = b.owners
	launcher.isWhole = linker.HasCLibrary
	for _, file := range scope.Named {
		b.named[file] = true
	}
	return b
}

func (b *builder) build() {
	var libraries []ldso.Location
	var loose []*node
	for _, where := range b.code {
		switch read := b.fs.Facts(where.File); {
		case read.Code.Format == codeobj.Library:
			libraries = append(libraries, where)
		case read.HasCode() && read.Code.Format != codeobj.KpackArchive:
			loose = append(loose, where.File)
		}
	}
	for _, where := range b.loadersFirst(libraries) {
		file := where.File
		if b.reached[file] || !b.isJudged(file) {
			continue
		}
		perTarget := b.fs.Facts(file).HasCode() && !b.named[file] && !b.isMapped(file) &&
			facts.ProcessorIn(file.Name) != ""
		if perTarget {
			b.reached[file] = true
			loose = append(loose, file)
		}
		b.addProcess(b.load(where), perTarget)
	}
	b.markLinkedExtras()
	b.extendOptional()
	b.addLoose(loose)
	if b.opts.ListOnly {
		return
	}
	b.judgeLinks(b.addUsersOfHIP())
	b.addForeignBuilds()
	b.reportUnseenCode(libraries)
}

// loadersFirst puts the libraries that others need last, since a library inherits its search path and
// its runtime from what loads it.
func (b *builder) loadersFirst(libraries []ldso.Location) []ldso.Location {
	neededNames := map[string]bool{}
	for _, where := range libraries {
		for _, name := range b.fs.Facts(where.File).Dynamic().Needed {
			neededNames[name] = true
		}
	}
	var loaders, loaded []ldso.Location
	for _, where := range libraries {
		if neededNames[where.File.Name] || neededNames[b.fs.Facts(where.File).Dynamic().Soname] {
			loaded = append(loaded, where)
		} else {
			loaders = append(loaders, where)
		}
	}
	return append(loaders, loaded...)
}

// isMapped reports whether a running process is known to have a file.
func (b *builder) isMapped(file *node) bool {
	return b.scope.Mapped != nil || b.linker.IsResident(file)
}

// load returns the process in which a program or library runs.
func (b *builder) load(top ldso.Location) *ldso.Process {
	if b.scope.Mapped != nil {
		return b.linker.Mapped(slices.Concat([]*node{top.File}, b.scope.Mapped))
	}
	return b.linker.Load(top, b.frameworks.of(top.File))
}

// roleOf returns a file's role. Its folder does not make it optional if something required needs it.
func (b *builder) roleOf(file *node) role {
	byName := roleByName(b.fs, file)
	if b.needed[file] {
		return byName
	}
	byPlace, known := b.byPlaces[file]
	if !known {
		byPlace = roleByPlace(b.fs, b.scope, file)
		b.byPlaces[file] = byPlace
	}
	if byName.name == "" || byPlace.notJudged != "" {
		return byPlace
	}
	return byName
}

// isJudged reports whether a file has a say in the verdict, and if not, records why.
func (b *builder) isJudged(file *node) bool {
	role := b.roleOf(file)
	reason := whyNeverLoaded(b.fs.Facts(file).Code)
	if reason == "" && !b.named[file] && !matchesAny(b.opts.Require, role.name, "") {
		reason = cmp.Or(role.notJudged, b.whyNotChosen(file))
	}
	b.ledger.setNotJudged(file, reason)
	return reason == ""
}

// whyNotChosen returns why a file is an alternative to the one that would be opened, or "".
func (b *builder) whyNotChosen(file *node) string {
	if b.needed[file] || b.isMapped(file) {
		return ""
	}
	return b.alternatives.whyNotChosen(file)
}

// addProcess adds the components of a program or library, and of all that it loads. If it is one of a
// set of per-target files, those are left to addLoose.
func (b *builder) addProcess(p *ldso.Process, perTarget bool) {
	top := p.Libraries[0].File
	if b.scope.Mapped == nil {
		b.markNeeded(p)
	}
	components := map[*node]*software.Component{}
	for _, library := range p.Libraries {
		isDependency := library.File != top
		if (b.opts.NoDeps && isDependency) || (perTarget && facts.ProcessorIn(library.File.Name) != "") {
			continue
		}
		b.reached[library.File] = true
		if c := b.addLibrary(p, library); c != nil {
			components[library.File] = c
		}
	}
	if len(p.Missing) > 0 || b.isGPUSoftware(p) {
		b.processes = append(b.processes, &process{Process: p, components: components})
	}
}

// markNeeded notes what the required files of a process cannot start without. Optional code may load
// a library that is required for its own sake.
func (b *builder) markNeeded(p *ldso.Process) {
	if b.isRequired(p.Libraries[0].File) {
		for _, library := range p.Libraries {
			b.needed[library.File] = true
		}
		return
	}
	for _, library := range p.Libraries {
		if b.belongsToScope(library.File) && b.isRequired(library.File) {
			b.markWithDependencies(p, library)
		}
	}
}

func (b *builder) markWithDependencies(p *ldso.Process, library *ldso.Library) {
	if library == nil || b.needed[library.File] {
		return
	}
	b.needed[library.File] = true
	for _, name := range library.Dynamic.Needed {
		b.markWithDependencies(p, p.Named(name))
	}
}

func (b *builder) markLinkedExtras() {
	for loaded, c := range b.added {
		c.Linked = c.Optional && (b.needed[loaded.file] || b.isMapped(loaded.file))
	}
}

func (b *builder) belongsToScope(file *node) bool {
	return b.named[file] || slices.ContainsFunc(b.scope.Folders, file.Within)
}

func (b *builder) isRequired(file *node) bool {
	role := b.roleOf(file)
	return b.named[file] || (!role.isExtra() && role.notJudged == "")
}

// addLibrary returns the component of a library in a process, or nil if it gives none.
func (b *builder) addLibrary(p *ldso.Process, library *ldso.Library) *software.Component {
	file := library.File
	read := b.fs.Facts(file)
	code := b.ledger.read(file.Name, file)
	if read.Dynamic() == nil && facts.Damage(file.Name, read) == nil && !b.isMapped(file) {
		b.ledger.unreadable(file, facts.ErrNotLibrary)
	}
	if code == nil {
		return nil
	}
	byName := roleByName(b.fs, file)
	hasData := byName.tensile != "" || byName.images != "" || byName.name == openCL
	if (!read.HasCode() && !hasData && !byName.compiles) || !b.isJudged(file) {
		return nil
	}
	if byName.compiles {
		message := byName.name + " compiles kernels at run time, and those are not judged"
		b.ledger.note(software.CodeCompiledAtRunTime, file, message)
	}
	if !read.HasCode() && !hasData {
		return nil
	}
	runtime := b.runtimes.of(p, library)
	if c := b.added[loadedBy{file, runtime}]; c != nil {
		c.Optional = c.Optional && !b.isRequired(file) // optional code may have been the first to load it
		noteNeedOfTorch(c, byName, p)
		return c
	}
	c := b.addComponent(file, runtime)
	b.added[loadedBy{file, runtime}] = c
	noteNeedOfTorch(c, byName, p)
	if code.KpackRef != nil {
		c.Archives = b.kpackArchives(file)
	}
	if byName.tensile != "" {
		c.Name = byName.name
		b.tensile.addData(c, library.Location, byName)
	}
	if byName.images != "" {
		c.Name = byName.name
		c.AOTriton = b.aotritonImages(file, byName.images)
	}
	return c
}

// noteNeedOfTorch makes an extra required on the processors where the torch of a process uses it.
func noteNeedOfTorch(c *software.Component, role role, p *ldso.Process) {
	if role.torchNeedsItOn != nil && len(withStem(p, torchStem)) > 0 {
		c.NeededOn = role.torchNeedsItOn
	}
}

func (b *builder) addComponent(file *node, runtime *software.Runtime) *software.Component {
	role := b.roleOf(file)
	c := &software.Component{
		Name:           libraryStem(b.fs, file),
		Path:           b.fs.Display(file),
		Package:        b.owners.of(file),
		Kind:           b.kindOf(file),
		Runtime:        runtime,
		Optional:       role.isExtra() && !b.named[file],
		Use:            role.use,
		ForSeveralGPUs: role.forSeveralGPUs,
		Coverage:       role.coverage,
	}
	if role.name != "" && !facts.IsLibraryName(file.Name) {
		c.Name = role.name
	}
	if c.Kind == software.OpenCL {
		c.Name = openCL
	} else if read := b.fs.Facts(file); read.HasCode() {
		c.Code = read.Code
	}
	b.ledger.addComponent(c)
	return c
}

func (b *builder) kindOf(file *node) software.Kind {
	switch {
	case roleByName(b.fs, file).name == openCL:
		return software.OpenCL
	case facts.IsGPULibrary("lib" + libraryStem(b.fs, file) + ".so"):
		return software.CoreLibrary
	case facts.IsLibraryName(file.Name):
		return software.OtherLibrary
	case b.fs.Facts(file).Dynamic() != nil:
		return software.Program
	}
	return software.LooseCode
}

func (b *builder) aotritonImages(library *node, folder string) *software.AOTritonImages {
	images := &software.AOTritonImages{Dir: b.fs.Display(library.Parent) + "/" + folder}
	for _, dir := range b.fs.Glob(library.Parent, folder+"/amd-*") {
		if dir.IsDir() {
			images.Names = append(images.Names, strings.TrimPrefix(dir.Name, "amd-"))
		}
	}
	return images
}
