package topology

import (
	"io/fs"
	"slices"

	"github.com/gpu-agent/gpu-agent/isa"
)

// Retry says when the kernel lets a GPU retry page faults, which xnack needs. The rules are
// those of kfd_process_xnack_mode and amdgpu_gmc_noretry_set.
type Retry uint8

// The kinds of Retry.
const (
	RetryUnknown    Retry = iota
	RetryIrrelevant       // before gfx9: the GPU has no say
	RetryNever
	RetryOnRequest // with HSA_XNACK=1
	RetryByDefault
)

// The values of amdgpu's module parameter noretry that overrule its choice for each chip.
const (
	noretryOff = "0"
	noretryOn  = "1"
)

// retriesByDefault lists the processors for which amdgpu chooses to retry.
var retriesByDefault = []string{"gfx902", "gfx904", "gfx909", "gfx90c"}

// retryFor returns what the kernel does for a processor, given the module parameter.
func retryFor(processor, noretry string) Retry {
	v, ok := isa.VersionOf(processor)
	switch {
	case !ok:
		return RetryUnknown
	case v.Major < 9:
		return RetryIrrelevant
	case v.Major >= 10 && isa.Order(processor, "gfx1250") < 0:
		return RetryNever
	case noretry == noretryOff:
		return RetryByDefault
	case noretry != noretryOn && slices.Contains(retriesByDefault, processor):
		return RetryByDefault
	case processor == "gfx90a", Partitionable(processor):
		return RetryOnRequest
	}
	return RetryNever
}

func (d *discovery) retryOf(g *GPU) Retry {
	if g.Target.Processor == "gfx90a" && isVirtualMI200(d.root, g) {
		return RetryNever
	}
	return retryFor(g.Target.Processor, d.noretry)
}

// isVirtualMI200 reports whether a gfx90a is a virtual function of SR-IOV. On the host it links to
// its physical function. In a guest only its device id tells.
func isVirtualMI200(root fs.FS, g *GPU) bool {
	const virtualDeviceID = 0x7410
	return HasPhysicalFunction(root, g.PCI) || g.DeviceID == virtualDeviceID
}

// XNACK returns the mode of a process that may open the given GPUs and has asked, through
// HSA_XNACK, for request. There is one mode for all its GPUs. Unset means that it is not known.
func XNACK(gpus []*GPU, request isa.Feature) isa.Feature {
	if request == isa.Off {
		return isa.Off
	}
	mode := isa.On
	for _, g := range gpus {
		switch {
		case g.Retry == RetryNever, g.Retry == RetryOnRequest && request != isa.On:
			return isa.Off
		case g.Retry == RetryUnknown:
			mode = isa.Unset
		}
	}
	return mode
}

// setXNACK gives each GPU's target the mode of a process that asks for none.
func (h *Host) setXNACK() {
	gpus := h.ComputeGPUs()
	mode := XNACK(gpus, isa.Unset)
	for _, g := range gpus {
		if g.Processor().HasXNACK() {
			g.Target.XNACK = mode
		}
	}
}
