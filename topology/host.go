// Package topology joins KFD, PCI and DRM into a host: its AMD GPUs, their partitions and links,
// and the reason why a card cannot compute.
//
// PCI lists every card, but says little of it. KFD, the compute driver, describes each device that
// can compute, but hides those that the reader may not use. So [Discover] starts from the cards, adds
// what each KFD node says, and then accounts for the cards that are left.
//
// It reads sysfs only, and nothing there that wakes a sleeping GPU.
//
// Only the names that the module's api/stable.txt lists are stable. The others may change in any release.
package topology

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gpu-agent/gpu-agent/isa"
)

// State says whether a GPU can compute, and if not, why.
type State string

// The states. Ready and Hidden GPUs are compute GPUs.
const (
	Ready        State = "ready"
	Hidden       State = "hidden"        // the reader's device cgroup denies its KFD node
	NoKFD        State = "no-kfd"        // bound to amdgpu, without a KFD node
	NoDriver     State = "no-driver"     // bound to no driver
	Passthrough  State = "passthrough"   // reserved for virtual machines
	RadeonDriver State = "radeon-driver" // bound to radeon, which has no KFD
	OtherDriver  State = "other-driver"
	Unreadable   State = "unreadable" // its KFD node could not be read
)

// Host is one machine.
type Host struct {
	GPUs []GPU // those with a KFD node in KFD's order, then the others by PCI address

	DriverVersion    string // empty for the in-tree driver
	DriverSrcVersion string
}

// GPU is a schedulable device: a whole card, or one partition of it. A zero or nil field is not
// known, Partition excepted.
type GPU struct {
	PCI        string `json:"pci,omitempty"`
	Partition  int    `json:"partition"`
	KFDNode    *int   `json:"kfd_node,omitempty"`
	RenderNode string `json:"render_node,omitempty"`
	UUID       string `json:"uuid,omitempty"`
	Name       string `json:"name,omitempty"`
	State      State  `json:"state"`
	Reason     string `json:"reason,omitempty"` // the state in words, unless it is Ready

	// Target has the features that a process gets by default.
	Target           isa.Target `json:"target_id,omitzero"`
	ComputeUnits     int        `json:"compute_units,omitempty"`
	SIMDs            int        `json:"simds,omitempty"`
	WavefrontSize    int        `json:"wavefront_size,omitempty"`
	VRAMBytes        uint64     `json:"vram_bytes,omitempty"`         // a partition's share, or an APU's carve-out
	ComputePoolBytes uint64     `json:"compute_pool_bytes,omitempty"` // what an APU may allocate
	Integrated       *bool      `json:"integrated,omitempty"`
	NUMANode         *int       `json:"numa_node,omitempty"`
	Hive             int        `json:"xgmi_hive,omitempty"` // counted from 1 on each machine
	Links            []Link     `json:"xgmi_links,omitempty"`

	DeviceID         uint16 `json:"-"`
	Driver           string `json:"driver,omitempty"`
	ComputePartition string `json:"compute_partition,omitempty"` // "cpx"
	MemoryPartition  string `json:"memory_partition,omitempty"`  // "nps1"

	// AllLinksKnown says that Links lacks none of the card's peers.
	AllLinksKnown bool `json:"-"`
	// NameByID is the name that the device id alone gives, where Name is more exact.
	NameByID string `json:"-"`
	// CanPartitionCompute and CanPartitionMemory say whether the card offers other modes.
	CanPartitionCompute, CanPartitionMemory bool `json:"-"`
	// Accelerator says that a card of no known processor is made for computing, by its PCI class.
	Accelerator bool `json:"-"`
	// RuntimeNode is the n of HSA_OVERRIDE_GFX_VERSION_n: CPU nodes count, hidden ones do not.
	RuntimeNode int `json:"-"`
	// UUIDWithheld says that the GPU may have a UUID, which a snapshot or a description lacks.
	UUIDWithheld bool `json:"-"`
	// OldWaveSaveArea says that the kernel was not seen to export cwsr_size.
	OldWaveSaveArea bool `json:"-"`
	// Retry says whether the GPU lets a process have xnack.
	Retry Retry `json:"-"`
}

