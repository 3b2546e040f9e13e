package topology

import (
	"io/fs"

	"github.com/gpu-agent/gpu-agent/kfd"
)

// Follower discovers one machine again and again. It remembers what a card hides while it is reset,
// and reads a card's partition modes only when KFD's topology has changed or they are not known:
// each such read goes to the hardware, and in Linux 6.12 can put a warning in the kernel log.
//
// The zero value is ready to use, by one goroutine at a time.
type Follower struct {
	version topologyVersion
	known   *cardMemory
}

// topologyVersion changes whenever a card is partitioned anew. The generation alone would miss a
// reload of the driver, which starts it again from 0.
type topologyVersion struct {
	generation string
	nodes      int
}

// cardMemory holds, by PCI address, what cannot change while KFD's topology stays the same.
type cardMemory struct {
	modes      map[string]partitionModes
	hasSRAMECC map[string]bool
}

func newCardMemory() *cardMemory {
	return &cardMemory{modes: map[string]partitionModes{}, hasSRAMECC: map[string]bool{}}
}

// Discover is like the function [Discover].
func (f *Follower) Discover(root fs.FS) (*Host, error) {
	// The generation is read first, so that a change during this call is seen by the next.
	version := topologyVersion{generation: kfd.Generation(root)}
	nodes, kfdErr := kfd.Nodes(root)
	version.nodes = len(nodes)
	if version != f.version || version.generation == "" {
		f.version = version
		f.known = newCardMemory()
	}
	return discover(root, nodes, kfdErr, f.known)
}
