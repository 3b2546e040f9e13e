package inspect_test

import (
	"debug/elf"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
)

type (
	library = specimen.Library
	symbols = specimen.Symbols
)

const (
	hip6         = "libamdhip64.so.6"
	sitePackages = "app/site-packages/"
)

// glibc returns a C library with some symbol versions, which makes a system whole.
func glibc(versions string) tree {
	return tree{multiarch + "/libc.so.6": library{Symbols: symbols{Versions: versions}}.String()}
}

// wholeSystem has a C library and a runtime of ROCm 6.4.
func wholeSystem() tree {
	return glibc("GLIBC_2.36").With(specimen.ROCm(multiarch, "6.4"))
}

// withKernels returns a library that holds GPU code and links HIP.
func withKernels(l library) string {
	l.Needed += " " + hip6
	l.Bundles = []string{specimen.Bundle("gfx90a")}
	return l.String()
}

// linkResult is what the links of a stack come to.
type linkResult struct {
	Refused  map[string][]string // the codes of each component's refusals
	Problems []string
}

func linksOf(stack *software.Stack) linkResult {
	result := linkResult{Problems: summarize(stack).Problems}
	for _, c := range stack.Components {
		for _, refusal := range c.Refusals {
			if result.Refused == nil {
				result.Refused = map[string][]string{}
			}
			result.Refused[c.Name] = append(result.Refused[c.Name], refusal.Code)
		}
	}
	return result
}

func refused(code string, components ...string) linkResult {
	result := linkResult{Refused: map[string][]string{}}
	for _, name := range components {
		result.Refused[name] = []string{code}
	}
	return result
}

var starts linkResult

type linkCase struct {
	files tree
	want  linkResult
}

// expectLinks checks the folder app of a whole system, both on the disk and in an archive.
func expectLinks(t *testing.T, cases map[string]linkCase) {
	t.Helper()
	for name, c := range cases {
		system := wholeSystem().With(c.files)
		testenv.Equal(t, name, linksOf(inRoot(t, system, "app")), c.want)

		packed := system.With(tree{"etc/os-release": "ID=debian\n"}).Tar()
		testenv.Equal(t, name+", packed", linksOf(fromFile(t, "root.tar", packed)), c.want)
	}
}

func TestAWholeSystemMustHaveEveryLibrary(t *testing.T) {
	const missing = software.CodeMissingLibrary
	plain := tree{"app/libk.so": withKernels(library{})}
	program := library{Needed: "libk.so libj.so", RunPath: "$ORIGIN", Flags: elf.DF_1_PIE}.String()
	offPath := plain.With(tree{"app/bin/solver": library{Needed: "libk.so", Flags: elf.DF_1_PIE}.String()})
	expectLinks(t, map[string]linkCase{
		"nothing is missing": {plain, starts},
		"any name":           {tree{"app/libk.so": withKernels(library{Needed: "libj.so"})}, refused(missing, "k")},
		"the C++ library": {
			tree{"app/libk.so": withKernels(library{Needed: "libstdc++.so.6"})}, refused(missing, "k"),
		},
		"a need of the runtime": {
			plain.With(tree{multiarch + "/libhsa-runtime64.so.1.15.0": specimen.Lib("libdrm.so.2")}),
			refused(missing, "k"),
		},
		"comgr": {
			tree{
				"app/libk.so":                        withKernels(library{}),
				multiarch + "/libamd_comgr.so.3":     "",
				multiarch + "/libamd_comgr.so.3.0.0": "",
			},
			refused(missing, "k"),
		},
		"a program without code":       {plain.With(tree{"app/solver": program}), refused(missing, "solver")},
		"software that uses no GPU":    {plain.With(tree{"app/libplot.so": specimen.Lib("libj.so")}), starts},
		"a preload that is gone":       {plain.With(tree{"etc/ld.so.preload": "/gone.so\n"}), starts},
		"a library that is off a path": {offPath, refused(missing, "solver")},
		"a script that sets the path":  {offPath.With(tree{"app/start": "#!/bin/sh\n"}), starts},
		"the default folders are forbidden": {
			tree{"app/libk.so": withKernels(library{Flags: elf.DF_1_NODEFLIB})}, refused(missing, "k"),
		},
		"another installation's library": {
			tree{
				"app/libk.so":                  withKernels(library{Needed: "libhipblas.so.2"}),
				"opt/rocm/lib/libhipblas.so.2": specimen.Lib(""),
			},
			refused(missing, "k"),
		},
		"an absent framework": {
			tree{sitePackages + "k/k.so": withKernels(library{Needed: "libc10.so"})}, refused(missing, "k"),
		},
		"the interpreter's library": {
			tree{sitePackages + "k/k.abi3.so": withKernels(library{Needed: "libpython3.12.so.1.0"})}, starts,
		},
	})
}

