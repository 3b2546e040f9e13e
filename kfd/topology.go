// Package kfd reads the files of the amdgpu compute driver under /sys/class/kfd.
//
// That driver, the Kernel Fusion Driver, lists each CPU and each GPU that can compute as a numbered
// node. ROCm finds its GPUs in that list, so a card without a node cannot be used.
//
// Every function takes the machine's root, such as os.DirFS("/"). The kernel's side is in
// drivers/gpu/drm/amd/amdkfd/kfd_topology.c and kfd_process.c.
//
// This package is not stable: it may change in any release. The module's api/stable.txt lists what is.
package kfd

import (
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
)

const topologyDir = "sys/class/kfd/kfd/topology"

// ErrChanging reports a topology that the kernel rebuilt during every attempt to read it.
var ErrChanging = errors.New("the KFD topology kept changing while it was read")

// Generation returns generation_id, which changes when a node comes or goes, or "" without KFD.
func Generation(root fs.FS) string { return attr.Text(root, topologyDir+"/generation_id") }

// Nodes returns the nodes in the order of their ids. A node that cannot be read carries its
// error. Without KFD the error is fs.ErrNotExist.
//
// The kernel rebuilds every node's folder on any change, and publishes a new node before it has
// filled it in, so Nodes reads again until it sees a settled topology.
func Nodes(root fs.FS) ([]Node, error) {
	const (
		attempts = 5
		pause    = 5 * time.Millisecond // times the number of the attempt
	)
	for attempt := 1; ; attempt++ {
		before := Generation(root)
		nodes, err := readNodes(root)
		rebuilt := Generation(root) != before
		if !rebuilt && settled(nodes) {
			return nodes, err
		}
		if attempt == attempts {
			if rebuilt {
				err = ErrChanging
			}
			return nodes, err
		}
		time.Sleep(time.Duration(attempt) * pause)
	}
}

// settled reports whether no node was being added or removed while it was read.
func settled(nodes []Node) bool {
	for i := range nodes {
		err := nodes[i].Err
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) || errors.Is(err, errUnfinished) {
			return false
		}
	}
	return true
}

func readNodes(root fs.FS) ([]Node, error) {
	ids, err := attr.Numbered(root, topologyDir+"/nodes", "")
	nodes := make([]Node, len(ids))
	// A card's partitions share its links, and each of them has many, so they are read once.
	hasLinks := map[cardAddress]bool{}
	for i, id := range ids {
		node := &nodes[i]
		node.ID = id
		node.Err = node.read(root)
		if node.IsGPU() && node.HiveID != 0 && !hasLinks[node.card()] {
			hasLinks[node.card()] = true
			node.XGMIPeers, node.AllPeersRead = readXGMILinks(root, nodeDir(id))
		}
	}
	return nodes, err
}
