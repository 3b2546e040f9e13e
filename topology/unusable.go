package topology

import (
	"cmp"
	"slices"
)

const (
	maxPartitions = 8
	hiddenReason  = "the device cgroup denies this process its render node, so only PCI describes it"
)

// partitionsOf returns how many devices the card's mode allows. CPX gives one for each die,
// which is fewer on some cards.
func partitionsOf(card *GPU) int {
	return cmp.Or(map[string]int{"dpx": 2, "tpx": 3, "qpx": 4, "cpx": maxPartitions}[card.ComputePartition], 1)
}

// addCardsWithoutNodes lists the devices that have no readable KFD node. A hidden node tells
// nothing of itself, so the hidden nodes are dealt out to the cards that lack some.
func (d *discovery) addCardsWithoutNodes() {
	present := map[string]*[maxPartitions]bool{}
	for i := range d.cards {
		present[d.cards[i].PCI] = new([maxPartitions]bool)
	}
	for i := range d.gpus {
		if card := present[d.gpus[i].PCI]; card != nil {
			card[d.gpus[i].Partition] = true
		}
	}
	var extra []GPU
	left := d.hidden
	for _, likelihood := range []support{always, sometimes} {
		for partition := range maxPartitions {
			for _, g := range d.cards {
				if left > 0 && g.Driver == "amdgpu" && kfdSupports(g.Target.Processor) == likelihood &&
					partition < partitionsOf(&g) && !present[g.PCI][partition] {
					left--
					present[g.PCI][partition] = true
					g.Partition, g.State, g.Reason = partition, Hidden, hiddenReason
					extra = append(extra, g)
				}
			}
		}
	}
	for _, g := range d.cards {
		if *present[g.PCI] == [maxPartitions]bool{} {
			g.State, g.Reason = d.whyUnusable(&g)
			extra = append(extra, g)
		}
	}
	slices.SortFunc(extra, func(a, b GPU) int { return cmp.Or(cmp.Compare(a.PCI, b.PCI), a.Partition-b.Partition) })
	for i := range extra {
		d.describeFromPCI(&extra[i], present[extra[i].PCI])
	}
	for range left {
		extra = append(extra, GPU{State: Hidden, Reason: hiddenReason, UUIDWithheld: true})
	}
	d.gpus = append(d.gpus, extra...)
}

func (d *discovery) describeFromPCI(g *GPU, partitions *[maxPartitions]bool) {
	p := g.Processor()
	if sizes := p.Traits().WavefrontSizes(); len(sizes) > 0 {
		g.WavefrontSize = sizes[0]
	}
	if g.Partition == 0 {
		g.RenderNode = readRenderNode(d.root, g.PCI)
	}
	if g.State != Hidden {
		return
	}
	if p.HasSRAMECC() {
		g.Target.SRAMECC = readSRAMECC(d.root, g.PCI)
	}
	g.Retry = d.retryOf(g)
	count := uint64(0)
	for _, present := range partitions {
		if present {
			count++
		}
	}
	// One partition short of a power of two is a card that ran out of DRM minors.
	if count == maxPartitions-1 {
		count++
	}
	g.VRAMBytes /= count
}

func (d *discovery) whyUnusable(g *GPU) (State, string) {
	switch g.Driver {
	case "":
		return NoDriver, "no driver is bound to it: load amdgpu, and read the kernel log if that fails"
	case "vfio-pci", "pci-stub", "pciback":
		return Passthrough, "it is bound to " + g.Driver + ", for a virtual machine"
	case "radeon":
		return RadeonDriver, "it is bound to radeon, which offers no compute through KFD"
	case "amdgpu":
	default:
		return OtherDriver, "it is bound to " + g.Driver + ", not to amdgpu"
	}
	switch {
	case kfdSupports(g.Target.Processor) == never:
		return NoKFD, "KFD does not support this chip"
	case d.noKFD:
		return NoKFD, "/sys/class/kfd is absent: the kernel lacks CONFIG_HSA_AMD"
	case d.unreadable > 0 || d.kfdFailed:
		return Unreadable, "a KFD node, probably its own, could not be read"
	case d.hidden > 0:
		return NoKFD, "KFD has fewer nodes than there are cards; they are hidden, so the one that lacks a node may be another"
	}
	return NoKFD, "amdgpu made no KFD node for it (no PCIe atomics, or a chip newer than the kernel): read the kernel log"
}
