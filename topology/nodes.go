package topology

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/kfd"
)

// lowestRealUniqueID tells a GPU's own unique_id from the small number that a snapshot puts in its place.
const lowestRealUniqueID = 4096

// addNodes adds a GPU for each KFD node that is one, and returns the errors of those that could
// not be read.
func (d *discovery) addNodes(nodes []kfd.Node) []error {
	var errs []error
	for i := range nodes {
		node := &nodes[i]
		switch {
		case node.IsGPU():
			d.gpus = append(d.gpus, d.gpuOf(node))
		case node.Hidden():
			d.hiddenNodes++
		case node.Unfinished():
			d.unfinished = append(d.unfinished, node.Err)
		case node.Err != nil:
			d.kfdFailed = true
			errs = append(errs, node.Err)
		}
	}
	return errs
}

// gpuOf joins a node with its card. Nodes must come in KFD's order.
func (d *discovery) gpuOf(node *kfd.Node) GPU {
	reported := reportedProcessor(node)
	g := d.cardOf(node, reported)
	g.State = Ready
	g.KFDNode = new(node.ID)
	g.RuntimeNode = node.ID - d.hiddenNodes
	g.Hive = d.hiveNumber(node.HiveID)
	g.setTarget(node, reported)
	g.setIdentity(node)
	g.setSizes(node, d.partitionsOf(&g))
	g.Retry = d.retryOf(&g)
	if !node.SVM() && g.Retry != RetryIrrelevant {
		g.Retry = RetryNever
	}
	return g
}

// reportedProcessor returns the kernel's name for a node's processor, or "" before Linux 5.15.
func reportedProcessor(node *kfd.Node) string {
	if node.GFXTargetVersion == 0 {
		return ""
	}
	return isa.FromKFD(uint32(node.GFXTargetVersion)).Name()
}

// setTarget settles the processor as ROCr does, and what follows from it.
func (g *GPU) setTarget(node *kfd.Node, reported string) {
	if reported != "" && !rocrPrefersItsTable(reported, chipByID(g.DeviceID).processor) {
		g.Target.Processor = reported
	}
	if g.Integrated == nil {
		g.Integrated = integratedByProcessor(g.Target.Processor)
	}
	// A kernel that reports no processor has sramecc in another bit, so there a clear bit says nothing.
	if g.Processor().HasSRAMECC() && (node.SRAMECC() || reported != "") {
		g.Target.SRAMECC = isa.FeatureOf(node.SRAMECC())
	}
}

// rocrPrefersItsTable reports whether ROCr trusts its own table of PCI ids, which ends at gfx1035,
// over the kernel. They can differ: Linux 5.15 calls Renoir gfx902, and ROCr gfx90c.
func rocrPrefersItsTable(reported, byDeviceID string) bool {
	v, _ := isa.VersionOf(reported)
	return byDeviceID != "" && v.Major <= 10 && isa.Order(byDeviceID, "gfx1035") <= 0
}

func (g *GPU) setIdentity(node *kfd.Node) {
	if node.RenderMinor != 0 {
		g.RenderNode = renderNode(int(node.RenderMinor))
	}
	g.UUIDWithheld = node.UniqueID > 0 && node.UniqueID < lowestRealUniqueID
	if node.UniqueID >= lowestRealUniqueID {
		g.UUID = fmt.Sprintf("GPU-%016x", node.UniqueID)
	}
}

// setSizes takes the sizes from a node whose card can have the given number of partitions.
func (g *GPU) setSizes(node *kfd.Node, partitions int) {
	if node.SIMDPerCU != 0 {
		g.ComputeUnits = int(node.SIMDCount / node.SIMDPerCU)
	}
	g.SIMDs = int(node.SIMDCount)
	g.WavefrontSize = int(node.WavefrontSize)
	g.OldWaveSaveArea = node.CWSRSize == 0
	// Where the node gives no memory, the card's total stands in, unless partitions share that.
	switch {
	case g.IsIntegrated():
		g.ComputePoolBytes = node.MemoryBytes
	case node.MemoryBytes != 0 || partitions > 1:
		g.VRAMBytes = node.MemoryBytes
	}
}

// hiveNumber counts the machine's hives, its groups of cards that XGMI connects, from 1. No hive is 0.
func (d *discovery) hiveNumber(id uint64) int {
	if id == 0 {
		return 0
	}
	if !slices.Contains(d.hives, id) {
		d.hives = append(d.hives, id)
	}
	return slices.Index(d.hives, id) + 1
}

