package inventory

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-agent/gpu-agent/isa"
)

const (
	hipLibrary   = "libamdhip64.so"
	rocrLibrary  = "libhsa-runtime64.so"
	comgrLibrary = "libamd_comgr.so"
	kpackLoader  = "librocm_kpack.so"
)

// detector holds the runtimes that were identified, and the package data that tells of them.
type detector struct {
	runtimes map[[3]*node]*Runtime
	assumed  map[Release]*Runtime
	nearby   map[*node]*Runtime
	packages map[*node][]*debianPackage
}

func isRuntimeName(name string) bool {
	return slices.Contains([]string{"amdhip64", "hsa-runtime64", "amd_comgr"}, componentName(name))
}

// all returns the libraries of the process that have the same name as a given file.
func (p *process) all(file string) []*loaded {
	return slices.DeleteFunc(slices.Clone(p.libraries), func(l *loaded) bool { return componentName(l.file.Name) != componentName(file) })
}

// runtimeOf returns the runtime that loads the code of a library in a process.
func (r *resolver) runtimeOf(p *process, lib *loaded) *Runtime {
	if r.opts.Runtime != nil {
		return r.opts.Runtime
	}
	hips := p.all(hipLibrary)
	if len(hips) > 1 {
		r.shadowed(p, hips[0], hips[1])
	}
	for _, name := range lib.dynamic().Needed {
		if componentName(name) != "amdhip64" {
			continue
		}
		if p.byName[name] == nil {
			return r.assume(name)
		}
		hips = []*loaded{p.byName[name]}
	}
	if len(hips) == 0 {
		return r.runtimeNear(lib.file)
	}
	return r.runtimeWith(p, hips[0])
}

func (r *resolver) shadowed(p *process, a, b *loaded) {
	r.stack.Notes = append(r.stack.Notes, Note{Code: CodeRuntimeShadowed, Path: r.display(p.libraries[0].file),
		Message: fmt.Sprintf("it loads parts of two ROCm installations, %s and %s: remove one, or fix the search path", r.display(a.file), r.display(b.file))})
}

// runtimeNear returns the runtime for code that does not say which one it needs.
func (r *resolver) runtimeNear(n *node) *Runtime {
	if r.opts.Runtime != nil {
		return r.opts.Runtime
	}
	if rt := r.nearby[n.Parent]; rt != nil {
		return rt
	}
	rt := r.assume("")
	if hip := r.hipNear(n); hip != nil {
		p := r.link(hip)
		rt = r.runtimeWith(p, p.libraries[0])
	}
	if r.nearby == nil {
		r.nearby = map[*node]*Runtime{}
	}
	r.nearby[n.Parent] = rt
	return rt
}

func (r *resolver) hipNear(n *node) *node {
	in := func(dirs ...*node) *node {
		for _, dir := range dirs {
			if dir == nil {
				continue
			}
			for _, name := range []string{hipLibrary, hipLibrary + ".*"} {
				for _, hip := range slices.Backward(r.glob(dir, name)) {
					if hip.Type == 0 && isLibraryName(hip.Name) {
						r.read(hip)
						return hip
					}
				}
			}
		}
		return nil
	}
	hip := cmp.Or(in(n.Parent), in(r.sdkLibraryDirs(n.Parent)...), r.ownLibrary(wanted{name: hipLibrary + "*"}, n))
	if owner := installationOf(n.Parent); hip == nil && owner != nil {
		hip = in(r.dir(owner, "lib"))
	}
	if hip == nil {
		hip = in(r.searchPath(r.root, r.stack.Env["LD_LIBRARY_PATH"], true)...)
	}
	if hip == nil && r.system {
		hip = in(slices.Concat([]*node{r.dir(r.root, "/opt/rocm/lib")}, r.configuredDirs(), r.defaultDirs())...)
	}
	return hip
}

// hipSpans gives the releases that have each major number in HIP's soname.
var hipSpans = map[string]Span{"5": {Oldest, 507}, "6": {600, 604}, "7": {700, Latest}}

// assume returns the newest stock runtime that could be the library with this name.
func (r *resolver) assume(soname string) *Runtime {
	release, evidence := Latest, "no runtime was found, so the newest stock rules apply"
	if span, ok := hipSpans[strings.TrimPrefix(soname, hipLibrary+".")]; ok {
		release, evidence = span.To, soname+" was not found, so the rules of the newest stock release with that name apply"
	}
	if r.assumed == nil {
		r.assumed = map[Release]*Runtime{}
	}
	if r.assumed[release] == nil {
		r.assumed[release] = Stock(release)
		r.assumed[release].Assumed, r.assumed[release].Evidence = true, []string{evidence}
	}
	return r.assumed[release]
}

// runtimeWith identifies a HIP library and the layers below it.
func (r *resolver) runtimeWith(p *process, hip *loaded) *Runtime {
	files := [3]*node{hip.file, r.layer(p, hip, rocrLibrary), r.layer(p, hip, comgrLibrary)}
	if rocr := files[1]; rocr != nil && rocr.Parent != hip.file.Parent && installationOf(rocr.Parent) != installationOf(hip.file.Parent) {
		r.shadowed(p, hip, &loaded{opened: direct(rocr)})
	}
	if r.runtimes[files] == nil {
		if r.runtimes == nil {
			r.runtimes = map[[3]*node]*Runtime{}
		}
		r.runtimes[files] = r.identify(files[0], files[1], files[2])
	}
	return r.runtimes[files]
}

