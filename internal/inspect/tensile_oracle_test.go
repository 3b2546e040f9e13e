package inspect_test

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
)

const initializeRocBLAS = `void rocblas_initialize(void);
__attribute__((constructor)) static void start(void) { rocblas_initialize(); }
`

// buildTracer builds a stand-in for the tracing library that rocBLAS links, and that the corpus lacks.
func buildTracer(t *testing.T) string {
	library := t.TempDir() + "/libroctx64.so.4"
	source := specimen.Write(t, library+".c", "int roctxRangePushA() { return 0; } int roctxRangePop() { return 0; }")
	versions := specimen.Write(t, library+".map", "ROCTX_4.1 { roctx*; };")
	testenv.Run(t, "gcc", "-shared", "-fPIC", "-Wl,--version-script="+versions, "-o", library, source)
	return library
}

// TestTensileLayoutsAgreeWithRealRocBLAS lays out the data of rocBLAS 6.4.4 in several ways, and has the
// library itself start on each.
func TestTensileLayoutsAgreeWithRealRocBLAS(t *testing.T) {
	const (
		index     = "/TensileLibrary_lazy_gfx1101.dat"
		versioned = "lib/rocblas/4.4.1/library"
		plain     = "lib/rocblas/library"
		variable  = "ROCBLAS_TENSILE_LIBPATH"
	)
	system := testenv.Corpus(t, "sid") + "/" + multiarch
	testenv.Oracle(t, "setup", "6.4")
	probe := t.TempDir() + "/libprobe.so"
	source := specimen.Write(t, probe+".c", initializeRocBLAS)
	testenv.Run(t, "gcc", "-shared", "-fPIC", "-o", probe, source, system+"/librocblas.so.4")

	libraries := tree{
		"lib/librocblas.so.4": "-> " + system + "/librocblas.so.4",
		"lib/libroctx64.so.4": "-> " + buildTracer(t),
	}
	realData := system + "/rocblas/4.4.1/library"
	data := func(dir string) tree {
		links := tree{}
		for _, file := range testenv.Must(filepath.Glob(realData + "/*")) {
			if strings.Contains(file, "gfx1101") || strings.HasSuffix(file, "fallback.dat") {
				links[dir+"/"+filepath.Base(file)] = "-> " + file
			}
		}
		return links
	}
	cut := func(dir string) tree {
		return data(dir).With(tree{dir + index: specimen.Read(t, realData+index)[:1000]})
	}
	for name, c := range map[string]struct {
		files tree
		env   variables
	}{
		"its own version":            {files: data(versioned)},
		"another version":            {files: data("lib/rocblas/4.3.0/library")},
		"no version":                 {files: data(plain)},
		"beside the library":         {files: data("lib/library")},
		"a folder for the GPU":       {files: data(versioned + "/gfx1101")},
		"a cut index":                {files: cut(versioned)},
		"an index of text":           {files: data(versioned).With(tree{versioned + index: "data\n"})},
		"its version before none":    {files: join(data(versioned), cut(plain))},
		"beside before its version":  {files: join(data(versioned), cut("lib/library"))},
		"above before its version":   {files: join(data(versioned), cut("rocblas/library"))},
		"an empty variable":          {files: data(versioned), env: variables{variable: ""}},
		"a stale variable":           {files: data(versioned), env: variables{variable: "/gone"}},
		"a variable that leads well": {env: variables{variable: realData}},
	} {
		dir := c.files.With(libraries).Dir(t)
		env := variables{"LD_LIBRARY_PATH": dir + "/lib"}
		maps.Copy(env, c.env)
		args := []string{"ask", "--runtime", "6.4", "--gpu", "gfx1101"}
		for name, value := range env {
			args = append(args, "--env", name+"="+value)
		}
		table := specimen.Write(t, dir+"/answers", testenv.Oracle(t, append(args, probe)...))
		answer := testenv.Table(t, table)[0]
		if answer["verdict"] == "unknown" {
			t.Fatalf("the oracle could not be asked: %v", answer)
		}

		runtime := testenv.Must(software.ParseRuntime("6.4"))
		stack := artifacts(t, inspect.Options{IgnoreHostLibraries: true, Env: env, Runtime: runtime}, probe)
		testenv.Equal(t, name+": "+answer["error"], verdictOn("gfx1101", stack), compat.Verdict(answer["verdict"]))
	}
}
