package telemetry

import (
	"encoding/binary"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// energyTable returns a table of version 1.3, the MI100's, with the low 32 bits of an energy.
func energyTable(joules uint64) string {
	const size, energyOffset = 120, 24
	table := make([]byte, size)
	binary.LittleEndian.PutUint16(table, size)
	table[2], table[3] = 1, 3
	binary.LittleEndian.PutUint32(table[energyOffset:], uint32(joules<<16))
	return string(table)
}

func TestAnMI100sEnergy(t *testing.T) {
	const absent = -1
	type scrape struct {
		after  time.Duration
		joules uint64 // since the card's reset
		want   float64
	}
	for name, scrapes := range map[string][]scrape{
		"two wraps at 300 W": {
			{joules: 60_000, want: absent},
			{after: time.Minute, joules: 78_000, want: 18_000},
			{after: 2 * time.Minute, joules: 114_000, want: 54_000},
			{after: 2 * time.Minute, joules: 150_000, want: 90_000},
		},
		"scrapes too rare to tell": {
			{joules: 1000, want: absent},
			{after: 5 * time.Minute, joules: 91_000, want: absent},
			{after: 5 * time.Minute, joules: 181_000, want: absent},
			{after: time.Minute, joules: 199_000, want: 18_000},
		},
		"a reset is no wrap": {
			{joules: 20_000, want: absent},
			{after: 15 * time.Second, joules: 23_000, want: 3000},
			{after: 15 * time.Second, joules: 100, want: absent},
			{after: 15 * time.Second, joules: 600, want: 500},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			machine := specimen.Machine(specimen.Card{DeviceID: 0x738c, Version: 90008, SIMDs: 480})
			sampler := samplerOf(machine)
			for _, s := range scrapes {
				time.Sleep(s.after)
				changeFile(t, machine, "gpu_metrics", energyTable(s.joules), 0)
				got, present := bySeries(sampler.Sample()[0].Readings)["energy_joules_total"]
				if !present {
					got = absent
				}
				testenv.Equal(t, name, got, s.want)
			}
		})
	}
}
