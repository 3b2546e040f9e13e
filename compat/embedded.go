package compat

import (
	"fmt"
	"slices"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// A library may keep code objects in its data, and hand them to hipModuleLoadData itself. Only its
// host code knows which of them it loads, and when. So none is required, but if not one of them
// suits the GPU, whatever uses them cannot work.

func isEmbedded(b codeobj.Bundle) bool { return b.Container == codeobj.Embedded }

func hasEmbedded(f *codeobj.File) bool { return slices.ContainsFunc(f.Bundles, isEmbedded) }

// bundlesOf returns a file with only the embedded bundles of another, or with only the rest.
func bundlesOf(f *codeobj.File, embedded bool) *codeobj.File {
	unwanted := func(b codeobj.Bundle) bool { return isEmbedded(b) != embedded }
	part := *f
	part.Bundles = slices.DeleteFunc(slices.Clone(f.Bundles), unwanted)
	return &part
}

// embeddedJudge judges the objects that a file embeds.
type embeddedJudge struct {
	selector *selector
	acceptor acceptor
}

// add judges a file that has embedded objects, on top of the result for its other code.
func (j embeddedJudge) add(r *result, f *codeobj.File, path string, gpu *gpuKind) {
	embedded := bundlesOf(f, true)
	best, match := j.bestObject(embedded, gpu)
	if best == nil {
		r.add(AtRisk, lazyFinding{code: software.CodeEmbeddedCodeForOtherGPUs, path: path, message: func() string {
			held := isa.SortTargets(embedded.AppendTargets(nil))
			return fmt.Sprintf("embeds code objects for %s, and none of them loads on %s",
				listTargets(held), gpu.Target)
		}})
		return
	}
	if software.HasOnlyEmbedded(f) {
		r.addAccepted(best, match, 1)
	}
}

// bestObject returns the accepted object with the strongest match, or nil.
func (j embeddedJudge) bestObject(f *codeobj.File, gpu *gpuKind) (*codeobj.Object, Match) {
	var best *codeobj.Object
	bestMatch := None
	for o := range f.Objects {
		if o.Kind == codeobj.SPIRV && !j.selector.compilesSPIRV() {
			continue
		}
		match, refused := j.acceptor.accept(o, gpu, true)
		if refused == nil && match.strongerThan(bestMatch) {
			best, bestMatch = o, match
		}
	}
	return best, bestMatch
}
