package exporter

import (
	"strconv"

	"github.com/gpu-agent/gpu-agent/internal/telemetry"
)

// Allocation says that the kubelet gave a device to a container.
type Allocation struct {
	// PCI and Partition are empty and nil if the kubelet's id fits no device that the agent knows.
	PCI       string `json:"pci,omitempty"`
	Partition *int   `json:"partition,omitempty"`
	ID        string `json:"id"` // as the kubelet has it

	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
}

var (
	allocatedCount = &telemetry.Metric{
		Name:   "gpus_allocated",
		Help:   "Devices that the kubelet has given to containers. Absent while that is not known.",
		Source: "the kubelet's pod-resources socket",
	}
	allocationInfo = &telemetry.Metric{
		Name:    "gpu_allocation_info",
		Labels:  []string{"pci", "partition", "namespace", "pod", "container"},
		Help:    "A container that was given a device.",
		Source:  "the kubelet's pod-resources socket",
		AMDName: "the namespace, pod and container labels",
	}
)

// allocations returns who has each device, and whether that is known.
func (s *Server) allocations() ([]Allocation, bool) {
	if s.Allocations == nil {
		return nil, false
	}
	return s.Allocations()
}

// addAllocations adds a series for each device of each container. A container's devices that have
// no address share one.
func (f *families) addAllocations(allocations []Allocation, known bool) {
	if !known {
		return
	}
	type series struct{ pci, partition, namespace, pod, container string }
	seen := map[series]bool{}
	devices := map[string]bool{}
	for _, a := range allocations {
		devices[a.ID] = true
		key := series{pci: a.PCI, namespace: a.Namespace, pod: a.Pod, container: a.Container}
		if a.Partition != nil {
			key.partition = strconv.Itoa(*a.Partition)
		}
		if seen[key] {
			continue
		}
		seen[key] = true
		f.add(allocationInfo, 1, key.pci, key.partition, key.namespace, key.pod, key.container)
	}
	f.add(allocatedCount, float64(len(devices)))
}