func TestSymbolsThatLDSOMisses(t *testing.T) {
	const undefined = software.CodeUndefinedSymbol
	libk := func(l library) tree { return tree{"app/libk.so": withKernels(l)} }
	reads := library{Symbols: symbols{Reads: "table"}}
	calls := library{Symbols: symbols{Calls: "solve"}}
	callsNow := library{Symbols: calls.Symbols, Flags: elf.DF_1_NOW}
	core := library{Symbols: symbols{Defines: "table solve"}}.String()
	module := tree{sitePackages + "k/k.cpython-312.so": withKernels(calls)}
	needs := func(version string) tree {
		return libk(library{Needed: "libc.so.6", Symbols: symbols{NeedsVersion: "libc.so.6 " + version}})
	}
	expectLinks(t, map[string]linkCase{
		"a variable":                    {libk(reads), refused(undefined, "k")},
		"a function bound at its call":  {libk(calls), starts},
		"a function bound at the start": {libk(callsNow), refused(undefined, "k")},
		"a function of a Python module": {module, refused(undefined, "k")},
		"from its package":              {module.With(tree{sitePackages + "k/libcore.so": core}), starts},
		"from another package": {
			module.With(tree{sitePackages + "other/libcore.so": core}), refused(undefined, "k"),
		},
		"from the interpreter": {libk(library{Symbols: symbols{Reads: "_Py_NoneStruct"}}), starts},
		"from what opens it":   {libk(reads).With(tree{"app/host": core}), starts},
		"a program gets no help": {
			tree{"app/k": withKernels(library{Symbols: reads.Symbols, Flags: elf.DF_1_PIE}), "app/libcore.so": core},
			refused(undefined, "k"),
		},
		"a version that is there":    {needs("GLIBC_2.36"), starts},
		"a version that is not":      {needs("GLIBC_2.38"), refused(software.CodeMissingSymbolVersion, "k")},
		"a library with no versions": {needs("GLIBC_2.38").With(glibc("")), starts},
	})
}

func TestLibrariesThatCannotBeMapped(t *testing.T) {
	asking := withKernels(library{ExecutableStack: true})
	newer := glibc("GLIBC_2.36 GLIBC_2.41")
	plugin := newer.With(tree{"app/libk.so": asking})
	withProgram := func(program library) tree {
		program.Flags = elf.DF_1_PIE
		return plugin.With(tree{"app/program": program.String()})
	}
	expectLinks(t, map[string]linkCase{
		"a misaligned segment": {
			tree{"app/libk.so": withKernels(library{Misaligned: true})}, refused(software.CodeMisalignedSegment, "k"),
		},
		"an executable stack":    {plugin, refused(software.CodeExecutableStack, "k")},
		"before glibc 2.41":      {tree{"app/libk.so": asking}, starts},
		"a library for linking":  {newer.With(tree{"app/libk.so.1": asking}), starts},
		"linked by a program":    {withProgram(library{Needed: "libk.so", RPath: "/app"}), starts},
		"a program that has one": {withProgram(library{ExecutableStack: true}), starts},
	})
}

func TestTheCureSaysWhereALibraryIs(t *testing.T) {
	system := wholeSystem().With(tree{"app/libk.so": withKernels(library{Needed: "libhipblas.so.2"})})
	refusalWith := func(soname string) software.Refusal {
		root := system.With(tree{"opt/rocm/lib/" + soname: library{Soname: soname}.String()}).Dir(t)
		opts := inspect.Options{Root: root, Env: variables{"LD_LIBRARY_PATH": "/mine"}}
		return artifacts(t, opts, "/app").Components[0].Refusals[0]
	}
	path := "/opt/rocm/lib:/mine"
	testenv.Equal(t, "variables", refusalWith("libhipblas.so.2").Env, map[string]*string{"LD_LIBRARY_PATH": &path})

	other := refusalWith("libhipblas.so.3")
	if other.Env != nil || !strings.Contains(other.Message, "the system has libhipblas.so.3") {
		t.Errorf("with another version: %+v", other)
	}
}

