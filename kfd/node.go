package kfd

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
)

const (
	vendorAMD    = 0x1002
	functionBits = 0b111 // of a location_id
	maxBanks     = 64    // far more than any GPU has

	// The values of heap_type that are a GPU's own memory: what the CPU can see, and the rest.
	heapPublic  = 1
	heapPrivate = 2
	// The type of an io_link for XGMI, the direct connection between cards.
	linkXGMI = 11
)

var errUnfinished = errors.New("the driver has not finished setting it up")

// Node is topology/nodes/N: a CPU, a GPU, one partition of a GPU, or an old APU that is both.
type Node struct {
	ID int
	Properties
	MemoryBytes  uint64 // the sum of the GPU's own mem_banks; 0 if it lists none
	XGMIPeers    []Link // read only for the first partition of a card in a hive
	AllPeersRead bool   // XGMIPeers lacks none
	Err          error  // why the node could not be read
}

// Link is an XGMI entry of io_links.
type Link struct {
	To           int // node id
	Weight       int
	MaxBandwidth int // MB/s; 0 if unknown
}

// IsGPU reports whether the node is a readable AMD GPU.
func (n *Node) IsGPU() bool { return n.Err == nil && n.SIMDCount > 0 && n.VendorID == vendorAMD }

// Hidden reports whether the reader's device cgroup denies the node, which only GPUs can be.
func (n *Node) Hidden() bool { return errors.Is(n.Err, fs.ErrPermission) }

// Unfinished reports whether the driver has published the node and not filled it in. If setting up
// the GPU has failed, it stays so.
func (n *Node) Unfinished() bool { return errors.Is(n.Err, errUnfinished) }

// cardAddress is a PCI address without its function, and so the same for all partitions of a card.
type cardAddress struct{ domain, location uint64 }

func (n *Node) card() cardAddress {
	return cardAddress{domain: n.Domain, location: n.LocationID &^ functionBits}
}

func nodeDir(id int) string { return topologyDir + "/nodes/" + strconv.Itoa(id) }

// read fills in the properties and the memory of the node with n's id.
func (n *Node) read(root fs.FS) error {
	dir := nodeDir(n.ID)
	if err := readProperties(root, dir, n.set); err != nil {
		return err
	}
	// A GPU has no vendor until the kernel has filled in its node.
	if n.SIMDCount > 0 && n.VendorID == 0 && n.CPUCores == 0 {
		return fmt.Errorf("%s: %w", dir, errUnfinished)
	}
	if n.IsGPU() {
		n.MemoryBytes = readMemory(root, dir, int(min(n.memBanks, maxBanks)))
	}
	return nil
}

// readMemory sums a GPU's own memory banks. It returns 0 if one of them cannot be read, since a
// partial sum would be a wrong one.
func readMemory(root fs.FS, dir string, banks int) uint64 {
	var total uint64
	for bank := range banks {
		var heap, size uint64
		err := readProperties(root, dir+"/mem_banks/"+strconv.Itoa(bank), func(key []byte, value uint64) {
			switch string(key) {
			case "heap_type":
				heap = value
			case "size_in_bytes":
				size = value
			}
		})
		if err != nil {
			return 0
		}
		if heap == heapPublic || heap == heapPrivate {
			total += size
		}
	}
	return total
}

// readXGMILinks returns a node's links to its peers, and whether those are all. Every GPU has a link
// to a CPU at least, so a node that lists none is one whose links are not known.
func readXGMILinks(root fs.FS, dir string) (links []Link, all bool) {
	ids, listErr := attr.Numbered(root, dir+"/io_links", "")
	all = listErr == nil && len(ids) > 0
	for _, id := range ids {
		var link Link
		var kind uint64
		err := readProperties(root, dir+"/io_links/"+strconv.Itoa(id), func(key []byte, value uint64) {
			switch string(key) {
			case "type":
				kind = value
			case "node_to":
				link.To = int(value)
			case "weight":
				link.Weight = int(value)
			case "max_bandwidth":
				link.MaxBandwidth = int(value)
			}
		})
		if err != nil {
			all = false
		} else if kind == linkXGMI {
			links = append(links, link)
		}
	}
	return links, all
}
