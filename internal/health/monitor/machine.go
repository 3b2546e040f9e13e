package monitor

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"syscall"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
	"github.com/gpu-agent/gpu-agent/topology"
)

const bootIDFile = "proc/sys/kernel/random/boot_id"

// identify reads only what any user may, so that the daemon and root agree.
func identify(root fs.FS, host *topology.Host) health.Machine {
	machine := health.Machine{
		Boot:    attr.Text(root, bootIDFile),
		ID:      digest(attr.Text(root, "etc/machine-id")),
		Product: attr.Text(root, "sys/class/dmi/id/product_name"),
	}
	if machine.Boot == "" {
		// A container is often given the host's sys alone, but it shares the host's boot.
		machine.Boot = attr.Text(sysfs.Dir("/"), bootIDFile)
	}
	for _, card := range host.Cards() {
		if card.UUID != "" {
			machine.Serials = append(machine.Serials, digest(card.UUID))
		}
	}
	return machine
}

// digest stands for an id that is not to be shown, as machine-id(5) asks. It keeps "" as it is.
func digest(id string) string {
	const length = 8
	if id == "" {
		return ""
	}
	sum := sha256.Sum256([]byte("gpu-agent " + id))
	return hex.EncodeToString(sum[:length])
}

// incidentalCards returns the cards that do not count towards a node's number: an integrated GPU
// that is left unused, and the virtual functions that an SR-IOV host makes of its own cards.
func incidentalCards(root fs.FS, host *topology.Host) map[string]bool {
	incidental := map[string]bool{}
	for _, card := range host.Cards() {
		isUnused := card.IsIntegrated() && !card.Compute() && !card.Faulty()
		incidental[card.PCI] = isUnused || topology.HasPhysicalFunction(root, card.PCI)
	}
	return incidental
}

// driverLoad returns the inode of the folder with a card's error counters, or 0. The driver makes
// that folder each time it takes the card, and sysfs does not use an inode's number again.
func driverLoad(root fs.FS, pci string) uint64 {
	info, err := fs.Lstat(root, topology.DeviceDir(pci)+"/ras")
	if err != nil {
		return 0
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0
	}
	return stat.Ino
}
