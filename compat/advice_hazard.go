package compat

import "github.com/gpu-agent/gpu-agent/software"

// caveats are what a cure may leave behind, by the code of the finding that would then be shown.
var caveats = []struct{ code, text string }{
	{software.CodeRocBLASMixedGPUs, "rocBLAS can then mix up the kernels of different GPUs, and give wrong results"},
	{software.CodeGFX1151WaveSaveArea, "a gfx1151 crashes under load with this kernel or ROCm"},
	{software.CodeOtherGPULacksCode, "some kernels are lost, since another visible GPU lacks them"},
	{software.CodeEmbeddedCodeForOtherGPUs, "some code that a library loads by itself does not suit the GPU"},
	{software.CodeNoLibraryForTarget, "a library that is opened by the GPU's name is missing"},
	{software.CodeGenericWrongFamily, "the GPU is handed code of another family"},
}

// caveat returns the sentences that warn of what remains after a cure, each with a space before it.
func (a *advisor) caveat(after []*outcome) string {
	verdict := a.worstVerdict(after)
	if verdict == Loads {
		return ""
	}
	text := ""
	outcomes := distinct(after)
	for _, caveat := range caveats {
		if a.anyHasFinding(outcomes, caveat.code) {
			text += " Hazard: " + caveat.text + " (" + caveat.code + ")."
		}
	}
	if a.failsAcrossGPUs(outcomes) {
		text += " Hazard: a job that spans GPUs fails (" + software.CodeSeveralGPUsNeedComponent + ")."
	}
	if verdict == Unknown {
		text += " Whether it then loads is not known."
	}
	return text
}

func (a *advisor) failsAcrossGPUs(outcomes []*outcome) bool {
	for _, o := range outcomes {
		for i, c := range a.query.components {
			r := &o.results[i]
			if r.spansGPUs && !counts(c, r) && !r.verdict.OK() {
				return true
			}
		}
	}
	return false
}