func TestWithoutASystemEachMissingGPULibraryIsOneProblem(t *testing.T) {
	module := withKernels(library{Needed: "librocblas.so.4 libj.so"})
	wheel := tree{sitePackages + "cupy/a.so": module, sitePackages + "cupy/b.so": module}
	stack := artifacts(t, elsewhere, wheel.Dir(t))
	expectProblem(t, stack, "ROCm's librocblas.so.4 was not found, and cupy needs it")
	testenv.Equal(t, "notes", summarize(stack).Notes, []string{software.CodeLibraryNotFound})
}

func TestAFaultOfAnExtraCostsOnlyThatExtra(t *testing.T) {
	extra := tree{"app/libhiptensor.so": withKernels(library{Needed: "librocblas.so.4"})}
	both := extra.With(tree{"app/libk.so": withKernels(library{})})

	stack := inRoot(t, wholeSystem().With(both), "app")
	testenv.Equal(t, "on a system", linksOf(stack), refused(software.CodeMissingLibrary, "hiptensor"))
	testenv.Equal(t, "optional", stack.Components[0].Optional, true)

	testenv.Equal(t, "elsewhere", linksOf(artifacts(t, elsewhere, both.Dir(t))), starts)
	expectProblem(t, artifacts(t, elsewhere, extra.Dir(t)), "librocblas.so.4")
}

func TestTheNamedRuntimeMustHaveWhatIsNeeded(t *testing.T) {
	dir := tree{"libk.so": withKernels(library{Symbols: symbols{NeedsVersion: hip6 + " hip_6.2"}})}.Dir(t)
	for release, want := range map[software.Release]linkResult{
		601: refused(software.CodeMissingSymbolVersion, "k"),
		602: starts,
		702: refused(software.CodeMissingLibrary, "k"),
	} {
		opts := elsewhere
		opts.Runtime = software.Stock(release)
		testenv.Equal(t, release.String(), linksOf(artifacts(t, opts, dir)), want)
	}
}

func TestNoVerdictRestsOnWhatTheNamedRuntimeCannotSupply(t *testing.T) {
	opts := elsewhere
	opts.Runtime = software.Stock(702)
	unknown := linkResult{Problems: []string{software.CodeMissingLibrary}}
	for needed, want := range map[string]linkResult{
		"libamdhip64.so":            starts,
		"libhsa-runtime64.so.1":     starts,
		"libamd_comgr.so.3":         starts,
		"libamd_comgr.so.2":         refused(software.CodeMissingLibrary, "k"),
		hip6:                        refused(software.CodeMissingLibrary, "k"),
		"libamdhip64.so.8":          unknown,
		"libamdhip64-1a2b3c4d.so.7": unknown,
	} {
		files := tree{"libk.so": specimen.Lib(needed, "gfx90a"), hip6: specimen.Lib("")}
		testenv.Equal(t, needed, linksOf(artifacts(t, opts, files.Dir(t))), want)
	}
}

func TestNothingIsMissedOfSoftwareAlone(t *testing.T) {
	root := glibc("").With(tree{"app/libk.so": withKernels(library{Symbols: symbols{Reads: "table"}})}).Dir(t)
	testenv.Equal(t, "links", linksOf(artifacts(t, inspect.Options{Root: root, Alone: true}, "app")), starts)
}

func TestAnExtensionGetsTheRuntimeOfTorch(t *testing.T) {
	const torch = sitePackages + "torch/lib/"
	system := join(wholeSystem(), specimen.ROCm(torch, "6.3"), tree{
		torch + "libtorch_hip.so":   withKernels(library{RPath: "$ORIGIN"}),
		sitePackages + "ext/a.so":   withKernels(library{Needed: "libtorch_hip.so"}),
		sitePackages + "ext/b.so":   withKernels(library{}),
		sitePackages + "alone/c.so": withKernels(library{}),
	})
	releases := map[string]string{}
	for _, c := range inRoot(t, system, "app").Components {
		releases[c.Name] = c.Runtime.HIP.String()
	}
	testenv.Equal(t, "releases", releases, map[string]string{"torch_hip": "6.3", "a": "6.3", "b": "6.3", "c": "6.4"})
}

