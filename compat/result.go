package compat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// lazyFinding is a software.Finding whose message is written only if it is shown. Advice judges a
// stack many times over, and reads only the codes.
type lazyFinding struct {
	code, path string
	message    func() string
}

func lazy(f software.Finding) lazyFinding {
	message := f.Message
	return lazyFinding{code: f.Code, path: f.Path, message: func() string { return message }}
}

func (f lazyFinding) finding() software.Finding {
	return software.Finding{Code: f.code, Path: f.path, Message: f.message()}
}

// result is how one component, or one part of it, fares on one GPU.
type result struct {
	verdict  Verdict
	findings []lazyFinding // at most one with each code, apart from refusals

	match Match      // the weakest among its code; empty until some code has been judged
	code  isa.Target // the target of the code with that match

	bundles, bundlesMatched int
	kernels, largeKernels   int
	partlyRead              bool // some accepted code was judged by its entry id
	notApplicable           bool // it is per-target files, which say nothing of this GPU

	leftOut    bool // the runtime does not offer the GPU
	refused    bool // the component cannot start on any GPU
	neededHere bool // it is an extra that the main job needs on this processor
	spansGPUs  bool // it is an extra for jobs that span GPUs, and this GPU could be part of one
}

// has reports whether the result has a finding with the code.
func (r *result) has(code string) bool {
	return slices.ContainsFunc(r.findings, func(f lazyFinding) bool { return f.code == code })
}

// runsCode reports whether the GPU is handed some of the component's code.
func (r *result) runsCode() bool {
	return r.verdict == Loads || (r.verdict == AtRisk && r.match != None && !r.has(software.CodeNoLibraryForTarget))
}

// failsByItself reports whether it would fail even if the other GPUs were hidden.
func (r *result) failsByItself() bool {
	onlyForOthers := len(r.findings) == 1 && r.has(software.CodeOtherGPULacksCode)
	return r.verdict == Fails && !onlyForOthers
}

// add worsens the verdict, and notes the finding unless there is one with its code.
func (r *result) add(verdict Verdict, f lazyFinding) {
	r.verdict = Worst(r.verdict, verdict)
	if !r.has(f.code) {
		r.findings = append(r.findings, f)
	}
}

// addMatch notes how some code relates to the GPU.
func (r *result) addMatch(match Match, code isa.Target) {
	if r.match.strongerThan(match) {
		r.match = match
		r.code = code
	}
}

// addAccepted notes that an object was accepted, for some number of bundles.
func (r *result) addAccepted(o *codeobj.Object, match Match, bundles int) {
	r.addMatch(match, o.Target)
	r.kernels += o.Kernels * bundles
	r.largeKernels += o.LargeKernels * bundles
	r.partlyRead = r.partlyRead || o.Unread
}

// addCompiledAtRunTime notes that the code will be compiled for the name that the GPU goes by.
func (r *result) addCompiledAtRunTime(gpu *gpuKind) {
	r.addMatch(Exact, isa.Target{Processor: gpu.Processor})
}

// addRefused notes why the runtime refused some code in a file.
func (r *result) addRefused(refusal *software.Finding, path string) {
	verdict := Fails
	if refusal.Code == software.CodeUnrecognisedCode {
		verdict = Unknown
	}
	r.add(verdict, lazy(software.Finding{Code: refusal.Code, Path: path, Message: refusal.Message}))
}

// addRefusals puts the reasons why a component cannot start before its other findings.
func (r *result) addRefusals(c *software.Component) {
	findings := make([]lazyFinding, 0, len(c.Refusals)+len(r.findings))
	for _, refusal := range c.Refusals {
		f := lazy(refusal.Finding)
		f.path = cmp.Or(f.path, c.Path)
		findings = append(findings, f)
	}
	r.findings = append(findings, r.findings...)
	r.verdict = Fails
	r.refused = true
	r.notApplicable = false
}

// addPart adds the result of one of the component's data files.
func (r *result) addPart(part *result) {
	r.addMatch(part.match, part.code)
	r.kernels += part.kernels
	r.largeKernels += part.largeKernels
	r.partlyRead = r.partlyRead || part.partlyRead
	for _, f := range part.findings {
		r.add(part.verdict, f)
	}
}

// betterThan compares by verdict, and then by match.
func (r *result) betterThan(other *result) bool {
	if r.verdict != other.verdict {
		return Worst(r.verdict, other.verdict) == other.verdict
	}
	return r.match.strongerThan(other.match)
}

// listTargets names targets in a finding.
func listTargets(targets []isa.Target) string {
	if len(targets) == 0 {
		return "no GPU code"
	}
	names := make([]string, len(targets))
	for i, t := range targets {
		names[i] = t.String()
	}
	return strings.Join(names, ", ")
}
