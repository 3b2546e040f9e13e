package telemetry

import (
	"io/fs"
	"slices"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/topology"
)

const (
	// SlowInterval is how often a card's sensors are looked for again.
	SlowInterval = time.Minute
	// The kernel's default for how long an idle card waits before it sleeps.
	defaultSleepDelay = 5 * time.Second
	// countersLife is how old the error counters get before a scrape reads them. Checkups read them sooner.
	countersLife = 2 * health.LookInterval
)

// card reads one card, and keeps what need not be read each time. One goroutine uses it at a time.
type card struct {
	root     fs.FS
	pci      string
	instinct bool
	replays  []sensor
	energy   *energyMeter

	mayLackSensors bool

	// What the last survey found.
	surveyedAt   time.Time
	hwmon        []sensor
	versions     []Reading
	idleInterval time.Duration     // between reads of an idle card; 0 if it never sleeps
	cache        map[string][]byte // see collector.cache

	// The error counters.
	countedAt time.Time
	counters  []Reading

	// The sensors that need the card awake.
	sampledAt time.Time
	hardware  []Reading
	busy      bool

	// How it answered the last read.
	power          topology.Power
	hadUtilization bool // at any read so far
	refused        bool
}

func newCard(g *topology.GPU) *card {
	instinct := g.Processor().Traits().Has(isa.MFMA) || topology.Partitionable(g.Target.Processor)
	return &card{
		pci:      g.PCI,
		instinct: instinct,
		replays:  replaySensorsOf(g.Target.Processor),
		energy:   newEnergyMeter(g.Target.Processor),
	}
}

// describe tells the card what discovery now says of it, and makes it look for its sensors again.
func (c *card) describe(root fs.FS, g *topology.GPU) {
	c.root = root
	c.mayLackSensors = mayLackSensors(g)
	c.surveyedAt = time.Time{}
}

func (c *card) newCollector() collector {
	return collector{root: c.root, dir: topology.DeviceDir(c.pci)}
}

// read returns the card's readings.
func (c *card) read(now time.Time) Sample {
	out := c.newCollector()
	root, release := sysfs.Hold(c.root, out.dir)
	defer release()
	out.root = root

	c.power = topology.PowerOf(root, c.pci)
	awake := c.power == topology.Active
	out.readings = make([]Reading, 0, c.expectedReadings())
	if awake && now.Sub(c.countedAt) >= countersLife {
		_, out.errs = c.countErrors(now)
	}
	out.readings = append(out.readings, c.counters...)

	if now.Sub(c.surveyedAt) >= SlowInterval {
		out.errs = append(out.errs, c.survey(now)...)
	}
	out.cache = c.cache
	switch {
	case !awake:
		c.hardware = nil
		c.busy = false
	case c.hardwareIsDue(now):
		c.sampleHardware(now, &out)
	default:
		for _, reading := range c.hardware {
			out.addReading(reading)
		}
	}
	out.readSensors(memorySensors)
	out.add(suspended, oneIf(c.power == topology.Asleep || c.power == topology.Changing))
	return Sample{PCI: c.pci, Readings: append(out.readings, c.versions...), Errors: out.errs}
}

// expectedReadings is enough room for the next read, if it is like the last.
func (c *card) expectedReadings() int {
	const powerState = 1
	return len(c.counters) + len(c.hardware) + len(memorySensors) + powerState + len(c.versions)
}

// countErrors returns the error counters that it could read. An uncorrectable error whose counter
// cannot be read just now stays in the samples, so that it is not lost in the reset that follows it.
func (c *card) countErrors(now time.Time) ([]Reading, []error) {
	out := c.newCollector()
	out.readErrorCounters()
	out.readSensors(c.replays)
	fresh := out.readings
	for _, before := range c.counters {
		if countsUncorrected(before) && before.Value > 0 {
			out.addReading(before)
		}
	}
	c.countedAt = now
	c.counters = out.readings
	return fresh, out.errs
}

// forgetSample makes the next read ask the sensors, even of an idle card.
func (c *card) forgetSample() { c.hardware = nil }

// survey finds what seldom changes: the card's sensors, its firmware, and whether it may sleep.
func (c *card) survey(now time.Time) []error {
	out := c.newCollector()
	c.surveyedAt = now
	c.cache = map[string][]byte{}
	c.hwmon = findHwmonSensors(c.root, out.dir)
	out.readFirmwareVersions()
	c.versions = out.readings
	c.idleInterval = readIdleInterval(c.root, out.dir)
	return out.errs
}

// readIdleInterval returns how long to leave an idle card alone: twice what it takes to fall asleep.
func readIdleInterval(root fs.FS, dir string) time.Duration {
	if attr.Text(root, dir+"/power/control") != "auto" {
		return 0
	}
	delay := defaultSleepDelay
	if ms, err := attr.Int(root, dir+"/power/autosuspend_delay_ms"); err == nil {
		delay = max(delay, time.Duration(ms)*time.Millisecond)
	}
	return 2 * delay
}

// hardwareIsDue reports whether to read an awake card's sensors again. Before Linux 6.13 each read
// restarts the card's idle timer, so frequent scrapes would keep an idle card awake.
func (c *card) hardwareIsDue(now time.Time) bool {
	return c.busy || c.hardware == nil || now.Sub(c.sampledAt) >= c.idleInterval
}

// sampleHardware reads the sensors that need the card awake, and notes whether it answered.
func (c *card) sampleHardware(now time.Time, out *collector) {
	start := len(out.readings)
	out.readSensors(deviceSensors)
	out.readSensors(c.hwmon)
	out.readGPUMetrics(c.instinct)
	out.readings = c.energy.correct(now, out.readings)
	out.readSensors(linkSensors)
	c.sampledAt = now
	c.hardware = slices.Clip(out.readings[start:])

	load := out.find(utilization, labelValues{"gfx"})
	c.busy = load != nil && load.Value > 0
	c.noteAnswer(load != nil)
}
