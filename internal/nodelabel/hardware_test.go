package nodelabel_test

import (
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/topology"
)

func labelsOfMachine(t *testing.T, machine *sysfs.Snapshot) nodelabel.Labels {
	return labelsOf(specimen.Folder(t, machine), true)
}

func TestAResetCostsOnlyThePartitionLabels(t *testing.T) {
	for _, fixture := range []string{"mi300x-x8", "mi300x-x8-hidden"} {
		machine := specimen.Machine(specimen.Fixtures[fixture][:2]...)
		want := labelsOfMachine(t, machine)
		delete(want, "gpu-agent/partition")
		delete(want, "amd.com/gpu.compute-memory-partition")

		testenv.Check(t, machine.SetFile(specimen.DeviceDir(1)+"/current_compute_partition", "UNKNOWN\n"))
		testenv.Equal(t, fixture, labelsOfMachine(t, machine), want)
	}
}

func TestAHalfInitialisedNodeLeavesTheGoodGPUItsLabels(t *testing.T) {
	machine := specimen.Machine(specimen.MI210, specimen.RX6700XT)
	testenv.Check(t, machine.SetFile(specimen.Topology+"/nodes/2/properties", "simd_count 80\nvendor_id 0\n"))
	labels := labelsOfMachine(t, machine)
	for key, want := range map[string]string{"state": "unreadable", "target": "gfx90a", "count": "1", "class": ""} {
		testenv.Equal(t, key, labels[nodelabel.Prefix+key], want)
	}

	// Whoever judges by the labels must not take the good GPU for the whole node.
	var states []topology.State
	for _, gpu := range nodelabel.Machine("node", labels, nil).Host.GPUs {
		states = append(states, gpu.State)
	}
	testenv.Equal(t, "states", states, []topology.State{topology.Ready, topology.Unreadable})
}