// pciSlot is a PCI address up to its function, as in "0000:c1:00.".
type pciSlot string

func (s pciSlot) address(function int) string { return string(s) + strconv.Itoa(function) }

// locationOf unpacks a node's location_id: 8 bits of bus, 5 of device and 3 of function.
func locationOf(node *kfd.Node) (slot pciSlot, function int) {
	bus := (node.LocationID >> 8) & 0xff
	device := (node.LocationID >> 3) & 0x1f
	return pciSlot(fmt.Sprintf("%04x:%02x:%02x.", node.Domain, bus, device)), int(node.LocationID & 0x7)
}

// cardOf returns the card that a node is on, with the node's partition.
//
// The kernel ORs the number of a partition into the function bits of its card's address. So
// function 3 may be partition 3 of function 0, or with SR-IOV a real function.
func (d *discovery) cardOf(node *kfd.Node, processor string) GPU {
	slot, bits := locationOf(node)
	function := bits
	if bits != 0 && Partitionable(processor) && d.isPartition(node, slot.address(bits)) {
		function = d.partitionedFunction(slot, bits)
	}
	g := GPU{PCI: slot.address(function), Driver: "amdgpu"}
	if card := d.card(g.PCI); card != nil {
		g = *card
	} else {
		g.identify(uint16(node.DeviceID))
	}
	g.Partition = bits &^ function
	return g
}

// isPartition reports whether a node is a further partition of some card, rather than the card at
// the address that it gives. The render node of such a partition belongs to a device amdgpu_xcp_N.
func (d *discovery) isPartition(node *kfd.Node, address string) bool {
	parent, _ := fs.ReadLink(d.root, "sys/class/drm/"+renderNode(int(node.RenderMinor))+"/device")
	return d.card(address) == nil || strings.Contains(parent, "amdgpu_xcp")
}

// partitionedFunction returns the highest real function that a partition's number can have been
// ORed into to give the bits.
func (d *discovery) partitionedFunction(slot pciSlot, bits int) int {
	for function := bits - 1; function > 0; function-- {
		if function|bits == bits && d.card(slot.address(function)) != nil {
			return function
		}
	}
	return 0
}

// card returns the card at a PCI address, or nil.
func (d *discovery) card(pci string) *GPU {
	for i := range d.cards {
		if d.cards[i].PCI == pci {
			return &d.cards[i]
		}
	}
	return nil
}

// addLinks gives every partition of a card the card's links to other cards.
func (d *discovery) addLinks(nodes []kfd.Node) {
	const megabyte = 1e6
	cardOfNode := map[int]string{}
	for i := range d.gpus {
		cardOfNode[*d.gpus[i].KFDNode] = d.gpus[i].PCI
	}
	links := map[string][]Link{}
	allKnown := map[string]bool{}
	for i := range nodes {
		from := cardOfNode[nodes[i].ID]
		if nodes[i].AllPeersRead {
			allKnown[from] = !hasUnknownPeer(&nodes[i], nodes)
		}
		for _, peer := range nodes[i].XGMIPeers {
			to := cardOfNode[peer.To]
			known := slices.ContainsFunc(links[from], func(l Link) bool { return l.To == to })
			if to == "" || to == from || known {
				continue
			}
			link := Link{To: to, Weight: peer.Weight, BytesPerSecond: int64(peer.MaxBandwidth) * megabyte}
			links[from] = append(links[from], link)
		}
	}
	for _, ofCard := range links {
		slices.SortFunc(ofCard, func(a, b Link) int { return cmp.Compare(a.To, b.To) })
	}
	for i := range d.gpus {
		d.gpus[i].Links = links[d.gpus[i].PCI]
		d.gpus[i].AllLinksKnown = allKnown[d.gpus[i].PCI]
	}
}

// hasUnknownPeer reports whether a node has a link to one that is hidden or could not be read. A peer
// that is no GPU is known: on an MI300A the links lead to the CPUs too.
func hasUnknownPeer(node *kfd.Node, nodes []kfd.Node) bool {
	for _, peer := range node.XGMIPeers {
		i, found := slices.BinarySearchFunc(nodes, peer.To, func(n kfd.Node, id int) int { return n.ID - id })
		if !found || nodes[i].Err != nil {
			return true
		}
	}
	return false
}
