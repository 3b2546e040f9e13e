package view

import (
	"slices"

	"github.com/gpu-agent/gpu-agent/software"
)

// weight is how much a finding bears on the verdict. The weightiest is the smallest.
type weight int

const (
	gpuFault weight = iota // the runtime does not offer the GPU
	failure
	doubt
	hazard
	remark // it does no harm, but the user may not expect it
	minor  // it is shown only with --verbose, or as a footnote
)

// gpuFaults are the codes which say that the runtime does not offer a GPU.
var gpuFaults = []string{
	software.CodeRuntimeLacksGPU,
	software.CodeOldGPUStopsRuntime,
	software.CodeGPUUnavailable,
	software.CodeDevicePermission,
	software.CodeNoVisibleGPU,
	software.CodeOverrideMalformed,
}

// weights has the codes whose weight does not follow from where they were found.
var weights = []struct {
	weight weight
	codes  []string
}{
	{weight: gpuFault, codes: gpuFaults},
	{weight: doubt, codes: []string{software.CodeUnreadable, software.CodeUncertain, software.CodeUnrecognisedCode}},
	{weight: hazard, codes: []string{
		software.CodeOverrideAtRisk,
		software.CodeSteppingUnsafe,
		software.CodeIntegratedGPUFails,
		software.CodeGFX1151WaveSaveArea,
		software.CodeRocBLASMixedGPUs,
		software.CodeEmbeddedCodeForOtherGPUs,
		software.CodeNoLibraryForTarget,
		software.CodeSeveralGPUsNeedComponent,
		software.CodeGenericWrongFamily,
	}},
	{weight: remark, codes: []string{
		software.CodeRuntimeShadowed,
		software.CodeGPUMasked,
		software.CodeOverrideNeedless,
		software.CodeVariableIgnored,
		software.CodeSteppingPatch,
		software.CodeRuntimeNewer,
	}},
	{weight: minor, codes: []string{
		software.CodePartlyRead,
		software.CodeOptionalComponentMissing,
		software.CodeOverrideHarmless,
		software.CodeRuntimeAssumed,
		software.CodeNotJudged,
	}},
}

// weightOf weighs a finding, given the notes and the problems of its stack. One of which nothing is known
// counts as a failure, so that it is shown.
func weightOf(f software.Finding, notes, problems map[software.Finding]bool) weight {
	for _, row := range weights {
		if slices.Contains(row.codes, f.Code) {
			return row.weight
		}
	}
	switch {
	case notes[f]:
		return minor
	case problems[f]:
		return doubt
	}
	return failure
}
