package compat

import (
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// api is the layer above ROCr through which a component reaches the GPUs.
type api uint8

const (
	throughHIP    api = iota
	throughOpenMP     // its runtime takes the GPUs as ROCr offers them
	throughOpenCL
)

// runtimeState is the machine as one runtime shows it to a process, once it has started.
type runtimeState struct {
	rules   *runtimeRules
	api     api
	gpus    []gpuState // in the host's order
	offered []*gpuKind // the distinct targets of the offered GPUs, in HIP's order
}

// gpuState is what a runtime makes of one GPU. GPUs with equal states fare alike.
type gpuState struct {
	// If the GPU is not offered, every component gets this verdict and this finding.
	verdict Verdict
	finding software.Finding

	target          isa.Target // as the runtime names it
	actual          string     // the processor, before any override
	override        string     // the setting that renames it, if any
	kindsAhead      int        // how many of runtimeState.offered HIP meets before it
	amongSeveral    bool       // it is one of two or more discrete GPUs that are offered
	leftOutByOpenCL bool       // for a reason that does not hold for HIP
	oldWaveSaveArea bool
}

func (s *gpuState) offered() bool { return s.verdict == "" }

// unknownToRuntime reports whether the GPU is left out only because of its processor's name.
func (s *gpuState) unknownToRuntime() bool { return s.finding.Code == software.CodeRuntimeLacksGPU }

// gpuKind is a GPU as the runtime names it, for which code is sought.
type gpuKind struct {
	isa.Target
	generic    string // its generic family, or noGeneric
	kindsAhead int    // as in gpuState
}

// noGeneric equals no processor's name, not even the empty one of code that we cannot name.
const noGeneric = "none"

func newGPUKind(t isa.Target) *gpuKind {
	processor, _ := isa.Lookup(t.Processor)
	if processor.Generic == "" {
		return &gpuKind{Target: t, generic: noGeneric}
	}
	return &gpuKind{Target: t, generic: processor.Generic}
}

// isNamedBy reports whether a processor is the GPU's own, or its generic family.
func (g *gpuKind) isNamedBy(processor string) bool {
	return processor == g.Processor || processor == g.generic
}
