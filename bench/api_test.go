package bench

import (
	"testing"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
)

func BenchmarkGoAPI(b *testing.B) {
	const runs = 21
	machine := testenv.Must(gpuagent.ParseMachine("gfx1100"))
	printHeader("The Go API, in a running program", "Software", "`Inspect`", "`Check`", "The command")
	for _, input := range []struct{ title, path string }{
		{"One small library", specimen.Sample("libplain22.so")},
		{"A system with ROCm 7.2", testenv.Corpus(b, "rocm72")},
	} {
		var stack *software.Stack
		inspecting := medianOf(runs, func() {
			stack = testenv.Must(gpuagent.Inspect(b.Context(), []string{input.path}, gpuagent.ForAnotherMachine()))
		})
		checking := medianOf(runs, func() { gpuagent.Check(machine, stack) })
		command := timer{}.medians(b, gpuAgent(b, "check --gpu gfx1100 "+input.path))[0]
		printRow(input.title, inspecting, checking, command)
	}
}
