package compat

import (
	"slices"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// subject is the GPU on which components are being judged, under one runtime.
type subject struct {
	state   *gpuState
	kind    *gpuKind
	leftOut []lazyFinding // why it is not offered, if so; all components share this slice
}

func newSubject(state *gpuState) subject {
	gpu := subject{state: state, kind: newGPUKind(state.target)}
	gpu.kind.kindsAhead = state.kindsAhead
	if !state.offered() {
		gpu.leftOut = []lazyFinding{lazy(state.finding)}
	}
	return gpu
}

// componentJudge judges whole components under one started runtime. It hands each part of a
// component to the judge for that kind of part.
type componentJudge struct {
	state *runtimeState
	files fileJudge
	kpack kpackJudge
	data  dataJudge

	rebuilt *codeobj.File // made when first needed
}

func newComponentJudge(state *runtimeState, env environment) *componentJudge {
	rules := state.rules
	selects := newSelector(state, env)
	accepts := acceptor{rules: rules}
	embedded := embeddedJudge{selector: selects, acceptor: accepts}
	j := &componentJudge{
		state: state,
		files: fileJudge{rules: rules, selector: selects, acceptor: accepts, embedded: embedded},
		kpack: kpackJudge{rules: rules, selector: selects, acceptor: accepts},
	}
	j.data = dataJudge{rules: rules, files: &j.files}
	return j
}

// judge returns how a component fares on a GPU. With rebuild set, one that fails is replaced by a
// build for the offered GPUs.
func (j *componentJudge) judge(c *software.Component, gpu *subject, rebuild bool) result {
	r := j.judgeCode(c, gpu, rebuild)
	if len(c.Refusals) > 0 && r.verdict != Masked {
		r.addRefusals(c)
	}
	r.neededHere = slices.Contains(c.NeededOn, gpu.kind.Processor) || j.endsProcess(c, &r)
	r.spansGPUs = c.ForSeveralGPUs && gpu.state.amongSeveral
	return r
}

// endsProcess reports whether HIP aborts over a bundle of an extra that is never called.
func (j *componentJudge) endsProcess(c *software.Component, r *result) bool {
	lacksBundles := r.verdict == Fails && r.bundlesMatched < r.bundles
	return c.Linked && lacksBundles && (j.files.selector.eager || j.state.rules.has(hipMissAborts))
}

// judgeCode leaves aside whether the component can start.
func (j *componentJudge) judgeCode(c *software.Component, gpu *subject, rebuild bool) result {
	if !gpu.state.offered() {
		return j.notOffered(c, gpu)
	}
	if len(c.Refusals) > 0 && !hasCode(c) {
		return result{verdict: Fails, match: None}
	}
	r := j.judgeParts(c, gpu.kind)
	if rebuild && r.verdict == Fails {
		r = j.files.judge(j.rebuiltLibrary(), c.Path, gpu.kind, software.EveryBundle)
	}
	if r.runsCode() {
		addHazards(&r, j.state, gpu.state, c)
	}
	return r
}

func hasCode(c *software.Component) bool {
	inFile := c.Code != nil && (len(c.Code.Bundles) > 0 || c.Code.KpackRef != nil)
	return inFile || c.Tensile != nil || c.AOTriton != nil || c.Variants != nil
}

func (j *componentJudge) notOffered(c *software.Component, gpu *subject) result {
	r := result{verdict: gpu.state.verdict, match: None, findings: gpu.leftOut, leftOut: true}
	if gpu.state.leftOutByOpenCL {
		own := gpu.state.finding
		own.Path = c.Path
		r.findings = []lazyFinding{lazy(own)}
	}
	// Where only the runtime is too old, it helps to know whether the code is there.
	if gpu.state.unknownToRuntime() && c.Code != nil && c.Code.KpackRef == nil {
		r.match = j.files.relation(c.Code, gpu.kind)
	}
	return r
}

func (j *componentJudge) judgeParts(c *software.Component, gpu *gpuKind) result {
	r := j.judgeOwnCode(c, gpu)
	if c.Tensile != nil {
		j.data.addTensile(&r, c, gpu)
	}
	if c.AOTriton != nil {
		j.data.addAOTriton(&r, c.AOTriton, gpu)
	}
	if c.Variants != nil {
		j.data.addVariants(&r, c, gpu)
	}
	if r.match != "" {
		return r
	}
	if r.verdict == Loads && (c.Kind == software.NoKernels || c.Kind == software.OpenCL) {
		r.addCompiledAtRunTime(gpu)
		return r
	}
	r.match = None
	// No code was judged, which is not enough for Loads. Embedded objects that do not fit say so
	// themselves, but not for an archive beside them.
	explained := r.has(software.CodeEmbeddedCodeForOtherGPUs) && (c.Code == nil || c.Code.KpackRef == nil)
	if !explained {
		r.add(Unknown, lazy(software.Finding{
			Code:    software.CodeUnreadable,
			Path:    c.Path,
			Message: "none of its code for this GPU could be read",
		}))
	}
	return r
}

func (j *componentJudge) judgeOwnCode(c *software.Component, gpu *gpuKind) result {
	if c.Code == nil {
		return result{verdict: Loads}
	}
	if c.Code.KpackRef != nil {
		r := j.kpack.judge(c, gpu)
		if hasEmbedded(c.Code) {
			j.files.embedded.add(&r, c.Code, c.Path, gpu)
		}
		return r
	}
	r := j.files.judge(c.Code, c.Path, gpu, c.Coverage)
	// The component must work on this GPU, and nothing that we can see says that it does.
	if c.Required && r.has(software.CodeEmbeddedCodeForOtherGPUs) && software.HasOnlyEmbedded(c.Code) {
		r.verdict = Unknown
	}
	return r
}

// rebuiltLibrary returns a library with one plain bundle, which has code for each offered processor.
func (j *componentJudge) rebuiltLibrary() *codeobj.File {
	if j.rebuilt != nil {
		return j.rebuilt
	}
	bundle := codeobj.Bundle{Container: codeobj.Plain, Count: 1}
	for _, gpu := range j.state.offered {
		target := isa.Target{Processor: gpu.Processor}
		object := codeobj.Object{ID: "hipv4-" + target.Triple(), Label: target, Target: target, Version: objectV4}
		if !slices.Contains(bundle.Objects, object) {
			bundle.Objects = append(bundle.Objects, object)
		}
	}
	j.rebuilt = &codeobj.File{Format: codeobj.Library, Bundles: []codeobj.Bundle{bundle}}
	return j.rebuilt
}
