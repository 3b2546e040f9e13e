package topology

import (
	"slices"

	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
	"github.com/gpu-agent/gpu-agent/isa"
)

// The causes for which KFD skips a card that amdgpu drives. Only the kernel log says for certain.
const (
	causeAtomics = "it needs PCIe atomics, which its slot or virtual machine probably lacks: " +
		"use a slot that is wired to the CPU"
	causeAtomicsOrFirmware = "its firmware needs PCIe atomics, which its slot or virtual machine probably lacks: " +
		"update linux-firmware, or use a slot that is wired to the CPU"
	causeOldKernel = "it does not need PCIe atomics, so the kernel is probably too old for it: " +
		"update the kernel or amdgpu"
	causeSetUp        = "the kernel supports its like, so setting it up failed: read the kernel log"
	causeExperimental = "KFD takes this chip only with amdgpu.exp_hw_support=1"
	causeOldAPU       = "KFD takes this APU only on some kernels, with the IOMMU on: read the kernel log"
	causeUnknown      = "no PCIe atomics, or a chip newer than the kernel: read the kernel log"
)

// firmwareWithoutAtomics gives, for the generations of cards in which that depends on it, the first
// version of the compute firmware (MEC) that works without PCIe atomics. The source is
// kfd_device_info_init.
var firmwareWithoutAtomics = []struct {
	first, last string
	version     int64
}{
	{first: "gfx1010", last: "gfx1013", version: 145},
	{first: "gfx1030", last: "gfx1036", version: 92},
	{first: "gfx1100", last: "gfx1103", version: 509},
	{first: "gfx1200", last: "gfx1201", version: 2090},
}

// whySkipped returns the likely cause for which KFD made no node for a card.
func (d *discovery) whySkipped(card *GPU) string {
	processor := card.Target.Processor
	version, known := isa.VersionOf(processor)
	switch {
	case !known:
		return causeUnknown
	case processor == "gfx701":
		return causeExperimental
	case version.Major < 9 && card.IsIntegrated():
		return causeOldAPU
	case version.Major < 9:
		return causeAtomics
	case version.Major == 9, card.IsIntegrated():
		return d.causeWithoutAtomics(card)
	}
	return d.causeByFirmware(card)
}

// causeByFirmware is whySkipped for a card that needs atomics only with old firmware. The driver
// gives the version from memory, so reading it wakes no card.
func (d *discovery) causeByFirmware(card *GPU) string {
	firmware, err := attr.Int(d.root, DeviceDir(card.PCI)+"/fw_version/mec_fw_version")
	if err != nil || firmware == 0 {
		return causeUnknown
	}
	processor := card.Target.Processor
	for _, row := range firmwareWithoutAtomics {
		if isa.Order(processor, row.first) < 0 || isa.Order(processor, row.last) > 0 {
			continue
		}
		if firmware < row.version {
			return causeAtomicsOrFirmware
		}
		return d.causeWithoutAtomics(card)
	}
	return causeUnknown
}

// causeWithoutAtomics is whySkipped for a card that needs no atomics.
func (d *discovery) causeWithoutAtomics(card *GPU) string {
	isAlike := func(g GPU) bool { return g.Target.Processor == card.Target.Processor }
	if slices.ContainsFunc(d.gpus, isAlike) {
		return causeSetUp
	}
	return causeOldKernel
}