func TestTheRestOfTheSearch(t *testing.T) {
	built := specimen.Lib("", "gfx1100")
	musl := tree{"lib/ld-musl-x86_64.so.1": specimen.Lib(""), "usr/local/lib/libk.so": built}
	for name, c := range map[string]struct {
		rpath string
		more  tree
		want  []string
	}{
		"a build for the CPU":     {"/rpath", tree{"rpath/glibc-hwcaps/x86-64-v2/libk.so": built}, []string{"gfx1100"}},
		"a build for a rarer CPU": {"/rpath", tree{"rpath/glibc-hwcaps/x86-64-v4/libk.so": built}, []string{"gfx900"}},
		"such a build in the cache": {"", tree{
			"etc/ld.so.cache":                  ldCache("libk.so", "/a/glibc-hwcaps/x86-64-v4/libk.so"),
			"a/glibc-hwcaps/x86-64-v4/libk.so": built,
		}, []string{"gfx942"}},
		"$PLATFORM":         {"/opt/$PLATFORM", tree{"opt/x86_64/libk.so": built}, []string{"gfx1100"}},
		"a system preload":  {"", tree{"etc/ld.so.preload": "# ours\n/env/libk.so\n"}, []string{"gfx906", "gfx942"}},
		"musl's folders":    {"", musl, []string{"gfx1100"}},
		"musl's other path": {"", musl.With(tree{"etc/ld-musl-x86_64.path": "/none\n/env\n"}), []string{"gfx906"}},
	} {
		program := tree{"bin/app": library{Needed: "libk.so", RPath: c.rpath}.String()}
		var got []string
		for _, found := range summarize(inRoot(t, join(copiesOfLibk(), c.more, program), "/bin/app")).Components {
			got = append(got, found.Code)
		}
		slices.Sort(got)
		testenv.Equal(t, name, got, c.want)
	}
}

func TestAPackageSuppliesItsPluginHoweverThatIsFound(t *testing.T) {
	const dir = "usr/lib/python3/dist-packages/onnx/"
	plugin := library{Needed: "libutilities.so", Symbols: symbols{Reads: "host"}}
	system := wholeSystem().With(tree{
		dir + "providers/libk.so":    withKernels(plugin),
		dir + "core/libshared.so":    library{Symbols: symbols{Defines: "host"}}.String(),
		dir + "core/libutilities.so": specimen.Lib(""),
	})
	testenv.Equal(t, "named", linksOf(inRoot(t, system, dir+"providers/libk.so")), starts)

	found := installed(t, system)
	expect(t, "installed", found[len(found)-1], holding(component{Name: "k", Code: "gfx90a", HIP: "6.4"}))
	testenv.Equal(t, "installed", linksOf(found[len(found)-1]), starts)
}

func TestSymbolsThatCannotBeReadRefuseNothing(t *testing.T) {
	core := library{Symbols: symbols{Defines: "table"}}.String()
	const symbolCount = "\x00\x00\x00\x00\x02\x00\x00\x00" // the hash table of one symbol
	at := strings.Index(core[sizeOfHeaders:], symbolCount) + sizeOfHeaders
	system := wholeSystem().With(tree{
		"app/libk.so":    withKernels(library{Symbols: symbols{Reads: "table"}}),
		"app/libcore.so": core[:at] + strings.Repeat("\xff", len(symbolCount)) + core[at+len(symbolCount):],
	})
	testenv.Equal(t, "links", linksOf(inRoot(t, system, "app")), linkResult{Problems: []string{"unreadable"}})
}

// sizeOfHeaders is where the tables of a specimen start.
const sizeOfHeaders = 64 + 3*56

func TestADistributionsPluginNeedsNoProgram(t *testing.T) {
	reads := library{Needed: hip6, Symbols: symbols{Reads: "table"}}
	const plugin = multiarch + "/ucx/libperf.so"
	for name, c := range map[string]struct {
		content, artifact string
		want              linkResult
	}{
		"found in the system": {reads.String(), "/", starts},
		"named":               {reads.String(), plugin, refused(software.CodeUndefinedSymbol, "perf")},
		"with kernels":        {withKernels(reads), "/", refused(software.CodeUndefinedSymbol, "perf")},
	} {
		system := wholeSystem().With(tree{plugin: c.content})
		testenv.Equal(t, name, linksOf(inRoot(t, system, c.artifact)), c.want)
	}
}
