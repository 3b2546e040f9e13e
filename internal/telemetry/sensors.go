package telemetry

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/topology"
)

// sensor is a file that holds one number. A new one is a row in one of the tables here, or in
// hwmonSensors.
type sensor struct {
	file    string // below the card's folder
	metric  *Metric
	labels  labelValues
	divisor float64 // converts the value to the metric's unit; 1 if left out
}

// memorySensors are counters that the driver keeps, safe to read while the card sleeps.
var memorySensors = []sensor{
	{file: "mem_info_vram_used", metric: memoryUsed, labels: labelValues{"vram"}},
	{file: "mem_info_vram_total", metric: memorySize, labels: labelValues{"vram"}},
	{file: "mem_info_vis_vram_used", metric: memoryUsed, labels: labelValues{"visible_vram"}},
	{file: "mem_info_vis_vram_total", metric: memorySize, labels: labelValues{"visible_vram"}},
	{file: "mem_info_gtt_used", metric: memoryUsed, labels: labelValues{"gtt"}},
	{file: "mem_info_gtt_total", metric: memorySize, labels: labelValues{"gtt"}},
}

var deviceSensors = []sensor{
	{file: "gpu_busy_percent", metric: utilization, labels: labelValues{"gfx"}, divisor: 100},
	{file: "mem_busy_percent", metric: utilization, labels: labelValues{"memory"}, divisor: 100},
	{file: "vcn_busy_percent", metric: utilization, labels: labelValues{"video"}, divisor: 100},
}

// linkSensors serve only where gpu_metrics does not: on Navi cards they describe a link inside the card.
var linkSensors = []sensor{
	{file: "current_link_speed", metric: pcieRate, divisor: 1e-9},
	{file: "current_link_width", metric: pcieLanes},
}

// replaySensorsOf returns the file that counts a processor's PCIe replays, if it has one. For the MI300
// series and from RDNA on, Linux 6.12 has the file and always gives 0 (amdgpu_nbio.c).
func replaySensorsOf(processor string) []sensor {
	const firstRDNA = 10
	version, known := isa.VersionOf(processor)
	if !known || version.Major >= firstRDNA || topology.Partitionable(processor) {
		return nil
	}
	return []sensor{{file: "pcie_replay_count", metric: pcieReplays}}
}

// isFixed reports whether a sensor's value is set by the hardware, so that it need not be read each time.
func (s *sensor) isFixed() bool {
	if s.metric == powerCap {
		return s.labels[0] != "current"
	}
	return s.metric == memorySize || s.metric == tempLimit
}

// isPlaceholder reports whether a value is what the driver gives when there is nothing to measure.
func (s *sensor) isPlaceholder(value float64) bool {
	const widestLink = 32
	switch s.metric {
	case pcieLanes: // an APU has no link
		return value == 0 || value > widestLink
	case tempLimit: // old firmware and virtual functions give no limit
		return value <= 0
	}
	return false
}

func (s *sensor) convert(value float64) float64 {
	divisor := cmp.Or(s.divisor, 1)
	if divisor < 1 {
		return math.Round(value / divisor) // such a divisor is not exact in binary
	}
	return value / divisor
}

// readSensors adds the value of each sensor whose series has none yet.
func (c *collector) readSensors(sensors []sensor) {
	for i := range sensors {
		if s := &sensors[i]; c.find(s.metric, s.labels) == nil {
			c.readSensor(s)
		}
	}
}

func (c *collector) readSensor(s *sensor) {
	data, ok := c.readValue(s.file)
	if !ok || bytes.HasPrefix(data, []byte("Unknown")) {
		return
	}
	number, _, _ := bytes.Cut(bytes.TrimSpace(data), []byte(" ")) // as in "16.0 GT/s PCIe"
	value, err := strconv.ParseFloat(string(number), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		c.reportGarbled(s.file, fmt.Errorf("%.20q is not a number", data))
		return
	}
	if s.isPlaceholder(value) {
		return
	}
	c.add(s.metric, s.convert(value), s.labels[:]...)
	if s.isFixed() {
		c.cacheFile(s.file, data)
	}
}
