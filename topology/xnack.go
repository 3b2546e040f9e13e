package topology

import (
	"io/fs"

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

func defaultRetry(processor, noretry string) Retry {
	v, ok := isa.VersionOf(processor)
	switch {
	case !ok:
		return RetryUnknown
	case v.Major < 9:
		return RetryIrrelevant
	case v.Major >= 10 && isa.Order(processor, "gfx1250") < 0:
		return RetryNever
	case noretry == "0", noretry != "1" && (processor == "gfx902" || processor == "gfx904" || processor == "gfx909" || processor == "gfx90c"):
		return RetryByDefault
	case processor == "gfx90a", Partitionable(processor):
		return RetryOnRequest
	}
	return RetryNever
}

func (d *discovery) retryOf(g *GPU) Retry {
	if g.Target.Processor == "gfx90a" {
		// A virtual function has this link, unless it was passed to a guest; its id tells then.
		if _, err := fs.ReadLink(d.root, DeviceDir(g.PCI)+"/physfn"); err == nil || g.DeviceID == 0x7410 {
			return RetryNever
		}
	}
	return defaultRetry(g.Target.Processor, d.noretry)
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

func (h *Host) setXNACK() {
	gpus := h.ComputeGPUs()
	mode := XNACK(gpus, isa.Unset)
	for _, g := range gpus {
		if g.Processor().HasXNACK() {
			g.Target.XNACK = mode
		}
	}
}
