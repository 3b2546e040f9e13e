package exporter

import (
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func allocationSeries(allocations []Allocation, known bool) []string {
	var f families
	f.addAllocations(allocations, known)
	var series []string
	for line := range strings.Lines(string(f.text())) {
		if !strings.HasPrefix(line, "#") {
			series = append(series, strings.TrimSpace(line))
		}
	}
	return series
}

func TestAllocationSeries(t *testing.T) {
	testenv.Equal(t, "not known", allocationSeries(nil, false), nil)
	testenv.Equal(t, "none", allocationSeries(nil, true), []string{"gpu_agent_gpus_allocated 0"})

	// Two containers share one device, and one of them has two more that the agent does not know.
	allocations := []Allocation{
		{PCI: "0000:05:00.0", Partition: new(0), ID: "gpu-1-128", Namespace: "ml", Pod: "p", Container: "a"},
		{PCI: "0000:05:00.0", Partition: new(0), ID: "gpu-1-128", Namespace: "ml", Pod: "p", Container: "b"},
		{ID: "x", Namespace: "ml", Pod: "p", Container: "b"},
		{ID: "y", Namespace: "ml", Pod: "p", Container: "b"},
	}
	testenv.Equal(t, "some", allocationSeries(allocations, true), []string{
		`gpu_agent_gpu_allocation_info{pci="0000:05:00.0",partition="0",namespace="ml",pod="p",container="a"} 1`,
		`gpu_agent_gpu_allocation_info{pci="0000:05:00.0",partition="0",namespace="ml",pod="p",container="b"} 1`,
		`gpu_agent_gpu_allocation_info{pci="",partition="",namespace="ml",pod="p",container="b"} 1`,
		`gpu_agent_gpus_allocated 3`,
	})
}
