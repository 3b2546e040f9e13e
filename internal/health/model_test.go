package health

import (
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/topology"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// factsOf returns the facts of a machine whose cards have all just answered.
func factsOf(machine Machine, addresses ...string) *Facts {
	f := &Facts{Host: &topology.Host{}, Machine: machine}
	for _, pci := range addresses {
		f.Host.GPUs = append(f.Host.GPUs, topology.GPU{PCI: pci, Driver: "amdgpu", State: topology.Ready})
		f.Observe(pci, Observation{At: noon, Response: Answered})
	}
	return f
}

func TestCardsAfterAReboot(t *testing.T) {
	before := factsOf(Machine{Boot: "1", Serials: []string{"x", "y", "z"}}, "a", "b", "c")
	same := Machine{Boot: "2", Serials: []string{"y"}}
	functions := factsOf(same, "a", "b", "c", "d")
	functions.Incidental = map[string]bool{"c": true, "d": true}
	for want, after := range map[string]*Facts{
		"3 of 3 AMD GPUs healthy":                 factsOf(same, "d", "e", "f"),
		"1 of 3 AMD GPUs unhealthy: missing at b": factsOf(same, "a", "c"),
		"1 of 3 AMD GPUs unhealthy: missing":      factsOf(same, "d", "e"),
		"1 of 1 AMD GPU healthy":                  factsOf(Machine{Boot: "2", Serials: []string{"other"}}, "a"),
		"2 of 2 AMD GPUs healthy":                 functions,
	} {
		memory := after.Update(before.Update(Memory{}, noon), noon)
		testenv.Equal(t, "summary", after.Judge(memory, nil).Summary(), want)
	}
}

func TestALookCountsOnce(t *testing.T) {
	f := factsOf(Machine{}, "a")
	f.Observe("a", Observation{At: noon, Response: Slow})
	once := f.Update(Memory{}, noon)
	testenv.Equal(t, "memory", f.Update(once, noon.Add(time.Hour)), once)
}

func TestAClockThatIsSetBackHidesNoError(t *testing.T) {
	f := factsOf(Machine{}, "a")
	counter := Counter("umc", Uncorrectable)
	f.Observe("a", Observation{At: noon, Response: Answered, Counts: Counts{counter: 1}})
	memory := f.Acknowledge(Memory{}, noon)
	earlier := noon.Add(-time.Hour)
	f.Observe("a", Observation{At: earlier, Response: Answered, Counts: Counts{counter: 2}})
	card := f.Judge(f.Update(memory, earlier), nil).Card("a")
	testenv.Equal(t, "reason", card.Reason, "uncorrectable-errors")
	testenv.Equal(t, "detail", card.Detail, "uncorrectable errors in umc: 2 (1 acknowledged)")
}

func TestAStaleReportKnowsNothing(t *testing.T) {
	stale := OfTopology(factsOf(Machine{}, "a", "b").Host).Stale()
	testenv.Equal(t, "summary", stale.Summary(), "health of 2 of 2 AMD GPUs unknown at a")
}
