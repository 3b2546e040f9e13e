package compat

import "github.com/gpu-agent/gpu-agent/software"

// This file alone says what the result of one component means for the GPU.

// counts reports whether the workload needs a component on the GPU that gave this result.
func counts(c *software.Component, r *result) bool {
	return (!c.Optional || r.neededHere) && !r.notApplicable
}

// matters reports whether a component's failure changes the GPU's verdict.
func matters(c *software.Component, r *result) bool {
	return counts(c, r) || r.spansGPUs
}

// gpuVerdict is the worst verdict among the components that count. It leaves aside what could not
// be read, which is the stack's problem and no component's.
func gpuVerdict(components []*software.Component, o *outcome) Verdict {
	needed, unneeded := Masked, Masked
	someCounts := false
	for i, c := range components {
		r := &o.results[i]
		switch {
		case counts(c, r):
			someCounts = true
			needed = Worst(needed, r.verdict)
		case r.has(software.CodeOverrideIncompatible):
			// Missing code is reported and can be done without. Wrong code is run.
			needed = Worst(needed, r.verdict)
		case r.spansGPUs && r.verdict != Loads:
			needed = Worst(needed, AtRisk)
		case gpuWasOffered(r):
			unneeded = Worst(unneeded, Loads)
		default:
			unneeded = Worst(unneeded, r.verdict)
		}
	}
	// If no component counts, the question that remains is whether the runtime offers the GPU.
	if !someCounts && needed == Masked {
		return unneeded
	}
	return needed
}

// gpuWasOffered reports whether a result is about the component's code, and not about the GPU.
func gpuWasOffered(r *result) bool {
	if r.leftOut {
		return false
	}
	return r.verdict == Fails || r.match != None || r.notApplicable || r.has(software.CodeEmbeddedCodeForOtherGPUs)
}

// weighFinding returns a component's finding as the GPU's report shows it, and whether it is a
// mere note. A finding without a path is about the GPU or the runtime, so it always stands.
func weighFinding(c *software.Component, r *result, f software.Finding) (shown software.Finding, isNote bool) {
	if counts(c, r) || f.Path == "" {
		return f, false
	}
	if r.verdict.OK() {
		return f, !r.spansGPUs
	}
	f.Message = lossOf(c, r) + ": " + f.Message
	if r.spansGPUs {
		f.Code = software.CodeSeveralGPUsNeedComponent
		return f, false
	}
	f.Code = software.CodeOptionalComponentMissing
	return f, true
}

// lossOf says what is lost with a component that the main job can do without.
func lossOf(c *software.Component, r *result) string {
	would, is := "would not load", "is not available"
	if r.verdict == Unknown {
		would, is = "may not load", "may not be available"
	}
	switch {
	case r.spansGPUs:
		return "a job on one GPU works, but one that spans GPUs needs " + c.Name + ", which " + would
	case c.Use != "" && c.Kind == software.OpenCL:
		return c.Use + " " + is
	case c.Use != "":
		return c.Use + " " + is + ", since " + c.Name + " " + would
	}
	return c.Name + " is not required, and " + would
}
