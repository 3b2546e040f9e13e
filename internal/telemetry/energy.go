package telemetry

import (
	"math"
	"slices"
	"time"
)

const (
	// The MI100 counts energy in 32 bits, in steps of 2^-16 J.
	wrappingProcessor = "gfx908"
	joulesPerWrap     = 1 << 16
	// mostWatts is well above the 300 W that the card may draw.
	mostWatts = 400
	// readingLag allows for a value that is a little older or newer than the time of its reading.
	readingLag = 5 * time.Second
)

// energyMeter makes a true counter of one that wraps every few minutes. It counts from its own first
// reading, and starts again whenever it cannot tell how much was used since the last.
type energyMeter struct {
	readAt time.Time
	last   float64 // as the card gave it
	total  float64
}

// newEnergyMeter returns nil for a processor whose own counter has room enough.
func newEnergyMeter(processor string) *energyMeter {
	if processor != wrappingProcessor {
		return nil
	}
	return new(energyMeter)
}

// correct replaces the card's own count among the readings with the meter's, or takes it out. A nil
// meter changes nothing.
func (m *energyMeter) correct(now time.Time, readings []Reading) []Reading {
	if m == nil {
		return readings
	}
	i := slices.IndexFunc(readings, func(r Reading) bool { return r.Metric == energyUsed })
	if i < 0 {
		return readings
	}
	if !m.advance(now, readings[i].Value) {
		return slices.Delete(readings, i, i+1)
	}
	readings[i].Value = m.total
	return readings
}

// advance takes the card's next count, and reports whether the total follows on from the one before.
func (m *energyMeter) advance(now time.Time, joules float64) bool {
	used := math.Mod(joules-m.last+joulesPerWrap, joulesPerWrap)
	mostUsed := mostWatts * (now.Sub(m.readAt).Seconds() + readingLag.Seconds())
	mayHaveWrappedUnseen := m.readAt.IsZero() || mostUsed >= joulesPerWrap
	wasReset := used > mostUsed
	m.readAt = now
	m.last = joules
	if mayHaveWrappedUnseen || wasReset {
		m.total = 0
		return false
	}
	m.total += used
	return true
}
