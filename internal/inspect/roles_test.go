package inspect_test

import (
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
)

func TestRoles(t *testing.T) {
	dir := specimen.Tensile("lib/hipblaslt/library", "gfx90a").With(tree{
		"lib/libapp.so": specimen.Lib("", "gfx90a"),

		// These are optional.
		"lib/libhipblaslt.so.1":                          specimen.Lib(""),
		"lib/hipblaslt/library/hipblasltTransform.hsaco": specimen.Bundle("gfx908"),
		"lib/libaotriton_v2.so":                          specimen.Lib(""),
		"lib/aotriton.images/amd-gfx11xx/flash/a.aks2":   "AKS2",
		"lib/libMIOpenCK_gfx942.so":                      specimen.Lib("", "gfx942"),
		"aiter_meta/hsa/gfx950/gemm/a.co":                specimen.Object("gfx950"),

		// These are not judged.
		"lib/libhsa-runtime64.so.1":  specimen.Lib("", "gfx700"),
		".triton/cache/ab12/k.hsaco": specimen.Object("gfx1100"),
		"elsewhere/k.hsaco":          specimen.Object("gfx1100"),
		"elsewhere/__grp__k.json":    "{}",
		"lib/libstatic.a":            specimen.Read(t, specimen.Sample("libstatic.a")),
		"lib/libapp.debug":           specimen.Read(t, specimen.Sample("libplain22.debug")),
	}).Dir(t)
	aiter := component{Name: "aiter", Data: "gfx950", HIP: "6.4", Optional: true}
	aotriton := component{Name: "aotriton", Data: "gfx11xx", HIP: "6.4", Optional: true}
	app := component{Name: "app", Code: "gfx90a", HIP: "6.4"}
	hipblaslt := component{Name: "hipblaslt", Data: "gfx90a", HIP: "6.4", Optional: true}
	miopen := component{Name: "miopen-ck", Data: "gfx942", HIP: "6.4", Optional: true}

	opts := inspect.Options{IgnoreHostLibraries: true, Runtime: software.Stock(604)}
	expect(t, "by default", artifacts(t, opts, dir), holding(aiter, aotriton, app, hipblaslt, miopen))

	opts.Require = []string{" hipBLASLt", "triton-cache", "rccl"}
	opts.Optional = []string{"libapp.so"}
	app.Optional = true
	hipblaslt.Optional = false
	cached := component{Name: "triton-cache", Code: "gfx1100", HIP: "6.4"}
	want := holding(aiter, aotriton, app, hipblaslt, miopen, cached, cached).withProblems("missing-component")
	expect(t, "adjusted", artifacts(t, opts, dir), want)
}

func TestNativeCodeBehindMuchSPIRV(t *testing.T) {
	const spirvHeader = "\x03\x02\x23\x07\x00\x00\x01\x00\xff\xff\x00\x00"
	bundle := specimen.BundleOf(
		specimen.Entry{ID: "hip-spirv64-amd-amdhsa--amdgcnspirv", Payload: spirvHeader + noise(2400<<10)},
		specimen.Entry{ID: "hipv4-amdgcn-amd-amdhsa--gfx90a", Payload: specimen.Object("gfx90a")},
	)
	stack := fromFile(t, "k.co", specimen.Compress(bundle, 3, true))
	expect(t, "stack", stack, holding(component{Name: "k.co", Code: "gfx90a amdgcnspirv"}))
}

func TestWhatRequiredCodeNeedsIsRequiredInAnyOrder(t *testing.T) {
	optional := tree{
		"aiter/libk.so":   specimen.Lib("", "gfx90a"),
		"aiter/module.so": withRunPath("$ORIGIN", "libk.so"),
		"libz.so":         specimen.Lib("", "gfx942"),
	}
	for name, files := range map[string]tree{
		"by an earlier program": {"a": withRunPath("$ORIGIN/aiter", "libk.so")},
		"by a later program":    {"b": withRunPath("$ORIGIN/aiter", "libk.so")},
		"by a library that optional code loads first": {
			"aiter/module.so":    withRunPath("$ORIGIN:$ORIGIN/..", "libk.so libcore.so"),
			"libcore.so":         specimen.Lib("libmiddle.so libc.so.6"),
			"aiter/libmiddle.so": specimen.Lib("libk.so libcore.so"),
		},
	} {
		stack := artifacts(t, elsewhere, optional.With(files).Dir(t))
		expect(t, name, stack, holding(libk("gfx90a"), component{Name: "z", Code: "gfx942"}))
	}
	stack := artifacts(t, elsewhere, optional.With(tree{"aiter/other.so": specimen.Lib("libk.so")}).Dir(t))
	testenv.Equal(t, "by optional code alone", stack.Components[0].Optional, true)
}

