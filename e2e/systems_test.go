package e2e

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const systemLibraries = "/usr/lib/x86_64-linux-gnu"

// systemResult is the part of check's JSON that says how each file fares.
type systemResult struct {
	Verdict string
	Hosts   []struct {
		GPUs []struct {
			Components []systemComponent
		}
	}
}

type systemComponent struct {
	Name, Path, Verdict string
	Optional            bool
	Bundles             int
	BundlesMatched      int `json:"bundles_matched"`
}

// The real runtime loads a library's own bundles, and tells nothing of its Tensile data.
func (c systemComponent) ownCodeLoads() bool { return c.Bundles == c.BundlesMatched }

// TestWholeSystemsAgreeWithTheirRuntime compares each library of two real systems with the system's own
// ld.so and with the real HIP, on a Radeon, an APU and an MI300X.
func TestWholeSystemsAgreeWithTheirRuntime(t *testing.T) {
	for set, runtime := range map[string]string{"apps": "6.4", "rocm72": "7.2"} {
		root := testenv.Corpus(t, set)
		testenv.Oracle(t, "setup", runtime)
		for _, gpu := range []string{"gfx1100", "gfx1151", "gfx942:sramecc+"} {
			t.Run(set+"/"+gpu, func(t *testing.T) {
				t.Parallel()
				result := runJSON[systemResult](t, "check", "--gpu", gpu, "--root", root, "/")
				compared := 0
				for _, c := range result.Hosts[0].GPUs[0].Components {
					linkTest, _ := try(t, "chroot", root, "/lib64/ld-linux-x86-64.so.2", "--list", c.Path)
					if c.Bundles > 0 && strings.Contains(linkTest, "error while loading") {
						testenv.Equal(t, c.Path+": "+linkTest, c.Verdict, "fails")
						continue
					}
					if c.Bundles == 0 || !strings.Contains(path.Base(c.Path), ".so") {
						continue // the oracle can open only libraries
					}
					out := testenv.Oracle(t, "ask", "--runtime", runtime, "--gpu", gpu,
						"--env", "LD_LIBRARY_PATH="+root+systemLibraries, root+c.Path)
					answer := testenv.Table(t, specimen.Write(t, t.TempDir()+"/answer", out))[0]
					if answer["error"] == "registers no HIP kernel" {
						continue
					}
					compared++
					testenv.Equal(t, c.Path+": "+out, c.ownCodeLoads(), acceptsCode(c, answer))
					if answer["verdict"] == "loads" && c.Verdict != "loads" && !hasTensileData(c) {
						t.Errorf("%s loads, and we say %s", c.Path, c.Verdict)
					}
				}
				if compared < 3 {
					t.Errorf("only %d libraries were compared", compared)
				}
			})
		}
	}
}

// acceptsCode reports whether the runtime took a library's code. The oracle goes on to ask for every kernel,
// and RCCL and hipSPARSELt each register one that they have for some of their GPUs only.
func acceptsCode(c systemComponent, answer map[string]string) bool {
	lacksOneKernel := strings.Contains(answer["error"], "Cannot find Symbol") && answer["picked"] != "-"
	return answer["verdict"] == "loads" || (lacksOneKernel && (c.Name == "rccl" || c.Name == "hipsparselt"))
}

func hasTensileData(c systemComponent) bool {
	return slices.Contains([]string{"rocblas", "hipblaslt", "hipsparselt"}, c.Name)
}

func TestWholeSystemsFitOneScreen(t *testing.T) {
	for _, c := range []struct{ set, gpu, verdict string }{
		{"rocm72", "gfx1100", "loads"},
		{"rocm72", "gfx1151", "loads"}, // RCCL has no code for it, and one GPU does not need RCCL
		{"rocm72", "mi300x", "loads"},
		{"apps", "gfx1100", "loads"},
		{"apps", "gfx1151", "fails"}, // this rocBLAS has no code for it
		{"apps", "mi300x", "fails"},
	} {
		root := testenv.Corpus(t, c.set)
		out, _ := try(t, testenv.Program(t), "check", "--gpu", c.gpu, "--root", root)
		if !strings.HasPrefix(out, c.verdict+":") || strings.Count(out, "\n") > 30 {
			t.Errorf("%s on %s: want %s in at most 30 lines:\n%s", c.set, c.gpu, c.verdict, out)
		}
	}
}
