package inventory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/ldso"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/software"
)

// rocmInstallations is a system's library folders, grouped by who installed them.
type rocmInstallations struct {
	installations []*installation // the selected one first
	// reachableHIPs are the runtimes that a program can get without asking for one by its path.
	reachableHIPs []string

	// systemFolders are those that ld.so searches for every program.
	systemFolders []*node

	byOwner map[*node]*installation // nil stands for the distribution
}

// distribution is the name of the system's own library folders, when another installation is selected.
const distribution = "distribution"

func systemFolders(files *overlay.FS) []*node {
	ld := ldso.NewSystem(files)
	return overlay.Unique(slices.Concat(ld.ConfiguredFolders(), ld.DefaultFolders()))
}

// findROCm finds the installations, and selects the one whose HIP a program gets. libraryPath is the
// folders of LD_LIBRARY_PATH.
func findROCm(files *overlay.FS, libraryPath []*node) *rocmInstallations {
	r := &rocmInstallations{byOwner: map[*node]*installation{}, systemFolders: systemFolders(files)}
	linked := slices.Concat(files.Glob(files.Root, "/opt/rocm/lib"), files.Glob(files.Root, "/opt/rocm/core/lib"))

	var selected *installation
	for _, dir := range overlay.Unique(slices.Concat(linked, r.systemFolders)) {
		isLinked := slices.Contains(linked, dir)
		in := r.add(dir, isLinked)
		hips := files.Glob(dir, hipLibrary+"*")
		if len(hips) > 0 && (in != selected || len(r.reachableHIPs) == 0) {
			r.reachableHIPs = append(r.reachableHIPs, hips[len(hips)-1].Path())
		}
		if selected == nil && (len(hips) > 0 || (isLinked && len(files.Glob(dir, "lib*.so*")) > 0)) {
			selected = in
		}
	}
	var problems []software.Finding
	if chosen := r.chosenBy(files, libraryPath); chosen != nil {
		selected = chosen
	} else {
		problems = brokenLink(files, "/opt/rocm")
	}
	system := cmp.Or(selected, r.byOwner[nil], &installation{})
	r.addOverrides(files, system, libraryPath)
	system.files = findOpenCL(files, slices.Concat(libraryPath, r.systemFolders, linked))
	r.selectSystem(system, slices.Concat(problems, TakeProblems(files)))

	for _, pattern := range []string{"/opt/rocm*/lib", "/opt/rocm*/lib64", "/opt/rocm/core*/lib"} {
		for _, dir := range files.Glob(files.Root, pattern) {
			r.add(dir, false)
		}
	}
	r.installations = append(r.installations, brokenInstallations(files)...)
	r.installations = append(r.installations, unsearchable(files, "opt")...)
	return r
}

// chosenBy returns the installation of the first HIP on LD_LIBRARY_PATH, as "module load" sets it, or nil.
func (r *rocmInstallations) chosenBy(files *overlay.FS, libraryPath []*node) *installation {
	for _, dir := range libraryPath {
		if hips := files.Glob(dir, hipLibrary+"*"); len(hips) > 0 {
			r.reachableHIPs = []string{hips[len(hips)-1].Path()}
			return r.add(dir, true)
		}
	}
	return nil
}

// addOverrides gives the system the folders on LD_LIBRARY_PATH that hold ROCm's libraries. Spack has one
// for each library, and Fedora one for each family of GPUs.
func (r *rocmInstallations) addOverrides(files *overlay.FS, system *installation, libraryPath []*node) {
	isGPULibrary := func(entry *node) bool { return facts.IsGPULibrary(entry.Name) }
	for _, dir := range libraryPath {
		isOwn := slices.Contains(system.folders, dir)
		isOfAnother := r.holding(dir) != nil || installationOf(dir) != nil
		switch {
		case isOwn:
			system.overrides = append(system.overrides, dir)
		case !isOfAnother && slices.ContainsFunc(files.List(dir), isGPULibrary):
			system.overrides = append(system.overrides, dir)
			system.folders = append(system.folders, dir)
		}
	}
}

// holding returns the installation that has a library folder, or nil.
func (r *rocmInstallations) holding(dir *node) *installation {
	for _, in := range r.installations {
		if slices.Contains(in.folders, dir) {
			return in
		}
	}
	return nil
}

// brokenLink returns a problem if a path is a link to an installation that is gone.
func brokenLink(files *overlay.FS, path string) []software.Finding {
	link := files.Entry(files.Root, path)
	if _, err := files.Resolve(files.Root, path); link == nil || !overlay.IsAbsent(err) {
		return nil
	}
	return []software.Finding{Unreadable(path, errBrokenLink(link))}
}

// brokenInstallations returns one for each link such as /opt/rocm-6.4.0 that leads nowhere. In a
// container that has only some of the host's folders, it may lead to software that workloads do see.
func brokenInstallations(files *overlay.FS) []*installation {
	opt := files.Dir(files.Root, "/opt")
	if opt == nil {
		return nil
	}
	var broken []*installation
	for _, entry := range files.List(opt) {
		if !strings.HasPrefix(entry.Name, "rocm-") {
			continue
		}
		problems := brokenLink(files, "/opt/"+entry.Name)
		if len(problems) > 0 {
			broken = append(broken, &installation{name: entry.Name, problems: problems})
		}
	}
	return broken
}

// add puts a library folder into its installation. /opt/rocm may be a link to anywhere.
func (r *rocmInstallations) add(dir *node, isLinked bool) *installation {
	owner := installationOf(dir)
	if owner == nil && isLinked {
		owner = dir.Parent
	}
	if in := r.holding(dir); in != nil {
		return in
	}
	in := r.byOwner[owner]
	if in == nil {
		in = &installation{name: installationName(owner)}
		r.byOwner[owner] = in
		r.installations = append(r.installations, in)
	}
	in.folders = append(in.folders, dir)
	return in
}

// installationName calls /opt/rocm/core-7.2 "rocm-core-7.2".
func installationName(owner *node) string {
	if owner == nil {
		return distribution
	}
	name := strings.Trim(strings.TrimPrefix(owner.Path(), "/opt"), "/")
	return cmp.Or(strings.ReplaceAll(name, "/", "-"), "opt")
}

// selectSystem makes an installation the first. It takes the problems of the search,
// so that no other stands in for one that could not be read.
func (r *rocmInstallations) selectSystem(selected *installation, problems []software.Finding) {
	selected.name = software.System
	selected.problems = problems
	others := slices.DeleteFunc(r.installations, func(in *installation) bool { return in == selected })
	r.installations = slices.Insert(others, 0, selected)
}

func (r *rocmInstallations) isLeftover(name string) bool {
	return slices.ContainsFunc(r.installations[1:], func(in *installation) bool { return in.name == name })
}

func (r *rocmInstallations) noteSeveralRuntimes() []software.Finding {
	if len(r.reachableHIPs) < 2 {
		return nil
	}
	return []software.Finding{{
		Code: software.CodeRuntimeShadowed,
		Path: r.reachableHIPs[0],
		Message: "a program may load this HIP runtime or " + strings.Join(r.reachableHIPs[1:], " or ") +
			", by its search path: remove the one that is not wanted",
	}}
}
