// Package specimen builds machines and software for tests, in the kernel's and the toolchain's
// own formats. It uses none of the readers that are tested with it.
package specimen

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gpu-agent/gpu-agent/internal/sysfs"
)

// Card is one PCI device. Counts and ids follow real cards; sensor values are invented.
type Card struct {
	DeviceID, Version, SIMDs int // Version is gfx_target_version; 0 leaves the key out
	GC                       [3]int
	VRAM, Pool               uint64 // Pool is an APU's
	Product                  string // only server boards have one
	Dies                     int    // of a card that can be partitioned

	Driver                 string // "" for amdgpu, "none" for no driver
	Mode                   string // "CPX"
	Hive                   uint64
	NoNode, Hidden, Asleep bool
}

const gib = 1 << 30

// The models.
var (
	MI300X    = Card{DeviceID: 0x74a1, Version: 90402, SIMDs: 1216, GC: [3]int{9, 4, 3}, VRAM: 192*gib - 16<<20, Product: "AMD Instinct MI300X OAM", Dies: 8, Mode: "SPX", Hive: 0xe1d4a77c09b35f21}
	MI210     = Card{DeviceID: 0x740f, Version: 90010, SIMDs: 416, GC: [3]int{9, 4, 2}, VRAM: 64*gib - 16<<20, Product: "AMD Instinct MI210"}
	RX6700XT  = Card{DeviceID: 0x73df, Version: 100301, SIMDs: 80, GC: [3]int{10, 3, 2}, VRAM: 12*gib - 16<<20}
	RX7900XTX = Card{DeviceID: 0x744c, Version: 110000, SIMDs: 192, GC: [3]int{11, 0, 0}, VRAM: 24*gib - 16<<20}
	Raphael   = Card{DeviceID: 0x164e, Version: 100306, SIMDs: 4, GC: [3]int{10, 3, 6}, VRAM: gib / 2, Pool: 31 * gib}
	Renoir    = Card{DeviceID: 0x1636, Version: 90012, SIMDs: 32, GC: [3]int{9, 3, 0}, VRAM: gib / 2, Pool: 15 * gib}
	StrixHalo = Card{DeviceID: 0x1586, Version: 110501, SIMDs: 80, GC: [3]int{11, 5, 1}, VRAM: 4 * gib, Pool: 62 * gib}
	HD5870    = Card{DeviceID: 0x6898, Driver: "radeon"}
)

// With returns a changed copy of a card.
func (c Card) With(change func(*Card)) Card {
	change(&c)
	return c
}

// Address returns the PCI address of the card at an index.
func Address(index int) string { return fmt.Sprintf("%04x:%02x:00.0", index/8, 5+index%8*0x20) }

// Paths that tests change.
const (
	Topology = "sys/devices/virtual/kfd/kfd/topology"
	Procs    = "sys/devices/virtual/kfd/kfd/proc"
)

// DeviceDir returns the real folder of the card at an index.
func DeviceDir(index int) string {
	return "sys/devices/pci" + Address(index)[:7] + "/" + Address(index)
}

type builder struct{ *sysfs.Snapshot }

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// files takes names and values in turn.
func (b builder) files(dir string, pairs ...any) {
	for i := 0; i < len(pairs); i += 2 {
		must(b.SetFile(fmt.Sprint(dir, "/", pairs[i]), fmt.Sprintln(pairs[i+1])))
	}
}

func (b builder) link(name, target string) {
	relative, err := filepath.Rel(filepath.Dir(name), target)
	must(err)
	must(b.SetLink(name, relative))
}

func properties(pairs ...any) string {
	var lines []string
	for i := 0; i < len(pairs); i += 2 {
		lines = append(lines, fmt.Sprint(pairs[i], " ", pairs[i+1]))
	}
	return strings.Join(lines, "\n")
}

func (c Card) partitions() int {
	switch {
	case c.Driver != "" || c.NoNode:
		return 0
	case c.Mode == "CPX":
		return c.Dies
	case c.Mode == "DPX":
		return 2
	}
	return 1
}

// Machine returns the sysfs of a machine with one CPU node and the cards.
func Machine(cards ...Card) *sysfs.Snapshot {
	b := builder{sysfs.NewSnapshot()}
	b.files("sys/devices/pci0000:00/0000:00:00.0", "vendor", "0x1022", "class", "0x060000")
	b.link("sys/bus/pci/devices/0000:00:00.0", "sys/devices/pci0000:00/0000:00:00.0")
	first, loaded := []int{1}, false
	for i, c := range cards {
		first, loaded = append(first, first[i]+c.partitions()), loaded || c.Driver == ""
	}
	if loaded {
		b.link("sys/class/kfd/kfd", filepath.Dir(Topology))
		b.files(Topology, "generation_id", first[len(cards)])
		b.files(Topology+"/nodes/0", "gpu_id", 0, "properties", properties("cpu_cores_count", 64, "simd_count", 0, "vendor_id", 0))
		b.files("sys/module/amdgpu", "version", "6.14.14", "srcversion", "5B1C0D7E2A9F4C38E6D0A11", "parameters/noretry", -1)
	}
	minor := 128
	for i, c := range cards {
		b.card(i, c, minor)
		for p := range c.partitions() {
			b.node(cards, first, i, p, minor+p)
		}
		minor += max(c.Dies, 1)
	}
	return b.Snapshot
}

