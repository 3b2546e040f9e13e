package inventory

import (
	"path"
	"slices"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/ldso"
	"github.com/gpu-agent/gpu-agent/software"
)

// process is what loading one program or library brings in, with the components that it gave.
type process struct {
	*ldso.Process
	components map[*node]*software.Component
}

func (p *process) top() *ldso.Library { return p.Libraries[0] }

// linkFault is a reason why a library cannot be loaded.
type linkFault struct {
	in *ldso.Library
	software.Refusal
}

// linkJudge says which GPU software ld.so or HIP would refuse.
type linkJudge struct {
	*builder
	// sure says that all could be read, so that what was found is what ld.so would find.
	sure bool
	// whole says that what was not found does not exist where the software runs.
	whole bool

	suppliers *suppliers
	offPath   *offPathFinder
	unseen    unseenLibraries
	// withoutCode holds the components that stand for GPU software with no code of its own.
	withoutCode map[*node]*software.Component
}

// judgeLinks gives a refusal to each component that cannot start, and tells of the libraries that could
// not be seen. The components without kernels that are there already get theirs too.
func (b *builder) judgeLinks(withoutCode map[*node]*software.Component) {
	if b.scope.Mapped != nil || len(b.processes) == 0 {
		return
	}
	whole := b.linker.HasCLibrary()
	sure := !b.scope.Incomplete && b.fs.FailureCount() == 0 && len(b.ledger.stack.Problems) == 0
	j := &linkJudge{
		builder: b, sure: sure, whole: whole && sure, withoutCode: withoutCode,
		suppliers: newSuppliers(b),
		offPath:   newOffPathFinder(b),
	}
	for _, p := range b.processes {
		for _, fault := range j.faultsOf(p) {
			j.refuseDependents(p, fault)
		}
	}
	if j.whole && !b.opts.NoDeps {
		j.refuseWithoutComgr()
	}
	j.reportUnseen()
}

// isGPUSoftware reports whether a process holds GPU code, or asks for a library that leads to some.
func (b *builder) isGPUSoftware(p *ldso.Process) bool {
	isGPULibrary := func(library *ldso.Library) bool {
		return b.fs.Facts(library.File).HasCode() || facts.IsGPULibrary(library.File.Name)
	}
	return slices.ContainsFunc(p.Libraries, isGPULibrary) || slices.ContainsFunc(p.Missing, b.isMissingGPULibrary)
}

// isMissingGPULibrary goes by the name, or by the software's own copy that ld.so does not find.
func (b *builder) isMissingGPULibrary(missing ldso.Missing) bool {
	name := path.Base(missing.Name)
	if facts.IsGPULibrary(name) {
		return true
	}
	own := b.launcher.nearestLibrary(name, missing.By.Dynamic.Machine, missing.By.File)
	if own == nil {
		return false
	}
	read := b.fs.Facts(own)
	return read.HasCode() || slices.ContainsFunc(read.Dynamic().Needed, facts.IsGPULibrary)
}

func (j *linkJudge) faultsOf(p *process) []linkFault {
	if j.opts.NoDeps {
		return j.misalignments(p.Libraries[:1])
	}
	faults := j.missingLibraries(p)
	if !j.isGPUSoftware(p.Process) {
		return nil
	}
	found := slices.Concat(j.misalignments(p.Libraries), j.missingVersions(p))
	if j.sure {
		found = slices.Concat(found, j.executableStacks(p), j.undefinedSymbols(p))
	}
	found = slices.DeleteFunc(found, func(fault linkFault) bool {
		return j.isReplaced(fault.in) || j.isMapped(fault.in.File)
	})
	return slices.Concat(j.beyondNamedRuntime(p), faults, found)
}

// isReplaced reports whether the runtime that the user named takes the place of a library, or of the one
// that brought it in.
func (j *linkJudge) isReplaced(library *ldso.Library) bool {
	for ; j.opts.Runtime != nil && library != nil; library = library.Loader {
		if isRuntimeName(library.File.Name) {
			return true
		}
	}
	return false
}

// refuseDependents gives a fault to the components that cannot start because of it. If that leaves the
// top of the process unaccounted for, it becomes a component.
func (j *linkJudge) refuseDependents(p *process, fault linkFault) {
	fault.Path = j.fs.Display(fault.in.File)
	failsRequired := false
	for _, library := range p.Dependents(fault.in) {
		c := p.components[library.File]
		if c == nil {
			c = j.withoutCode[library.File]
		}
		if c != nil {
			addRefusal(c, fault.Refusal)
			failsRequired = failsRequired || !c.Optional
		}
	}
	top := p.top()
	if failsRequired || p.components[top.File] != nil || j.withoutCode[top.File] != nil {
		return
	}
	c := j.addComponent(top.File, j.runtimes.of(p.Process, top))
	j.withoutCode[top.File] = c
	addRefusal(c, fault.Refusal)
}

func addRefusal(c *software.Component, refusal software.Refusal) {
	isSame := func(other software.Refusal) bool {
		return other.Code == refusal.Code && other.Message == refusal.Message
	}
	if !slices.ContainsFunc(c.Refusals, isSame) {
		c.Refusals = append(c.Refusals, refusal)
	}
}

// refuseWithoutComgr refuses all that is loaded by a HIP which lacks comgr. Such a HIP offers no device
// (CLR, rocdevice.cpp). Loose code may be loaded through ROCr alone.
func (j *linkJudge) refuseWithoutComgr() {
	for _, c := range j.ledger.stack.Components {
		hip := j.runtimes.withoutComgr[c.Runtime]
		if hip == nil || c.Loose() || len(c.Refusals) > 0 {
			continue
		}
		name := "lib" + comgrStem + ".so." + j.runtimes.comgrMajors(hip)[0]
		refusal := j.offPath.refusal(name, hip)
		refusal.Path = j.fs.Display(hip)
		refusal.Message += "; HIP finds no GPU without comgr"
		addRefusal(c, refusal)
	}
}
