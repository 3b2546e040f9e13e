package topology_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/topology"
)

// resets gives, by release of Linux, how a file with a partition mode answers during a reset.
var resets = map[string]func(machine *sysfs.Snapshot, file string) error{
	"6.12": func(machine *sysfs.Snapshot, file string) error { return machine.SetFile(file, "UNKNOWN\n") },
	"7.2":  func(machine *sysfs.Snapshot, file string) error { return machine.SetError(file, syscall.EPERM) },
}

func putInReset(t *testing.T, machine *sysfs.Snapshot, linux string, card int) {
	t.Helper()
	for _, file := range []string{"current_compute_partition", "current_memory_partition"} {
		testenv.Check(t, resets[linux](machine, specimen.DeviceDir(card)+"/"+file))
	}
}

func turnOffECC(t *testing.T, machine *sysfs.Snapshot, card int) {
	t.Helper()
	testenv.Check(t, machine.SetFile(specimen.DeviceDir(card)+"/ras/features", "feature mask: 0x0\n"))
}

var (
	hiddenSPX = specimen.MI300X.With(func(c *specimen.Card) { c.Hidden = true })
	hiddenCPX = hiddenSPX.With(func(c *specimen.Card) { c.Mode = "CPX" })
)

func TestOneLookAtCardsInReset(t *testing.T) {
	whole := device{State: "hidden", Target: mi300xTarget, MiB: 196592}
	eighth := device{State: "hidden", Target: mi300xTarget, MiB: 24574}
	unknownSize := device{State: "hidden", Target: mi300xTarget}
	fourDies := hiddenCPX.With(func(c *specimen.Card) { c.Dies = 4 })
	for _, c := range []struct {
		name    string
		cards   []specimen.Card
		inReset []int
		want    []device
	}{
		{name: "whole cards", cards: hiddenSPX.Times(3), inReset: []int{1}, want: whole.times(3)},
		{name: "a whole hive", cards: hiddenSPX.Times(3), inReset: []int{0, 1, 2}, want: whole.times(3)},
		{name: "split cards", cards: hiddenCPX.Times(3), inReset: []int{1}, want: eighth.times(24)},
		{
			name:    "a whole card among split ones",
			cards:   []specimen.Card{hiddenCPX, hiddenSPX, hiddenCPX},
			inReset: []int{1},
			want:    slices.Concat(eighth.times(8), whole.times(1), eighth.times(8)),
		},
		{
			name:    "a split card among whole ones",
			cards:   []specimen.Card{hiddenSPX, hiddenCPX, hiddenSPX},
			inReset: []int{1},
			want:    slices.Concat(whole.times(1), eighth.times(8), whole.times(1)),
		},
		{
			name:    "either of two may be the split one",
			cards:   []specimen.Card{hiddenSPX, hiddenCPX, hiddenSPX},
			inReset: []int{1, 2},
			want:    slices.Concat(whole.times(1), unknownSize.times(9)),
		},
		{name: "fewer dies than eight", cards: fourDies.Times(2), inReset: []int{0}, want: unknownSize.times(8)},
		{
			name:    "KFD is visible",
			cards:   specimen.MI300X.Times(2),
			inReset: []int{1},
			want:    device{State: "ready", Target: mi300xTarget, CUs: 304, MiB: 196592}.times(2),
		},
	} {
		for linux := range resets {
			machine := specimen.Machine(c.cards...)
			for _, card := range c.inReset {
				putInReset(t, machine, linux, card)
			}
			testenv.Equal(t, c.name+" in "+linux, devicesOf(testenv.Must(topology.Discover(machine))), c.want)
		}
	}
}

func TestECCThatIsOffDuringAResetIsNotKnown(t *testing.T) {
	machine := specimen.Machine(hiddenSPX.Times(2)...)
	putInReset(t, machine, "7.2", 0)
	turnOffECC(t, machine, 0)
	turnOffECC(t, machine, 1)
	host := testenv.Must(topology.Discover(machine))
	testenv.Equal(t, "in reset", host.GPUs[0].Target.String(), "gfx942:xnack-")
	testenv.Equal(t, "at rest", host.GPUs[1].Target.String(), "gfx942:sramecc-:xnack-")
}

func TestAResetChangesNothingForAFollower(t *testing.T) {
	for _, fixture := range []string{"mi300x-x8", "mi300x-x8-cpx", "mi300x-x8-hidden"} {
		for linux := range resets {
			machine := specimen.Machine(specimen.Fixtures[fixture]...)
			var follower topology.Follower
			before := testenv.Must(follower.Discover(machine))
			putInReset(t, machine, linux, 3)
			turnOffECC(t, machine, 3)
			testenv.Equal(t, fixture+" in "+linux, testenv.Must(follower.Discover(machine)), before)
		}
	}
}

// modeCounter counts the reads of the current partition modes.
type modeCounter struct {
	*sysfs.Snapshot
	reads int
}

func (m *modeCounter) ReadFile(name string) ([]byte, error) {
	if strings.Contains(name, "/current_") {
		m.reads++
	}
	return m.Snapshot.ReadFile(name)
}

func TestAFollowerReadsAModeOnlyWhenItMayHaveChanged(t *testing.T) {
	whole := specimen.Machine(specimen.MI300X)
	resetting := specimen.Machine(specimen.MI300X)
	putInReset(t, resetting, "7.2", 0)
	nextGeneration := specimen.Machine(specimen.MI300X)
	testenv.Check(t, nextGeneration.SetFile(specimen.Topology+"/generation_id", "77\n"))
	reloaded := specimen.Machine(specimen.MI300X.With(func(c *specimen.Card) { c.Mode = "CPX" }))
	testenv.Check(t, reloaded.SetFile(specimen.Topology+"/generation_id", "77\n"))

	type outcome struct {
		Mode  string
		Reads int
	}
	var follower topology.Follower
	for _, step := range []struct {
		name    string
		machine *sysfs.Snapshot
		want    outcome
	}{
		{name: "it starts in a reset", machine: resetting, want: outcome{Mode: "", Reads: 2}},
		{name: "the reset ends", machine: whole, want: outcome{Mode: "spx", Reads: 2}},
		{name: "nothing changes", machine: whole, want: outcome{Mode: "spx", Reads: 0}},
		{name: "a new generation", machine: nextGeneration, want: outcome{Mode: "spx", Reads: 2}},
		{name: "that generation after a reload", machine: reloaded, want: outcome{Mode: "cpx", Reads: 2}},
		{name: "a reset in a new generation", machine: resetting, want: outcome{Mode: "", Reads: 2}},
	} {
		counter := &modeCounter{Snapshot: step.machine}
		host := testenv.Must(follower.Discover(counter))
		testenv.Equal(t, step.name, outcome{Mode: host.GPUs[0].ComputePartition, Reads: counter.reads}, step.want)
	}
}
