package deviceid

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
	"github.com/gpu-agent/gpu-agent/topology"
)

// renderNode is an entry of /sys/class/drm.
type renderNode struct {
	name   string // "renderD128"
	parent string // the name of its device: a PCI address, or that of a platform device
}

func (n renderNode) onPartition() bool { return strings.HasPrefix(n.parent, partitionPrefix) }

// readRenderNodes returns the render nodes of all vendors, in the order of their numbers. It reads
// only links, and so asks nothing of a card.
func readRenderNodes(root fs.FS) ([]renderNode, error) {
	minors, err := attr.Numbered(root, drmClass, renderPrefix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // no graphics driver is loaded
	}
	if err != nil {
		return nil, err
	}
	var nodes []renderNode
	for _, minor := range minors {
		name := renderPrefix + strconv.Itoa(minor)
		target, err := fs.ReadLink(root, path.Join(drmClass, name))
		if err != nil {
			return nil, err
		}
		// The link leads to PARENT/drm/NAME.
		parent := path.Base(path.Dir(path.Dir(target)))
		nodes = append(nodes, renderNode{name: name, parent: parent})
	}
	return nodes, nil
}

// devicesOf returns the device of each render node that has one, by the node's name.
func devicesOf(nodes []renderNode, host *topology.Host) map[string]Device {
	devices := map[string]Device{}
	for _, pci := range cardsWithoutKFD(host) {
		for partition, node := range nodesByOrder(nodes, pci) {
			devices[node.name] = Device{PCI: pci, Partition: partition}
		}
	}
	// What KFD says is certain, and so comes last.
	for _, g := range host.GPUs {
		if g.PCI != "" && g.RenderNode != "" {
			devices[g.RenderNode] = Device{PCI: g.PCI, Partition: g.Partition}
		}
	}
	return devices
}

// cardsWithoutKFD returns the address of each card that has a device which KFD does not describe.
func cardsWithoutKFD(host *topology.Host) []string {
	var cards []string
	for _, g := range host.GPUs {
		if g.PCI != "" && g.KFDNode == nil && !slices.Contains(cards, g.PCI) {
			cards = append(cards, g.PCI)
		}
	}
	return cards
}

// nodesByOrder returns a card's render nodes, one for each partition that it could have. The kernel
// makes the card's own node, and right after it those of its partitions (amdgpu_xcp_dev_alloc).
func nodesByOrder(nodes []renderNode, pci string) []renderNode {
	first := slices.IndexFunc(nodes, func(n renderNode) bool { return n.parent == pci })
	if first < 0 {
		return nil
	}
	ofCard := []renderNode{nodes[first]}
	for _, node := range nodes[first+1:] {
		if !node.onPartition() || len(ofCard) > lastPartition {
			break
		}
		ofCard = append(ofCard, node)
	}
	return ofCard
}
