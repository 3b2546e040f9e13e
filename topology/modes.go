package topology

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
)

// partitionModes says how a card's dies and its memory are divided. A mode that is "" is not known.
type partitionModes struct {
	compute, memory                   string
	canChangeCompute, canChangeMemory bool
	computeRefused                    bool // as it is while the card is reset
}

// addModes gives a card its partition modes, if it has any.
func (d *discovery) addModes(card *GPU) {
	mayHaveModes := card.Target.Processor == "" || Partitionable(card.Target.Processor)
	if card.Driver != "amdgpu" || !mayHaveModes {
		return
	}
	modes := d.known.modes[card.PCI]
	// Reading a mode would wake a card that sleeps.
	if modes.incomplete() && PowerOf(d.root, card.PCI) == Active {
		modes.readMissing(d.root, DeviceDir(card.PCI))
		d.known.modes[card.PCI] = modes
	}
	card.ComputePartition = modes.compute
	card.MemoryPartition = modes.memory
	card.CanPartitionCompute = modes.canChangeCompute
	card.CanPartitionMemory = modes.canChangeMemory
}

func (m *partitionModes) incomplete() bool { return m.compute == "" || m.memory == "" }

// readMissing reads what is not known yet from a card's folder.
func (m *partitionModes) readMissing(root fs.FS, dir string) {
	if m.compute == "" {
		m.compute, m.computeRefused = readMode(root, dir+"/current_compute_partition")
		m.canChangeCompute = attr.Text(root, dir+"/available_compute_partition") != ""
	}
	if m.memory == "" {
		m.memory, _ = readMode(root, dir+"/current_memory_partition")
		m.canChangeMemory = attr.Text(root, dir+"/available_memory_partition") != ""
	}
}

// readMode returns a partition mode in lower case, or "". During a reset Linux 6.12 gives UNKNOWN,
// and later releases an error.
func readMode(root fs.FS, name string) (mode string, refused bool) {
	data, err := fs.ReadFile(root, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", false
	}
	mode = strings.ToLower(strings.TrimSpace(string(data)))
	if mode == "" || mode == "unknown" {
		return "", true
	}
	return mode, false
}

// refusesMode reports whether a card has a compute mode and does not tell which.
func (d *discovery) refusesMode(card *GPU) bool { return d.known.modes[card.PCI].computeRefused }

// partitionsOf returns how many devices a card can have in its mode. CPX gives one for each die,
// which is fewer on some cards.
func (d *discovery) partitionsOf(card *GPU) int {
	if d.refusesMode(card) {
		return maxPartitions
	}
	switch card.ComputePartition {
	case "dpx":
		return 2
	case "tpx":
		return 3
	case "qpx":
		return 4
	case "cpx":
		return maxPartitions
	}
	return 1
}
