package compat

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// anyProcessor lets judgeUnit take every file, whatever it is named for.
const anyProcessor = ""

// dataJudge judges the files that a library or an application opens by a processor's name: Tensile
// data, AOTriton images and per-target files.
type dataJudge struct {
	rules *runtimeRules
	files *fileJudge
}

// judgeUnit judges the files of a unit that are named for a processor. One of them has to load, so
// it returns the one that fares best, or false if there is none.
func (j dataJudge) judgeUnit(unit software.Unit, processor string, gpu *gpuKind) (best result, found bool) {
	for _, f := range unit {
		if processor != anyProcessor && f.Processor != processor {
			continue
		}
		// An unreadable file may be the one that loads. It is among the stack's problems already.
		if f.Code == nil {
			return result{verdict: Loads}, true
		}
		r := j.files.judge(f.Code, f.Path, gpu, software.EveryBundle)
		if !found || r.betterThan(&best) {
			best, found = r, true
		}
	}
	return best, found
}

// addTensile judges the data that a library looks up by the processor's name, with no fallback.
func (j dataJudge) addTensile(r *result, c *software.Component, gpu *gpuKind) {
	name := tensileName(c.Tensile, gpu.Processor)
	set := c.Tensile.Sets[name].For(gpu.XNACK)
	if set == nil {
		set = j.genericTensileSet(c, gpu)
	}
	switch {
	case set == nil:
		r.addMatch(nearestTensileSet(c.Tensile, gpu), r.code)
		r.add(Fails, tensileSetMissing(c, name))
	case set.Lacks != "":
		r.addMatch(None, r.code)
		r.add(Fails, tensileFileMissing(c, name, set.Lacks))
	default:
		for _, unit := range set.Units {
			part, _ := j.judgeUnit(unit, anyProcessor, gpu)
			r.addPart(&part)
		}
	}
}

// tensileName returns the name under which a library looks for a processor's data.
func tensileName(t *software.Tensile, processor string) string {
	if renamed, ok := t.Rename[processor]; ok {
		return renamed
	}
	return processor
}

// genericTensileSet returns the data for the GPU's generic family, which only a patched library uses.
func (j dataJudge) genericTensileSet(c *software.Component, gpu *gpuKind) *software.TensileSet {
	set := c.Tensile.Sets[gpu.generic]
	if set != nil && j.rules.assume("whether "+c.Name+" is patched to use Tensile data for "+gpu.generic) {
		return set
	}
	return nil
}

func nearestTensileSet(t *software.Tensile, gpu *gpuKind) Match {
	for processor := range t.Sets {
		if isa.Stepping(processor, gpu.Processor, false) {
			return Stepping
		}
	}
	return None
}

func tensileSetMissing(c *software.Component, name string) lazyFinding {
	t := c.Tensile
	if t.Dir == "" {
		return lazyFinding{code: software.CodeTensileDataMissing, path: c.Path, message: func() string {
			return "its folder of Tensile data is missing; the GPU needs data for " + name
		}}
	}
	return lazyFinding{code: software.CodeTensileDataMissing, path: t.Dir, message: func() string {
		held := "no GPU"
		if len(t.Sets) > 0 {
			held = strings.Join(slices.SortedFunc(maps.Keys(t.Sets), isa.Order), ", ")
		}
		return fmt.Sprintf("%s has Tensile data for %s; the GPU needs %s", c.Name, held, name)
	}}
}

func tensileFileMissing(c *software.Component, name, file string) lazyFinding {
	return lazyFinding{code: software.CodeTensileDataMissing, path: c.Tensile.Dir, message: func() string {
		return fmt.Sprintf("the Tensile data of %s for %s lacks %s", c.Name, name, file)
	}}
}

// addAOTriton judges AOTriton's kernel images, by the names of their folders.
func (j dataJudge) addAOTriton(r *result, images *software.AOTritonImages, gpu *gpuKind) {
	for _, name := range images.Names {
		if imagesCover(name, gpu.Processor) {
			r.addMatch(Exact, isa.Target{Processor: gpu.Processor})
			return
		}
	}
	r.addMatch(None, isa.Target{})
	r.add(Fails, lazyFinding{code: software.CodeNoCodeForTarget, path: images.Dir, message: func() string {
		return fmt.Sprintf("holds images for [%s]; the GPU needs %s", strings.Join(images.Names, ", "), gpu.Processor)
	}})
}

// imagesCover reports whether the images with a name serve a processor. A name such as gfx11xx
// is that of the pack in which AOTriton looks for each member of the family.
func imagesCover(name, processor string) bool {
	return len(name) == len(processor) && strings.HasPrefix(processor, strings.TrimRight(name, "x"))
}

// addVariants judges per-target files. Those named for the GPU must load. If there are none, a
// generic or sibling file will do. Failing that, code objects say nothing of this GPU, since they
// are mostly tuned kernels beside a general one. Libraries put it at risk: whoever opens one by the
// GPU's name may have nothing to fall back on.
func (j dataJudge) addVariants(r *result, c *software.Component, gpu *gpuKind) {
	if j.addOwnVariants(r, c.Variants, gpu) {
		return
	}
	nearest := j.addRelatedVariants(r, c.Variants, gpu)
	if r.match != "" {
		return
	}
	r.match = nearest
	if !c.Optional && !c.Required && hasLibrary(c.Variants) {
		r.add(AtRisk, variantMissing(software.CodeNoLibraryForTarget, "libraries", c, gpu))
		return
	}
	r.notApplicable = !c.Required
	r.add(Fails, variantMissing(software.CodeNoCodeForTarget, "files", c, gpu))
}

func hasLibrary(units []software.Unit) bool {
	isLibrary := func(f software.DataFile) bool { return f.Code != nil && f.Code.Format == codeobj.Library }
	return slices.ContainsFunc(units, func(unit software.Unit) bool { return slices.ContainsFunc(unit, isLibrary) })
}

func variantMissing(code, what string, c *software.Component, gpu *gpuKind) lazyFinding {
	return lazyFinding{code: code, path: c.Path, message: func() string {
		_, held := c.Targets()
		return fmt.Sprintf("holds %s for %s; the GPU needs %s", what, listTargets(held), gpu.Target)
	}}
}

// addOwnVariants adds the files that are named for the GPU, and reports whether there are any.
func (j dataJudge) addOwnVariants(r *result, units []software.Unit, gpu *gpuKind) bool {
	hasOwn := false
	for _, unit := range units {
		if part, found := j.judgeUnit(unit, gpu.Processor, gpu); found {
			r.addPart(&part)
			hasOwn = true
		}
	}
	return hasOwn
}

// addRelatedVariants adds the files that load although they are named for another processor. It
// returns the nearest match among the rest.
func (j dataJudge) addRelatedVariants(r *result, units []software.Unit, gpu *gpuKind) Match {
	nearest := None
	for _, unit := range units {
		part, _ := j.judgeUnit(unit, anyProcessor, gpu)
		if part.verdict == Loads {
			r.addPart(&part)
		} else if part.match == Stepping {
			nearest = Stepping
		}
	}
	return nearest
}
