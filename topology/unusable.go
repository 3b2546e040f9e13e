package topology

import (
	"cmp"
	"slices"
)

const (
	unsupportedReason = "KFD does not support this chip"
	// sriovHostDriver splits a card into virtual functions, each a PCI device for one virtual machine.
	sriovHostDriver = "gim"
)

// addCardsWithoutNodes adds the devices that have no readable KFD node: those that are hidden, and
// the cards that cannot compute.
func (d *discovery) addCardsWithoutNodes() {
	deal := d.dealHiddenNodes()
	devices := deal.devices
	unassigned := d.hiddenNodes - len(devices)
	for _, card := range d.cards {
		if deal.partitions[card.PCI].count() == 0 {
			card.State, card.Reason = d.whyUnusable(&card)
			devices = append(devices, card)
		}
	}
	slices.SortFunc(devices, func(a, b GPU) int {
		return cmp.Or(cmp.Compare(a.PCI, b.PCI), cmp.Compare(a.Partition, b.Partition))
	})
	for i := range devices {
		d.describeFromPCI(&devices[i], deal)
	}
	// A hidden node that fits no card is still a GPU, of which nothing more is known.
	for range unassigned {
		devices = append(devices, GPU{State: Hidden, Reason: hiddenReason, UUIDWithheld: true})
	}
	d.gpus = append(d.gpus, devices...)
}

// describeFromPCI fills in, as far as it can, what a KFD node would have told of a device.
func (d *discovery) describeFromPCI(g *GPU, deal *deal) {
	g.WavefrontSize = g.defaultWavefrontSize()
	if g.Partition == 0 {
		g.RenderNode = readRenderNode(d.root, g.PCI)
	}
	if g.State == Hidden {
		d.describeHidden(g, deal)
	}
}

// whyUnusable returns the state of a card that has no KFD node, and that state in words.
func (d *discovery) whyUnusable(card *GPU) (State, string) {
	switch card.Driver {
	case "amdgpu":
		return d.whyNoNode(card)
	case "":
		return d.whyNoDriver(card)
	case sriovHostDriver:
		return Passthrough, "it is bound to " + card.Driver + ", which shares it among virtual machines"
	case "vfio-pci", "pci-stub", "pciback":
		return Passthrough, "it is bound to " + card.Driver + ", for a virtual machine"
	case "radeon":
		return RadeonDriver, "it is bound to radeon, which offers no compute through KFD"
	}
	return OtherDriver, "it is bound to " + card.Driver + ", not to amdgpu"
}

// whyNoDriver is whyUnusable for a card that is bound to no driver.
func (d *discovery) whyNoDriver(card *GPU) (State, string) {
	switch {
	case d.isVirtualFunctionOnHost(card):
		return Passthrough, "it is an idle virtual function of SR-IOV, for a virtual machine"
	case card.isDisplayAPU():
		return NoDriver, "no driver is bound to this integrated GPU: it needs amdgpu only if it is to be used"
	}
	return NoDriver, "no driver is bound to it: load amdgpu, and read the kernel log if that fails"
}

// isVirtualFunctionOnHost reports whether a card is a part of another on this machine. Older snapshots
// lack the link that says so, and there the sign is a card on the same bus that gim drives.
func (d *discovery) isVirtualFunctionOnHost(card *GPU) bool {
	if HasPhysicalFunction(d.root, card.PCI) {
		return true
	}
	return slices.ContainsFunc(d.cards, func(other GPU) bool {
		return other.Driver == sriovHostDriver && busOf(other.PCI) == busOf(card.PCI)
	})
}

// whyNoNode is whyUnusable for a card that is bound to amdgpu.
func (d *discovery) whyNoNode(card *GPU) (State, string) {
	switch {
	case kfdSupportOf(card.Target.Processor) == neverSupported:
		return NoKFD, unsupportedReason
	case d.noKFD:
		return NoKFD, "/sys/class/kfd is absent: the kernel lacks CONFIG_HSA_AMD"
	case d.kfdFailed:
		return Unreadable, "a KFD node, probably its own, could not be read"
	case len(d.unfinished) > 0:
		return Unreadable, "amdgpu has not finished setting up a KFD node, probably its own: read the kernel log"
	case d.hiddenNodes > 0:
		return NoKFD, "KFD has fewer nodes than there are cards; " +
			"they are hidden, so the one that lacks a node may be another"
	}
	return NoKFD, "amdgpu made no KFD node for it; " + d.whySkipped(card)
}