// layer finds ROCr or comgr. Some releases of HIP open comgr later, by its name.
func (r *resolver) layer(p *process, hip *loaded, library string) *node {
	if all := p.all(library); len(all) > 0 {
		return all[0].file
	}
	majors := []string{".1"}
	if library == comgrLibrary {
		if majors = []string{".3", ".2"}; r.hipSpan(hip.file, new(Runtime)).To < 604 {
			slices.Reverse(majors)
		}
	}
	for _, major := range majors {
		if n := r.findLibrary(library+major, hip).file; n != nil {
			return n
		}
	}
	if beside := r.glob(hip.file.Parent, library+"*"); len(beside) > 0 && beside[0].Type == 0 {
		return beside[0]
	}
	return nil
}

func (r *resolver) identify(hip, rocr, comgr *node) *Runtime {
	rt := &Runtime{Path: r.display(hip)}
	r.record(hip)
	rt.HIP = r.hipSpan(hip, rt)
	rt.ROCr = r.layerSpan(rocr, hip, rt, "ROCr", rocrSpan)
	rt.Comgr = r.layerSpan(comgr, hip, rt, "comgr", comgrSpan)
	r.applyDebian(rt, hip, rocr, comgr)
	r.applyGentoo(rt, hip, rocr, comgr)
	if loaders := r.glob(hip.Parent, kpackLoader+"*"); len(loaders) > 0 {
		rt.Kpack = isa.On
		// Only the loader that goes on to the next archive has this message.
		if text, err := r.text(loaders[0].Parent, loaders[0].Name); err == nil {
			rt.KpackFallThrough = isa.FeatureOf(strings.Contains(text, "trying next candidate"))
			rt.note("kpack fall-through %s: %s", rt.KpackFallThrough, r.display(loaders[0]))
		}
	}
	return rt
}

func (rt *Runtime) note(format string, args ...any) {
	rt.Evidence = append(rt.Evidence, fmt.Sprintf(format, args...))
}

// versionFiles are where HIP's version is found when its file name lacks it, relative to its folder.
var versionFiles = []struct{ name, pattern string }{
	{"../version.py", `(?m)^hip\b[^=\n]*=\s*['"](\d+)\.(\d+)`},
	{"../share/hip/version", `(?s)HIP_VERSION_MAJOR=(\d+).*HIP_VERSION_MINOR=(\d+)`},
	{"../.info/version", `(\d+)\.(\d+)`},
}

func (r *resolver) hipSpan(hip *node, rt *Runtime) Span {
	found := func(version, where string) (Span, bool) {
		release, ok := ParseRelease(version)
		if ok {
			rt.note("HIP %s: %s", release, where)
		}
		return Exactly(release), ok
	}
	_, version, _ := strings.Cut(hip.Name, ".so.")
	if span, ok := found(version, r.display(hip)); ok {
		return span
	}
	for _, source := range versionFiles {
		text, _ := r.text(hip.Parent, source.name)
		if m := regexp.MustCompile(source.pattern).FindStringSubmatch(text); m != nil {
			if span, ok := found(m[1]+"."+m[2], r.display(r.file(hip.Parent, source.name))); ok {
				return span
			}
		}
	}
	wheel := regexp.MustCompile(`(?:^rocm_sdk_core-|^torch-.*\+rocm)(\d+\.\d+)`)
	for _, info := range r.glob(hip.Parent, "../../*.dist-info") {
		if m := wheel.FindStringSubmatch(info.Name); m != nil {
			if span, ok := found(m[1], r.display(info)); ok {
				return span
			}
		}
	}
	_, major, _ := strings.Cut(cmp.Or((&loaded{opened: direct(hip)}).dynamic().Soname, hip.Name), ".so.")
	span := cmp.Or(hipSpans[major], Span{Oldest, Latest})
	rt.note("HIP %s: nothing gives the version of %s", span, r.display(hip))
	return span
}

// layerSpan dates ROCr or comgr. Their own numbers span several releases, of which HIP's is the
// likely one when the two lie together.
func (r *resolver) layerSpan(n, hip *node, rt *Runtime, layer string, spanOf func(major, minor int) Span) Span {
	if n == nil {
		rt.note("%s was not found, and is taken to match HIP", layer)
		return rt.HIP
	}
	if pkg := r.debianOwner(n); pkg != nil {
		if release, ok := ParseRelease(pkg.version.Version); ok {
			rt.note("%s %s: package %s %s", layer, release, pkg.name, pkg.version)
			return Exactly(release)
		}
	}
	_, version, _ := strings.Cut(n.Name, ".so.")
	numbers := append(strings.Split(version, "."), "")
	major, _ := strconv.Atoi(numbers[0])
	minor, err := strconv.Atoi(numbers[1])
	span := Span{Oldest, Latest}
	if err == nil {
		span = spanOf(major, minor)
	}
	if n.Parent == hip.Parent && span.From <= rt.HIP.To && rt.HIP.From <= span.To {
		span = Span{max(span.From, rt.HIP.From), min(span.To, rt.HIP.To)}
	}
	rt.note("%s %s: %s", layer, span, r.display(n))
	return span
}

func rocrSpan(_, minor int) Span {
	for _, row := range []struct {
		minor int
		span  Span
	}{
		{4, Span{100, 405}}, {6, Span{502, 502}}, {7, Span{503, 504}}, {8, Span{505, 505}}, {10, Span{506, 506}},
		{11, Span{507, 507}}, {12, Span{600, 600}}, {13, Span{601, 601}}, {14, Span{602, 603}}, {17, Span{604, 604}},
	} {
		if minor <= row.minor {
			return row.span
		}
	}
	return Span{700, Latest}
}

func comgrSpan(major, minor int) Span {
	switch {
	case major >= 3:
		return Span{604, Latest}
	case minor >= 8:
		return Span{602, 603}
	}
	return Span{Oldest, 601}
}