func TestWaysToNameAComponent(t *testing.T) {
	dir := tree{"librocrand.so.1.1": specimen.Lib("", "gfx90a"), "libk.so": specimen.Lib("", "gfx90a")}.Dir(t)
	for _, pattern := range []string{"rocRAND", "roc*", "librocrand", "librocrand.so.1", "*.so.1.1"} {
		opts := elsewhere
		opts.Optional = []string{pattern}
		want := holding(libk("gfx90a"), component{Name: "rocrand", Code: "gfx90a", Optional: true})
		expect(t, pattern, artifacts(t, opts, dir), want)
	}
}

func TestWhatOnlyAnOptionalPackageNeedsIsOptionalToo(t *testing.T) {
	system := tree{
		"usr/lib/libc.so.6":                 specimen.Lib(""),
		"usr/lib/libsolver.so.1":            specimen.Lib("libmath.so.1", "gfx90a"),
		"usr/lib/libmath.so.1":              specimen.Lib("", "gfx90a"),
		"venv/site-packages/used/libk.so":   specimen.Lib("", "gfx942"),
		"venv/site-packages/not_used/_C.so": specimen.Lib("libsolver.so.1"),
	}
	for name, c := range map[string]struct {
		more         tree
		wantOptional []string
	}{
		"it alone needs them": {wantOptional: []string{"math", "solver"}},
		"one is preloaded": {
			more:         tree{"etc/ld.so.preload": "/usr/lib/libmath.so.1\n"},
			wantOptional: []string{"solver"},
		},
		"another package needs one": {
			more:         tree{"venv/site-packages/used/_C.so": specimen.Lib("libmath.so.1")},
			wantOptional: []string{"solver"},
		},
		"it loads another package's library, which needs them": {more: tree{
			"venv/site-packages/not_used/_C.so":  withRunPath("$ORIGIN/../used", "libcore.so"),
			"venv/site-packages/used/libcore.so": specimen.Lib("libsolver.so.1"),
		}},
	} {
		opts := inspect.Options{Root: system.With(c.more).Dir(t), Optional: []string{"not-used"}} // as pip writes it
		var optional []string
		for _, component := range artifacts(t, opts, "/venv").Components {
			if component.Optional {
				optional = append(optional, component.Name)
			}
		}
		testenv.Equal(t, name, optional, c.wantOptional)
	}
}

func TestWhatOnlyLooksAsIfItHadARole(t *testing.T) {
	library := specimen.Lib("", "gfx90a")
	for name, c := range map[string]struct {
		files tree
		want  component
	}{
		"a program that is named like a library": {
			files: tree{"hipblaslt": library},
			want:  component{Name: "hipblaslt", Code: "gfx90a"},
		},
		"a per-target kernel that was taken from Triton": {
			files: tree{"k/k_gfx90a.hsaco": specimen.Object("gfx90a"), "k/__grp__k_gfx90a.json": "{}"},
			want:  component{Name: "k", Data: "gfx90a"},
		},
		"Tensile data with no library": {
			files: specimen.Tensile("k/4.4/library", "gfx90a"),
			want:  component{Name: "k", Data: "gfx90a"},
		},
	} {
		stack := artifacts(t, elsewhere, c.files.With(tree{"libz.so": library}).Dir(t))
		expect(t, name, stack, holding(c.want, component{Name: "z", Code: "gfx90a"}))
	}
}

func TestANamedFolderSaysLittleOfItsFiles(t *testing.T) {
	object := specimen.Object("gfx90a")
	dir := tree{
		"gfx942/k.hsaco":        object,
		".triton/cache/k.hsaco": object,
		"triton/cache/k.hsaco":  object,
	}.Dir(t)
	for folder, want := range map[string]summary{
		"gfx942":        holding(component{Name: "k.hsaco", Code: "gfx90a"}),
		".triton/cache": holding(),
		"triton/cache":  holding(),
	} {
		expect(t, folder, artifacts(t, elsewhere, dir+"/"+folder), want)
	}
}

func TestADevelopmentCopyOfTheSDKSuppliesNothing(t *testing.T) {
	files := tree{
		"_rocm_sdk_devel/lib/librocrand.so.1": specimen.Lib("", "gfx90a"),
		"p/libk.so":                           specimen.Lib("librocrand.so.1", "gfx90a"),
	}
	expect(t, "stack", artifacts(t, elsewhere, files.Dir(t)), holding(libk("gfx90a")).withProblems("missing-library"))
}
