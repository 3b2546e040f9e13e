package inventory

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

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
