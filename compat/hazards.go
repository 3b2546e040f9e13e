package compat

import (
	"fmt"
	"slices"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// load is a component whose code the runtime has accepted on a GPU.
type load struct {
	runtime   *runtimeState
	gpu       *gpuState
	component *software.Component

	match                 Match
	running               string     // the processor whose code the GPU is handed
	safety                isa.Safety // of that code on the hardware, whatever the runtime calls it
	kernels, largeKernels int
}

// hazards is what goes wrong after a load.
var hazards = []struct {
	code    string
	verdict Verdict
	applies func(load) bool
	message func(load) string
}{
	{software.CodeOverrideIncompatible, Fails, overrideBreaksCode, overrideBreaksCodeMessage},
	{software.CodeOverrideAtRisk, AtRisk, overrideIsRisky, overrideIsRiskyMessage},
	{software.CodeSteppingUnsafe, AtRisk, steppingIsUnsafe, steppingIsUnsafeMessage},
	{software.CodeGenericWrongFamily, AtRisk, familyIsWrong, familyIsWrongMessage},
	{software.CodeGFX1151WaveSaveArea, AtRisk, waveSaveAreaIsWrong, waveSaveAreaIsWrongMessage},
	{software.CodeRocBLASMixedGPUs, AtRisk, rocBLASMixesGPUs, rocBLASMixesGPUsMessage},
}

var steppingNote = lazyFinding{code: software.CodeSteppingPatch, message: func() string {
	return "it loads code for a related GPU through the stepping patch; " +
		"a stock runtime, such as one in a wheel or image, would not"
}}

// addHazards grades a component that loads.
func addHazards(r *result, runtime *runtimeState, gpu *gpuState, c *software.Component) {
	l := load{
		runtime:      runtime,
		gpu:          gpu,
		component:    c,
		match:        r.match,
		running:      r.code.Processor,
		kernels:      r.kernels,
		largeKernels: r.largeKernels,
	}
	if r.match == SPIRV {
		l.running = gpu.target.Processor // It is compiled for the name that the GPU goes by.
	}
	// Only these can put code on a GPU that it was not made for.
	if gpu.override != "" || r.match == Stepping {
		l.safety = isa.Runs(l.running, gpu.actual)
	}
	safe := true
	for i := range hazards {
		hazard := &hazards[i]
		if hazard.applies(l) {
			r.add(hazard.verdict, l.finding(hazard.code, hazard.message))
			safe = false
		}
	}
	if safe && r.match == Stepping {
		r.add(Loads, steppingNote)
	}
}

func (l load) finding(code string, message func(load) string) lazyFinding {
	return lazyFinding{code: code, message: func() string { return message(l) }}
}

func overrideBreaksCode(l load) bool {
	return l.gpu.override != "" && l.safety == isa.Broken
}

func overrideBreaksCodeMessage(l load) string {
	return fmt.Sprintf("%s makes the runtime accept %s code, which a %s cannot run",
		l.gpu.override, l.running, l.gpu.actual)
}

// https://github.com/ROCm/legacy-rocm-build/issues/4358 and /4557
func overrideIsRisky(l load) bool {
	if l.gpu.override == "" || l.gpu.target.Processor == l.gpu.actual {
		return false
	}
	// The runtime also sets the GPU up by its new name, whatever the code is built for.
	ofName := isa.Runs(l.gpu.target.Processor, l.gpu.actual)
	return l.safety != isa.Broken && max(l.safety, ofName) > isa.Safe
}

func overrideIsRiskyMessage(l load) string {
	if l.safety != isa.RegisterGap {
		return fmt.Sprintf("%s presents a %s as %s, which differs in workarounds or arithmetic: "+
			"it may hang or compute otherwise", l.gpu.override, l.gpu.actual, l.gpu.target.Processor)
	}
	count := phrase.DeepCounts
	if l.kernels > 0 {
		count = fmt.Sprintf("%d of the %d kernels of %s do not fit", l.largeKernels, l.kernels, l.component.Name)
	}
	return fmt.Sprintf("%s loads %s code on a %s, which has fewer vector registers, "+
		"so large kernels abort at launch (%s)", l.gpu.override, l.running, l.gpu.actual, count)
}

// Debian removed this row of the patch in rocr-runtime 5.7.1-1.
func steppingIsUnsafe(l load) bool {
	return l.match == Stepping && l.gpu.override == "" && l.safety == isa.Broken
}

func steppingIsUnsafeMessage(l load) string {
	return fmt.Sprintf("the first revision of the stepping patch accepts %s code, whose dot instructions a %s lacks",
		l.running, l.gpu.actual)
}

func familyIsWrong(l load) bool {
	return isMisfiled(l.running, l.gpu.target.Processor)
}

func familyIsWrongMessage(l load) string {
	return fmt.Sprintf("%s accepts %s code on a %s, which the compiler puts in another family: it may not run",
		l.runtime.rules.name(rocr), l.running, l.gpu.target.Processor)
}

// https://github.com/ROCm/TheRock/issues/2991
func waveSaveAreaIsWrong(l load) bool {
	if l.gpu.actual != "gfx1151" {
		return false
	}
	return !l.runtime.rules.has(rocrReadsWaveSaveArea) || l.gpu.oldWaveSaveArea
}

func waveSaveAreaIsWrongMessage(l load) string {
	lacking := l.runtime.rules.name(rocr) + " does not read it"
	if l.gpu.oldWaveSaveArea {
		lacking = "this kernel was not seen to export it"
	}
	return "gfx1151 crashes under load unless the kernel exports cwsr_size and ROCm (7.2, or 7.11 and later) " +
		"reads it; " + lacking
}

// https://github.com/ROCm/rocBLAS/issues/1346
func rocBLASMixesGPUs(l load) bool {
	tensile := l.component.Tensile
	if tensile == nil || l.component.Name != "rocblas" {
		return false
	}
	own := tensileName(tensile, l.gpu.target.Processor)
	loadsOtherData := slices.ContainsFunc(l.runtime.offered, func(other *gpuKind) bool {
		name := tensileName(tensile, other.Processor)
		return name != own && tensile.Sets[name] != nil
	})
	return loadsOtherData && !l.runtime.rules.has(hipRocBLASPerISA)
}

func rocBLASMixesGPUsMessage(load) string {
	return "this rocBLAS can mix up the kernels of different GPUs in one process, and give wrong results: " +
		"show each process one kind of GPU"
}
