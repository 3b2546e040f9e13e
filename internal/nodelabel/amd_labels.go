package nodelabel

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-agent/gpu-agent/topology"
)

const (
	amdPrefix  = "amd.com/gpu."
	betaPrefix = "beta.amd.com/gpu."
)

// amdKinds are the kinds of label that AMD's node labeller writes.
var amdKinds = []string{
	"device-id", "product-name", "vram", "simd-count", "cu-count", "family", "firmware", "driver-version",
	"driver-src-version", "compute-memory-partition", "compute-partitioning-supported", "memory-partitioning-supported",
}

func isAMDLabel(key string) bool {
	name, ok := strings.CutPrefix(strings.TrimPrefix(key, "beta."), amdPrefix)
	kind, _, _ := strings.Cut(name, ".")
	return ok && slices.Contains(amdKinds, kind)
}

// amdFamilies gives the processors of each AMDGPU_FAMILY, which AMD's labeller asks the device for.
var amdFamilies = map[string][]string{
	"SI":        {"gfx600", "gfx601", "gfx602"},
	"CI":        {"gfx701", "gfx702", "gfx704"},
	"KV":        {"gfx700", "gfx703", "gfx705"},
	"VI":        {"gfx802", "gfx803", "gfx805"},
	"CZ":        {"gfx801", "gfx810"},
	"AI":        {"gfx900", "gfx904", "gfx906", "gfx908", "gfx90a", "gfx940", "gfx941", "gfx942", "gfx950"},
	"RV":        {"gfx902", "gfx909", "gfx90c"},
	"NV":        {"gfx1010", "gfx1011", "gfx1012", "gfx1013", "gfx1030", "gfx1031", "gfx1032", "gfx1034"},
	"VGH":       {"gfx1033"},
	"YC":        {"gfx1035"},
	"GC_10_3_6": {"gfx1036"},
	"GC_11_0_0": {"gfx1100", "gfx1101", "gfx1102"},
	"GC_11_0_1": {"gfx1103"},
	"GC_11_5_0": {"gfx1150", "gfx1151", "gfx1152", "gfx1153"},
	"GC_12_0_0": {"gfx1200", "gfx1201"},
}

func amdFamily(g *topology.GPU) string {
	const mendocino = 0x1506 // a gfx1036 with a family of its own
	if g.DeviceID == mendocino {
		return "GC_10_3_7"
	}
	for family, processors := range amdFamilies {
		if slices.Contains(processors, g.Target.Processor) {
			return family
		}
	}
	return ""
}

func amdVRAM(g *topology.GPU) string {
	if g.MemoryBytes() == 0 {
		return ""
	}
	return Gibibytes(g.MemoryBytes()) + "G"
}

// setAMD adds the labels that AMD's node labeller would write.
func (l Labels) setAMD(host *topology.Host) {
	cards := slices.DeleteFunc(host.Cards(), func(g *topology.GPU) bool { return g.Driver != "amdgpu" })
	if len(cards) == 0 {
		return
	}
	productName := strings.NewReplacer(" ", "_", "(", "", ")", "")
	l.setCounted("device-id", cards, func(g *topology.GPU) string { return fmt.Sprintf("%04x", g.DeviceID) })
	l.setCounted("product-name", cards, func(g *topology.GPU) string { return productName.Replace(g.LabelName()) })
	l.setCounted("family", cards, amdFamily)
	l.setAMDSizes(host.ComputeGPUs())

	// AMD's labeller writes these two even when they are empty.
	l[amdPrefix+"driver-version"] = Sanitize(host.DriverVersion)
	l[amdPrefix+"driver-src-version"] = Sanitize(host.DriverSrcVersion)

	l.set(amdPrefix+"compute-partitioning-supported", strconv.FormatBool(cards[0].CanPartitionCompute))
	l.set(amdPrefix+"memory-partitioning-supported", strconv.FormatBool(cards[0].CanPartitionMemory))
	partitioned := slices.DeleteFunc(cards, func(g *topology.GPU) bool {
		return PartitionMode(g) == "" && !g.CanPartitionCompute
	})
	l.set(amdPrefix+"compute-memory-partition", common(partitioned, PartitionMode))
}

// setAMDSizes adds the labels that describe partitions rather than cards. Only KFD knows those, so
// there are none if it hides a GPU.
func (l Labels) setAMDSizes(gpus []*topology.GPU) {
	if slices.ContainsFunc(gpus, func(g *topology.GPU) bool { return g.SIMDs == 0 }) {
		return
	}
	l.setCounted("simd-count", gpus, func(g *topology.GPU) string { return strconv.Itoa(g.SIMDs) })
	l.setCounted("cu-count", gpus, func(g *topology.GPU) string { return strconv.Itoa(g.ComputeUnits) })
	l.setCounted("vram", gpus, amdVRAM)
}

// setCounted writes one kind of label as AMD's labeller does: KIND=VALUE if all devices agree, and
// otherwise KIND.VALUE=COUNT for each value. Under the beta prefix there is always the count.
func (l Labels) setCounted(kind string, gpus []*topology.GPU, valueOf func(*topology.GPU) string) {
	counts := map[string]int{}
	for _, g := range gpus {
		if value := Sanitize(valueOf(g)); value != "" {
			counts[value]++
		}
	}
	for value, count := range counts {
		l.set(betaPrefix+kind+"."+value, strconv.Itoa(count))
		if len(counts) == 1 {
			l.set(amdPrefix+kind, value)
			l.set(betaPrefix+kind, value)
		} else {
			l.set(amdPrefix+kind+"."+value, strconv.Itoa(count))
		}
	}
}