// LabelName returns the name for labels and metrics. Selectors and queries match on it, so it does
// not change when a card's exact model becomes known.
func (g *GPU) LabelName() string { return cmp.Or(g.NameByID, g.Name) }

// Link is an XGMI link to another card.
type Link struct {
	To             string `json:"to"` // PCI address
	Weight         int    `json:"weight,omitempty"`
	BytesPerSecond int64  `json:"bytes_per_second,omitempty"`
}

// Compute reports whether a workload that is given the GPU can use it.
func (g *GPU) Compute() bool { return g.State == Ready || g.State == Hidden }

// Faulty reports whether the GPU ought to compute and does not. A card that was set aside for a
// virtual machine, or is too old for KFD, is not faulty. Nor is a Ryzen's own GPU that is left unused.
func (g *GPU) Faulty() bool {
	switch g.State {
	case Unreadable:
		return true
	case NoKFD, NoDriver:
		if g.isDisplayAPU() {
			return false
		}
		return g.Accelerator || kfdSupportOf(g.Target.Processor) == alwaysSupported
	}
	return false
}

// computeAPUs are the processors of the APUs that are bought to compute: MI300A and Strix Halo.
var computeAPUs = []string{"gfx942", "gfx1151"}

// isDisplayAPU reports whether the GPU merely comes with a CPU, as in servers that never load amdgpu.
func (g *GPU) isDisplayAPU() bool {
	return g.IsIntegrated() && !slices.Contains(computeAPUs, g.Target.Processor)
}

// IsIntegrated reports whether the GPU is known to be part of an APU.
func (g *GPU) IsIntegrated() bool { return g.Integrated != nil && *g.Integrated }

// MemoryBytes returns what a workload can allocate on the GPU, or 0 if that is not known.
func (g *GPU) MemoryBytes() uint64 {
	if g.IsIntegrated() {
		return g.ComputePoolBytes
	}
	return g.VRAMBytes
}

// Processor returns the table's row for the GPU, which is nearly empty for one that it lacks.
func (g *GPU) Processor() isa.Processor {
	p, _ := isa.Lookup(g.Target.Processor)
	return p
}

// defaultWavefrontSize returns what the table gives for the GPU's processor, or 0.
func (g *GPU) defaultWavefrontSize() int {
	sizes := g.Processor().Traits().WavefrontSizes()
	if len(sizes) == 0 {
		return 0
	}
	return sizes[0]
}

// ComputeGPUs returns the GPUs that can be given to a workload.
func (h *Host) ComputeGPUs() []*GPU {
	var gpus []*GPU
	for i := range h.GPUs {
		if h.GPUs[i].Compute() {
			gpus = append(gpus, &h.GPUs[i])
		}
	}
	return gpus
}

// Cards returns the first device of each card whose PCI address is known.
func (h *Host) Cards() []*GPU {
	var cards []*GPU
	seen := map[string]bool{}
	for i := range h.GPUs {
		g := &h.GPUs[i]
		if g.PCI != "" && !seen[g.PCI] {
			seen[g.PCI] = true
			cards = append(cards, g)
		}
	}
	return cards
}

// MarshalJSON adds the other names of the GPU's target, and its traits.
func (g GPU) MarshalJSON() ([]byte, error) {
	type fields GPU // it lacks this method, which would call itself
	p := g.Processor()
	var deviceID string
	if g.DeviceID != 0 {
		deviceID = fmt.Sprintf("%04x", g.DeviceID)
	}
	return json.Marshal(struct {
		fields
		DeviceID  string     `json:"device_id,omitempty"`
		Processor string     `json:"processor,omitempty"`
		ISA       string     `json:"isa,omitempty"`
		Generic   string     `json:"generic,omitempty"`
		Family    string     `json:"family,omitempty"`
		Traits    isa.Traits `json:"traits,omitzero"`
	}{
		fields:    fields(g),
		DeviceID:  deviceID,
		Processor: p.Name,
		ISA:       g.Target.Triple(),
		Generic:   p.Generic,
		Family:    p.Family,
		Traits:    p.Traits(),
	})
}