func (b builder) card(index int, c Card, minor int) {
	dir, class := DeviceDir(index), "0x030000"
	if c.Dies > 0 {
		class = "0x120000"
	}
	b.link("sys/bus/pci/devices/"+Address(index), dir)
	b.files(dir, "vendor", "0x1002", "class", class, "device", fmt.Sprintf("%#04x", c.DeviceID), "numa_node", index/4%2,
		"power/runtime_status", "active", "power/control", "on")
	if c.Asleep {
		b.files(dir, "power/runtime_status", "suspended", "power/control", "auto", "power/autosuspend_delay_ms", 5000)
	}
	if c.Driver == "none" {
		return
	}
	driver := c.Driver
	if driver == "" {
		driver = "amdgpu"
	}
	b.link(dir+"/driver", "sys/bus/pci/drivers/"+driver)
	if driver == "vfio-pci" {
		return
	}
	for p := range max(c.Dies, 1) {
		parent, name := dir, fmt.Sprint("renderD", minor+p)
		if p > 0 {
			parent = fmt.Sprint("sys/devices/platform/amdgpu_xcp_", index*7+p-1)
		}
		b.link(parent+"/drm/"+name+"/device", parent)
		b.link("sys/class/drm/"+name, parent+"/drm/"+name)
	}
	hwmon := fmt.Sprint(dir, "/hwmon/hwmon", index+2)
	if driver == "radeon" {
		b.files(hwmon, "temp1_input", 51000, "temp1_crit", 120000)
		return
	}
	b.files(dir+"/ip_discovery/die/0/11/0", "major", c.GC[0], "minor", c.GC[1], "revision", c.GC[2])
	b.files(dir, "mem_info_vram_total", c.VRAM, "mem_info_vram_used", c.VRAM/4, "mem_info_gtt_total", 32*gib, "mem_info_gtt_used", 20<<20,
		"gpu_busy_percent", 42, "current_link_speed", "16.0 GT/s PCIe", "current_link_width", 16, "vbios_version", "113-SPECIMEN-001",
		"fw_version/mec_fw_version", "0x000000b1", "unique_id", fmt.Sprintf("%016x", uniqueID(index)), "pcie_bw", "0 0 256", "xgmi_error", 0)
	b.files(hwmon, "temp2_input", 47000+index*1000, "temp2_label", "junction", "temp2_crit", 100000, "temp2_emergency", 110000,
		"power1_input", 140_000_000, "power1_cap", 300_000_000, "freq1_input", 1_700_000_000, "freq1_label", "sclk")
	if c.Product == "" {
		b.files(hwmon, "fan1_input", 900, "pwm1", 51, "in0_input", 825, "in0_label", "vddgfx")
		return
	}
	b.files(dir, "product_name", c.Product, "serial_number", fmt.Sprint("SERIAL", 692251001124+index), "pcie_replay_count", 0, "mem_busy_percent", 9,
		"ras/features", "feature mask: 0x3ffff", "ras/umc_err_count", "ue: 0\nce: 2\nde: 0", "ras/gfx_err_count", "ue: 0\nce: 0",
		"ras/gpu_vram_bad_pages", "0x000003f1 : 0x00001000 : R")
	if c.Dies > 0 {
		b.files(dir, "current_compute_partition", c.Mode, "available_compute_partition", "SPX, DPX, QPX, CPX",
			"current_memory_partition", "NPS1", "available_memory_partition", "NPS1, NPS4")
		must(b.SetFile(dir+"/gpu_metrics", gpuMetrics17()))
	}
}

// gpuMetrics17 returns a table of version 1.7 that provides energy, throttling and two XGMI links.
func gpuMetrics17() string {
	table := []byte(strings.Repeat("\xff", 360) + strings.Repeat("\x00", 2208-360))
	le := binary.LittleEndian
	copy(table, []byte{0xa0, 0x08, 1, 7})
	le.PutUint64(table[24:], 5000<<16)
	le.PutUint32(table[40:], 90000)
	le.PutUint32(table[48:], 450)
	for link := range 2 {
		le.PutUint64(table[136+8*link:], 1000)
		le.PutUint64(table[200+8*link:], 3000)
		le.PutUint16(table[264+2*link:], 1)
	}
	return string(table)
}

func uniqueID(index int) uint64 { return 0x9c41f0e2d8a37b00 + uint64(index) }

func (b builder) node(cards []Card, first []int, index, partition, minor int) {
	c, id := cards[index], first[index]+partition
	dir := fmt.Sprint(Topology, "/nodes/", id)
	if c.Hidden {
		for _, name := range []string{"gpu_id", "properties", "mem_banks/0/properties"} {
			must(b.SetError(dir+"/"+name, syscall.EPERM))
		}
		return
	}
	wavefront, perCU, capability, parts := 32, 2, 0x2807a280, c.partitions()
	if c.Version < 100000 {
		wavefront, perCU = 64, 4
	}
	if c.Product != "" && c.Version != 0 {
		capability |= 1 << 26
	}
	text := properties("cpu_cores_count", 0, "simd_count", c.SIMDs/parts, "mem_banks_count", 1, "wave_front_size", wavefront, "simd_per_cu", perCU,
		"vendor_id", 4098, "device_id", c.DeviceID, "location_id", (5+index%8*0x20)<<8|partition, "domain", index/8, "drm_render_minor", minor,
		"hive_id", c.Hive, "capability", capability, "unique_id", uniqueID(index))
	if c.Version != 0 {
		text += "\n" + properties("gfx_target_version", c.Version)
	}
	b.files(dir, "gpu_id", 7000+id, "properties", text,
		"mem_banks/0/properties", properties("heap_type", 1, "size_in_bytes", max(c.Pool, c.VRAM/uint64(parts))),
		"io_links/0/properties", properties("type", 2, "node_to", 0, "weight", 20))
	links := 1
	for other, peer := range cards {
		if other != index && c.Hive != 0 && peer.Hive == c.Hive && peer.partitions() > 0 {
			b.files(dir, fmt.Sprint("io_links/", links, "/properties"), properties("type", 11, "node_to", first[other], "weight", 15, "max_bandwidth", 64000))
			links++
		}
	}
}
