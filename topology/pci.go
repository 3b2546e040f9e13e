package topology

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
	"github.com/gpu-agent/gpu-agent/isa"
)

const (
	pciDevices = "sys/bus/pci/devices"
	vendorAMD  = 0x1002
)

// DeviceDir returns the sysfs folder of a card, relative to the machine's root.
func DeviceDir(pci string) string { return pciDevices + "/" + pci }

// busOf returns the domain and the bus of a PCI address, as in "0000:c1".
func busOf(pci string) string { return pci[:max(strings.LastIndex(pci, ":"), 0)] }

// HasPhysicalFunction reports whether a device is a virtual function of SR-IOV, as its host sees it.
func HasPhysicalFunction(root fs.FS, pci string) bool {
	_, err := fs.ReadLink(root, DeviceDir(pci)+"/physfn")
	return err == nil
}

// pciClass has a byte each for the class, the subclass and the programming interface.
type pciClass int64

func (c pciClass) isDisplay() bool { return c>>16 == 0x03 }

func (c pciClass) isAccelerator() bool { return c>>8 == 0x1200 }

func readClass(root fs.FS, dir string) (pciClass, error) {
	class, err := attr.Int(root, dir+"/class")
	return pciClass(class), err
}

// readCards returns what PCI alone says of each AMD GPU, in the order of their addresses.
func readCards(root fs.FS) ([]GPU, error) {
	entries, err := fs.ReadDir(root, pciDevices)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	errs := []error{err}
	var cards []GPU
	gone := 0
	for _, entry := range entries {
		ok, err := isAMDGPU(root, DeviceDir(entry.Name()))
		switch {
		case ok:
			cards = append(cards, readCard(root, entry.Name()))
		case errors.Is(err, fs.ErrNotExist):
			gone++
		default:
			errs = append(errs, err)
		}
	}
	// A device may be unplugged meanwhile, but not all of them.
	if gone > 0 && gone == len(entries) {
		errs = append(errs, danglingLinks(pciDevices))
	}
	return cards, errors.Join(errs...)
}

func isAMDGPU(root fs.FS, dir string) (bool, error) {
	vendor, err := attr.Int(root, dir+"/vendor")
	if vendor != vendorAMD {
		return false, err
	}
	class, err := readClass(root, dir)
	return class.isDisplay() || class.isAccelerator(), err
}

// readCard describes a card from its PCI folder. What cannot be read stays unknown.
func readCard(root fs.FS, pci string) GPU {
	dir := DeviceDir(pci)
	g := GPU{PCI: pci, UUIDWithheld: true}
	id, _ := attr.Int(root, dir+"/device")
	g.identify(uint16(id))
	if g.Target.Processor == "" {
		class, _ := readClass(root, dir)
		g.Accelerator = class.isAccelerator()
	}
	if link, err := fs.ReadLink(root, dir+"/driver"); err == nil {
		g.Driver = path.Base(link)
	}
	if node, err := attr.Int(root, dir+"/numa_node"); err == nil && node >= 0 {
		g.NUMANode = new(int(node))
	}
	g.setName(root, dir)
	if g.Driver == "amdgpu" {
		g.readDriverFiles(root, dir)
	}
	return g
}

// identify fills in what the PCI device id tells.
func (g *GPU) identify(id uint16) {
	g.DeviceID = id
	chip := chipByID(id)
	if chip.name == "" {
		return
	}
	g.Name = cmp.Or(boards[id], "AMD "+chip.name)
	g.Target.Processor = chip.processor
	g.Integrated = new(chip.integrated)
}

// setName prefers the name that a server board holds, which amdgpu gives.
func (g *GPU) setName(root fs.FS, dir string) {
	if g.Driver == "amdgpu" {
		if name := attr.Text(root, dir+"/product_name"); name != "" {
			g.Name = name
			return
		}
	}
	g.nameModel(root, dir)
}

// nameModel tells apart the products that share a device id. The kernel gives the revision from
// memory, so reading it wakes no card. Older snapshots lack it.
func (g *GPU) nameModel(root fs.FS, dir string) {
	name := ""
	if revision, err := attr.Int(root, dir+"/revision"); err == nil {
		name = modelName(g.DeviceID, revision)
	}
	board, isBoard := boards[g.DeviceID]
	switch {
	case isBoard && name != "":
		g.Name = name // the board's name is this one, or else it is wrong for this revision
	case isBoard && len(modelsWith(g.DeviceID)) > 1:
		g.NameByID = board
		g.Name = "AMD " + strings.Join(modelsWith(g.DeviceID), " / ")
	case name != "":
		g.NameByID = g.Name
		g.Name = name
	}
}

// readDriverFiles fills in what amdgpu adds to a card's PCI folder.
func (g *GPU) readDriverFiles(root fs.FS, dir string) {
	if total, err := attr.Int(root, dir+"/mem_info_vram_total"); err == nil && total > 0 {
		g.VRAMBytes = uint64(total)
	}
	if g.Target.Processor == "" {
		g.Target.Processor = processorByGC[readGCVersion(root, dir)]
		g.Integrated = integratedByProcessor(g.Target.Processor)
	}
}

// readGCVersion returns the version of the graphics core, as in "9.4.3", from the table in which a
// chip lists its own blocks. The core has the hardware id 11 there.
func readGCVersion(root fs.FS, dir string) string {
	core := dir + "/ip_discovery/die/0/11/0"
	major, _ := attr.Int(root, core+"/major")
	minor, _ := attr.Int(root, core+"/minor")
	revision, _ := attr.Int(root, core+"/revision")
	return fmt.Sprintf("%d.%d.%d", major, minor, revision)
}

// readSRAMECC finds a card's sramecc setting without KFD. KFD's own bit only mirrors whether error
// correction (RAS) is on for the graphics block, which the card's folder also says.
func readSRAMECC(root fs.FS, pci string) isa.Feature {
	const graphicsBlock = 1 << 2
	var mask uint64
	text := attr.Text(root, DeviceDir(pci)+"/ras/features")
	if _, err := fmt.Sscanf(text, "feature mask: %v", &mask); err != nil {
		return isa.Unset
	}
	return isa.FeatureOf(mask&graphicsBlock != 0)
}

func readRenderNode(root fs.FS, pci string) string {
	minors, _ := attr.Numbered(root, DeviceDir(pci)+"/drm", "renderD")
	if len(minors) == 0 {
		return ""
	}
	return renderNode(minors[0])
}

func renderNode(minor int) string { return "renderD" + strconv.Itoa(minor) }
