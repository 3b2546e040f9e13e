// Package deviceid joins the names that AMD's device plugin and AMD's DRA driver give to devices
// with the cards and partitions of a host.
//
// Both go by render nodes. A card's own render node serves its first partition. Each further
// partition has one on a platform device, amdgpu_xcp_N, which has no link to the card.
package deviceid

import (
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/topology"
)

const (
	drmClass        = "sys/class/drm"
	renderPrefix    = "renderD"
	partitionPrefix = "amdgpu_xcp"
	lastPartition   = 7
)

// Device is a card, or one partition of it.
type Device struct {
	PCI       string
	Partition int
}

// Table gives the device behind each name. It keeps the names of a card that is gone, since the
// kubelet and the device plugin go on using them. The zero value is empty and ready for use.
type Table struct {
	byPluginID   map[string]Device
	byRenderNode map[string]Device
}

// Learn adds the names that the host's devices have now. The host was read from
// machine, which is a folder that holds sys/, or a snapshot.
func (t *Table) Learn(machine string, host *topology.Host) error {
	root, err := sysfs.Open(machine)
	if err != nil {
		t.learnCards(host)
		return err
	}
	return t.LearnFrom(root, host)
}

// learnCards adds the names that need no sysfs.
func (t *Table) learnCards(host *topology.Host) {
	if t.byPluginID == nil {
		t.byPluginID = map[string]Device{}
		t.byRenderNode = map[string]Device{}
	}
	for _, card := range host.Cards() {
		t.byPluginID[card.PCI] = Device{PCI: card.PCI}
	}
}

// LearnFrom is Learn for a machine that is open already.
func (t *Table) LearnFrom(root fs.FS, host *topology.Host) error {
	t.learnCards(host)
	nodes, err := readRenderNodes(root)
	if err != nil {
		return fmt.Errorf("reading the render nodes: %w", err)
	}
	devices := devicesOf(nodes, host)
	for _, node := range nodes {
		device, known := devices[node.name]
		switch {
		case known && node.onPartition():
			t.byPluginID[node.parent] = device
		case !known && !node.onPartition():
			delete(t.byRenderNode, node.name) // the name has passed to another vendor's card
		}
	}
	maps.Copy(t.byRenderNode, devices)
	return nil
}

// ByPluginID returns the device for an id of the device plugin: a PCI address, or amdgpu_xcp_N.
func (t *Table) ByPluginID(id string) (Device, bool) {
	device, known := t.byPluginID[id]
	return device, known
}

// draName matches gpu-CARD-RENDER, with the numbers of /dev/dri/cardN and /dev/dri/renderDN. See
// CanonicalName in cmd/gpu-kubeletplugin of ROCm/k8s-gpu-dra-driver.
const draName = `^gpu-\d+-(\d+)$`

// ByDRAName returns the device for a name of the DRA driver.
func (t *Table) ByDRAName(name string) (Device, bool) {
	match := draPattern().FindStringSubmatch(name)
	if match == nil {
		return Device{}, false
	}
	device, known := t.byRenderNode[renderPrefix+match[1]]
	return device, known
}

var draPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(draName) })

// PluginIDs returns the device plugin's ids for a card and all its partitions.
func (t *Table) PluginIDs(pci string) []string {
	ids := []string{pci}
	for _, id := range slices.Sorted(maps.Keys(t.byPluginID)) {
		if id != pci && t.byPluginID[id].PCI == pci {
			ids = append(ids, id)
		}
	}
	return ids
}
