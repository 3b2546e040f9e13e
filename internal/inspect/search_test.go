package inspect_test

import (
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
)

// found is the paths of the components of one stack.
type found struct {
	Name  string
	Paths []string
}

func foundIn(stacks []*software.Stack) []found {
	var all []found
	for _, stack := range stacks {
		all = append(all, found{stack.Name, componentPaths(stack)})
	}
	return all
}

func TestWhereASearchLooks(t *testing.T) {
	const (
		blas       = "/librocblas.so.4.4"
		inVenv     = "/venv/lib/python3.12/site-packages/libk.so"
		fedoraCopy = "/usr/lib64/rocm/gfx11/lib"
	)
	code := specimen.Lib("", "gfx90a")
	base := specimen.ROCm("usr/lib64", "6.4", "gfx90a")
	system := found{"system", []string{"/usr/lib64" + blas}}
	forGFX11 := specimen.Library{Soname: "librocblas.so.4", Bundles: []string{specimen.Bundle("gfx1100")}}
	fedora := tree{
		fedoraCopy + blas:               forGFX11.String(),
		fedoraCopy + "/librocblas.so.4": "-> librocblas.so.4.4",
	}
	for name, c := range map[string]struct {
		files tree
		env   variables
		want  []found
	}{
		"a virtual environment": {
			files: tree{"venv/pyvenv.cfg": "home = /usr/bin\n", inVenv: code},
			env:   variables{"VIRTUAL_ENV": "/venv", "CONDA_PREFIX": "/conda"},
			want:  []found{{"environment", []string{inVenv}}, system},
		},
		"conda, without its cache": {
			files: tree{"conda/lib/libk.so": code, "conda/pkgs/old/lib/libk.so": code},
			env:   variables{"CONDA_PREFIX": "/conda"},
			want:  []found{{"environment", []string{"/conda/lib/libk.so"}}, system},
		},
		"an environment without GPU software": {
			files: tree{"venv/pyvenv.cfg": "home = /usr/bin\n", inVenv: specimen.Lib("")},
			env:   variables{"VIRTUAL_ENV": "/venv"},
			want:  []found{system},
		},
		"a module outside /opt": {
			files: specimen.ROCm("sw/rocm/lib", "7.2", "gfx942"),
			env:   variables{"LD_LIBRARY_PATH": "/sw/mpi/lib:/sw/rocm/lib"},
			want:  []found{{"system", []string{"/sw/rocm/lib" + blas}}, {"distribution", system.Paths}},
		},
		"Fedora's copies": {files: fedora, want: []found{system}},
		"Fedora's copy that is selected": {
			files: fedora,
			env:   variables{"LD_LIBRARY_PATH": fedoraCopy},
			want:  []found{{"system", []string{fedoraCopy + blas}}},
		},
		"folders below, with names that fit a label": {
			files: tree{
				"usr/lib64/ggml/backends0/libk.so": code,
				"usr/lib/My App+/examples/demo":    code,
				"usr/lib/system/libk.so":           code,
				"usr/lib/plain/libplain.so":        specimen.Lib(""),
				"usr/lib/plain/libstray.so":        "-> gone",
			},
			want: []found{
				system,
				{"ggml", []string{"/usr/lib64/ggml/backends0/libk.so"}},
				{"lib-system", []string{"/usr/lib/system/libk.so"}},
				{"my-app", []string{"/usr/lib/My App+/examples/demo"}},
			},
		},
		"a registered OpenCL driver": {
			files: tree{
				"etc/OpenCL/vendors/amd.icd":  "/sw/libamdocl64.so\n",
				"etc/OpenCL/vendors/pocl.icd": "/sw/libpocl.so\n",
				"sw/libamdocl64.so":           specimen.Lib(""),
				"sw/libpocl.so":               code,
			},
			want: []found{{"system", []string{"/sw/libamdocl64.so", "/usr/lib64" + blas}}},
		},
	} {
		opts := inspect.Options{Root: base.With(c.files).Dir(t), Env: c.env}
		stacks := testenv.Must(new(inspect.Reader).InstalledForCaller(t.Context(), opts))
		testenv.Equal(t, name, foundIn(stacks), c.want)
	}
}

func TestAProgramBesideGPUCodeIsJudgedWithItsLibraries(t *testing.T) {
	stacks := installed(t, tree{
		"usr/lib/libc.so.6":           specimen.Lib(""),
		"usr/lib/libsolver.so.1":      specimen.Lib("", "gfx90a"),
		"usr/lib/suite/examples/demo": specimen.Lib("libc.so.6", "gfx90a"),
		"usr/lib/suite/examples/axpy": specimen.Lib("libsolver.so.1 libblas.so.3"),
		"usr/lib/suite/examples/tool": specimen.Lib("libblas.so.3"), // it is no GPU software
	})
	var refused []string
	for _, stack := range stacks {
		for _, c := range stack.Components {
			if len(c.Refusals) > 0 {
				refused = append(refused, stack.Name+": "+c.Path)
			}
		}
	}
	testenv.Equal(t, "refused", refused, []string{"suite: /usr/lib/suite/examples/axpy"})
}

func TestOnlyTheCallersOwnSystemHasTheirEnvironment(t *testing.T) {
	root := tree{"conda/lib/libk.so": specimen.Lib("", "gfx90a"), "usr/lib/libz.so.1": specimen.Lib("")}.Dir(t)

	forDaemon := inspect.Options{Root: root, Env: variables{"CONDA_PREFIX": "/conda"}}
	testenv.Equal(t, "a daemon", foundIn(testenv.Must(new(inspect.Reader).Installed(t.Context(), forDaemon))), nil)

	inRoot := inspect.Options{Root: root, Shell: []string{"CONDA_PREFIX=/conda"}}
	stacks := testenv.Must(new(inspect.Reader).InstalledForCaller(t.Context(), inRoot))
	testenv.Equal(t, "another root", stacks, []*software.Stack{{Name: "system", Searched: []string{"/usr/lib"}}})
}
