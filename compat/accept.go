package compat

import (
	"fmt"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// The versions of the code object format that some rule names.
const (
	objectV2     = 2
	objectV4     = 4 // every runtime loads this one
	objectV5     = 5
	objectV6     = 6
	newestObject = objectV6
)

// forAnotherGPU is the refusal of sound code that is not for this GPU. Its message is left to the
// caller, who knows what else the file holds.
var forAnotherGPU = &software.Finding{Code: software.CodeNoCodeForTarget}

func refusal(code, format string, args ...any) *software.Finding {
	return &software.Finding{Code: code, Message: fmt.Sprintf(format, args...)}
}

// acceptor applies the checks of HIP and ROCr to a code object that was selected for a GPU. They
// go by the object's own header, whatever its bundle says of it.
type acceptor struct {
	rules *runtimeRules
}

// accept returns how an object relates to the GPU, and why it is refused, or nil if it loads.
func (a acceptor) accept(o *codeobj.Object, gpu *gpuKind, withHIP bool) (Match, *software.Finding) {
	if o.Kind == codeobj.SPIRV {
		return SPIRV, nil
	}
	if o.Target.Processor == "" || o.Version > newestObject {
		return None, refusal(software.CodeUnrecognisedCode,
			"its processor or its object version is newer than this gpu-agent: upgrade gpu-agent")
	}
	match := a.relation(o.Target, gpu)
	switch {
	case match == None && o.ID != "" && o.Label != o.Target:
		return match, refusal(software.CodeMislabelledEntry,
			"the entry for %s is picked, and holds code for %s", o.Label, o.Target)
	case !a.allows(match, o.Target, withHIP):
		return match, forAnotherGPU
	case o.Kind != codeobj.Loadable:
		return match, refusal(software.CodeInvalidCodeObject,
			"its code for %s is not a linked ROCm code object", o.Target)
	case o.NoSections:
		return match, refusal(software.CodeInvalidCodeObject,
			"its code object was stripped of its section table, which the loader needs")
	case match == Generic && o.GenericVersion == 0:
		return match, refusal(software.CodeInvalidCodeObject, "its generic code has no generic version")
	}
	if objector, ok := a.loadsVersion(o.Version, withHIP); !ok {
		return match, refusal(software.CodeUnsupportedObjectVersion,
			"its code for %s has object version %d, which %s cannot load",
			o.Target, o.Version, a.rules.name(objector))
	}
	return match, nil
}

// relation says how code relates to a GPU. A stepping is named whether or not the runtime is
// patched for it, since an override can make use of it.
func (a acceptor) relation(code isa.Target, gpu *gpuKind) Match {
	switch {
	case !isa.FeaturesFit(code, gpu.Target):
		return None
	case code.Processor == gpu.Processor:
		return Exact
	case code.Processor == gpu.generic && a.rules.knows(rocr, gpu.generic):
		return Generic
	case isMisfiled(code.Processor, gpu.Processor) && a.rules.has(rocrMisfilesGFX1250):
		return Generic
	case a.rules.isStepping(code.Processor, gpu.Processor):
		return Stepping
	}
	return None
}

// isMisfiled reports whether code is of the generic family in which ROCr 7.14 wrongly puts a GPU.
func isMisfiled(code, gpu string) bool {
	return gpu == "gfx1250" && code == "gfx12-generic"
}

// allows reports whether the runtime loads code that relates to the GPU in this way.
func (a acceptor) allows(match Match, code isa.Target, withHIP bool) bool {
	switch match {
	case Exact:
		return true
	case Generic:
		return !withHIP || a.rules.has(hipGeneric)
	case Stepping:
		patch := a.rules.runtime.Stepping
		patched := patch.ROCr && (patch.HIP || !withHIP)
		return patched && a.rules.knows(rocr, code.Processor)
	}
	return false
}

// loadsVersion reports whether the runtime loads an object version, and if not, which layer objects.
func (a acceptor) loadsVersion(version int, withHIP bool) (objector layer, ok bool) {
	switch {
	case version == objectV6 && !a.rules.has(rocrObjectV6):
		return rocr, false
	case !withHIP, version == objectV4:
		return rocr, true
	case version == objectV6:
		return hip, a.rules.has(hipObjectV6)
	case version == objectV5:
		return hip, a.rules.has(hipObjectV5)
	}
	return comgr, a.rules.has(comgrOldObjects)
}
