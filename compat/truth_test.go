package compat_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/codeobj/parse"
	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
	"github.com/gpu-agent/gpu-agent/topology"
)

// amdBuild is the one recorded runtime that is AMD's own build.
const amdBuild = "7.14"

// liveRuntimes are those that a distribution packages, and that tests may therefore run.
var liveRuntimes = []string{"5.2", "5.7+stepping", "6.3", "6.4", "7.2"}

var runtimeNames = append(slices.Clone(liveRuntimes), amdBuild)

// recorded gives the layers of the real runtimes whose answers are in testdata/truth.
var recorded = map[string]*software.Runtime{
	"5.2":          layers(502, 502, 502, software.Stepping{}),
	"5.7+stepping": layers(507, 601, 600, software.Stepping{HIP: true, ROCr: true, Revision: 2}),
	"6.3":          layers(603, 603, 603, software.Stepping{}),
	"6.4":          layers(604, 604, 700, software.Stepping{ROCr: true, Revision: 2}),
	"7.2":          layers(702, 702, 702, software.Stepping{ROCr: true, Revision: 2}),
	amdBuild:       software.Stock(714),
}

func layers(hip, rocr, comgr software.Release, patch software.Stepping) *software.Runtime {
	return &software.Runtime{
		HIP:      software.Exactly(hip),
		ROCr:     software.Exactly(rocr),
		Comgr:    software.Exactly(comgr),
		Stepping: patch,
		SPIRV:    isa.Off,
	}
}

// oracleMachine is a machine as the oracle pretends it: discrete GPUs with known UUIDs.
func oracleMachine(gpus string) *compat.Machine {
	host := testenv.Must(topology.ParseGPUs(gpus))
	for i := range host.GPUs {
		host.GPUs[i].UUID = oracleUUID(i)
		host.GPUs[i].Integrated = new(false)
	}
	return &compat.Machine{Name: gpus, Host: host}
}

func oracleUUID(gpu int) string { return "GPU-" + strings.Repeat(fmt.Sprintf("%02x", gpu+1), 8) }

func stackOf(data string, rt *software.Runtime, env ...string) *software.Stack {
	code := testenv.Must(parse.Read(strings.NewReader(data), int64(len(data)), parse.Options{}))
	return &software.Stack{
		Env:        software.ParseEnv(env),
		Components: []*software.Component{{Name: "x", Path: "x", Code: code, Runtime: rt}},
	}
}

func build(form string, targets ...string) string {
	switch form {
	case "bare":
		return specimen.Object(targets[0])
	case "bundle":
		return specimen.Bundle(targets...)
	case "ccob":
		return specimen.Compress(specimen.Bundle(targets...), 2, false)
	case "ccob-library":
		return specimen.Library{Bundles: []string{build("ccob", targets...)}}.String()
	}
	return specimen.Lib("", targets...)
}

// agrees compares our verdict with a runtime's: l loads, f fails, n does not offer the GPU, and
// d died while starting, so that masked GPUs fail too.
func agrees(g compat.GPUReport, answer byte) bool {
	switch answer {
	case 'l':
		return g.Verdict.OK() || slices.Contains(codes(g.Findings), "override-incompatible")
	case 'f':
		return g.Verdict == compat.Fails
	}
	return g.Verdict == compat.Fails || g.Verdict == compat.Masked
}

// asker puts a row's question to the judge. It returns nil to leave the answer out.
type asker func(row map[string]string, runtime string, form int) *compat.GPUReport

// replay calls ask for each answer of a table, and returns how many there were.
func replay(t *testing.T, table string, ask asker) int {
	t.Helper()
	count := 0
	for _, row := range testenv.Table(t, testenv.Repo("testdata", "truth", table+".tsv")) {
		for _, runtime := range runtimeNames {
			for form, answer := range []byte(row[runtime]) {
				if answer == '.' || answer == '?' {
					continue
				}
				g := ask(row, runtime, form)
				if g == nil {
					continue
				}
				count++
				if !agrees(*g, answer) {
					t.Errorf("%s, answer %d of %v: we say %s: %v", runtime, form, row, g.Verdict, g.Findings)
				}
			}
		}
	}
	return count
}

func TestRecordedPairs(t *testing.T) {
	files, machines := map[string]string{}, map[string]*compat.Machine{}
	count := replay(t, "pairs", func(row map[string]string, runtime string, form int) *compat.GPUReport {
		gpu := row["gpu"]
		code := strings.Replace(row["code"], "*", target(gpu).Processor, 1)
		packing := []string{"bundle", "bare", "ccob"}[form]
		// Debian's ROCr keeps the stepping patch, and its HIP happens to give these two one number.
		oneNumber := strings.HasPrefix(code, "gfx909") && strings.HasPrefix(gpu, "gfx902")
		if packing == "bare" && oneNumber && (runtime == "6.4" || runtime == "7.2") {
			return nil
		}
		key := packing + " " + code
		if files[key] == "" {
			files[key] = build(packing, code)
		}
		if machines[gpu] == nil {
			machines[gpu] = oracleMachine(gpu)
		}
		return &compat.Judge(machines[gpu], stackOf(files[key], recorded[runtime])).GPUs[0]
	})
	testenv.Equal(t, "answers compared", count, 36543)
}

func TestRecordedFiles(t *testing.T) {
	count := replay(t, "files", func(row map[string]string, runtime string, _ int) *compat.GPUReport {
		data := specimen.Object(row["gpu"])
		if row["file"] != "*" {
			data = string(testenv.Must(os.ReadFile(specimen.Sample(filepath.Base(row["file"])))))
		}
		return &compat.Judge(oracleMachine(row["gpu"]), stackOf(data, recorded[runtime])).GPUs[0]
	})
	testenv.Equal(t, "answers compared", count, 5274)
}

func TestRecordedKpack(t *testing.T) {
	root := specimen.Kpack(t)
	count := replay(t, "kpack", func(row map[string]string, runtime string, _ int) *compat.GPUReport {
		opts := inspect.Options{Root: filepath.Join(root, row["tree"])}
		stack := testenv.Must(new(inspect.Reader).Artifacts(t.Context(), opts, row["file"]))
		// The trees hold no runtime, so the library is judged without what it links.
		library := stack.Components[0]
		alone := software.Component{Code: library.Code, Archives: library.Archives, Runtime: recorded[runtime]}
		stack = &software.Stack{Components: []*software.Component{&alone}}
		return &compat.Judge(oracleMachine(row["gpu"]), stack).GPUs[0]
	})
	testenv.Equal(t, "answers compared", count, 144)
}

func TestRecordedScenarios(t *testing.T) {
	count := replay(t, "scenarios", func(row map[string]string, runtime string, _ int) *compat.GPUReport {
		data := build(row["form"], strings.Split(row["code"], ",")...)
		stack := stackOf(data, recorded[runtime], strings.Fields(row["env"])...)
		return &compat.Judge(oracleMachine(row["gpus"]), stack).GPUs[row["node"][0]-'1']
	})
	testenv.Equal(t, "answers compared", count, 1508)
}
