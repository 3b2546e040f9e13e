package telemetry

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
	"github.com/gpu-agent/gpu-agent/topology"
)

// allOnesWidth is the link width of a device whose PCI registers read as all ones, as they do once
// it has fallen off the bus.
const allOnesWidth = 63

// Checkup is a look at one card for the sake of its health. It has a response and counts.
type Checkup struct {
	PCI string
	health.Observation
	Err error // of reading the error counters
}

// errorCounts is the first part of a checkup. It is of use even if a sensor then hangs.
type errorCounts struct {
	counts  health.Counts
	err     error
	damaged bool // a file in ras/ failed, in another way than during a reset
}

// countForHealth reads the error counters, unless the card sleeps.
func (c *card) countForHealth(now time.Time) *errorCounts {
	if topology.PowerOf(c.root, c.pci) != topology.Active {
		return &errorCounts{}
	}
	readings, errs := c.countErrors(now)
	counts := health.Counts{}
	for _, r := range readings {
		switch {
		case countsUncorrected(r):
			counts[health.Counter(r.Labels[0], r.Labels[1])] = uint64(r.Value)
		case r.Metric == badPages && r.Labels[0] == health.Unreservable:
			counts[health.PagesCounter] = uint64(r.Value)
		}
	}
	inRAS := func(err error) bool { return strings.Contains(err.Error(), "/ras/") }
	return &errorCounts{counts: counts, err: errors.Join(errs...), damaged: slices.ContainsFunc(errs, inRAS)}
}

// response says how the card answered its last read.
func (c *card) response() health.Response {
	switch {
	case c.power == topology.Failed:
		return health.PowerFailed
	case c.power == topology.Changing:
		return health.PowerChanging
	case c.power != topology.Active:
		return health.Answered
	case !c.mayLackSensors && c.linkIsDown():
		return health.LinkDown
	case c.refused:
		return health.Refused
	}
	return health.Answered
}

func (c *card) linkIsDown() bool {
	width, err := attr.Int(c.root, topology.DeviceDir(c.pci)+"/current_link_width")
	return err == nil && width == allOnesWidth
}

// noteAnswer decides whether the sensors that were just read were refused. The driver gives the same
// error for a sensor that a card lacks as for firmware that has failed (amdgpu_smu.c). So a card
// refuses if it has lost its utilization, or if it has files for sensors and none gives a value.
func (c *card) noteAnswer(hasUtilization bool) {
	c.hadUtilization = c.hadUtilization || hasUtilization
	if c.hadUtilization {
		c.refused = !hasUtilization
		return
	}
	hasFiles := slices.ContainsFunc(c.hwmon, func(s sensor) bool { return isFromFirmware(s.metric) })
	hasValue := slices.ContainsFunc(c.hardware, func(r Reading) bool { return isFromFirmware(r.Metric) })
	c.refused = hasFiles && !hasValue && !c.mayLackSensors
}

// isFromFirmware reports whether a metric's value shows that the card's firmware is running.
func isFromFirmware(m *Metric) bool { return m == temperature || m == power || m == clock }

// mayLackSensors reports whether a card can be well although it never gave a sensor's value, and has
// no true PCIe link. A virtual function's sensors and link are its host's.
func mayLackSensors(g *topology.GPU) bool {
	return g.IsIntegrated() || g.IsVirtualFunction() || !g.Compute()
}
