package podresources

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/deviceid"
	"github.com/gpu-agent/gpu-agent/internal/podresources/kubeletpb"
)

const (
	resourcePrefix = "amd.com/" // as in amd.com/gpu and amd.com/cpx_nps4
	draDriver      = "gpu.amd.com"
)

// networkResources are those of AMD's network cards, which share the prefix of its GPUs.
var networkResources = []string{"amd.com/nic", "amd.com/vnic"}

// allocationsOf returns an allocation for each AMD GPU of each container, in a fixed order.
func allocationsOf(pods []*kubeletpb.Pod, names *deviceid.Table) []exporter.Allocation {
	var allocations []exporter.Allocation
	for _, pod := range pods {
		for _, container := range pod.GetContainers() {
			owner := exporter.Allocation{
				Namespace: pod.GetNamespace(),
				Pod:       pod.GetName(),
				Container: container.GetName(),
			}
			for _, id := range pluginIDs(container) {
				allocations = append(allocations, withDevice(owner, id, names.ByPluginID))
			}
			for _, name := range draNames(container) {
				allocations = append(allocations, withDevice(owner, name, names.ByDRAName))
			}
		}
	}
	slices.SortFunc(allocations, compareAllocations)
	return allocations
}

// pluginIDs returns the ids of the GPUs that a device plugin gave to a container.
func pluginIDs(container *kubeletpb.Container) []string {
	var ids []string
	for _, resource := range container.GetPluginResources() {
		name := resource.GetName()
		if strings.HasPrefix(name, resourcePrefix) && !slices.Contains(networkResources, name) {
			ids = append(ids, resource.GetDeviceIds()...)
		}
	}
	return distinct(ids)
}

// draNames returns the names of the GPUs that a container has claimed.
func draNames(container *kubeletpb.Container) []string {
	var names []string
	for _, claim := range container.GetClaims() {
		for _, device := range claim.GetDevices() {
			if device.GetDriver() == draDriver {
				names = append(names, device.GetName())
			}
		}
	}
	return distinct(names)
}

// distinct drops repeats. The kubelet lists a device once for each NUMA node that it is near.
func distinct(ids []string) []string {
	slices.Sort(ids)
	return slices.Compact(ids)
}

// withDevice completes an allocation with an id, and with its device if there is one.
func withDevice(a exporter.Allocation, id string, find func(string) (deviceid.Device, bool)) exporter.Allocation {
	a.ID = id
	device, known := find(id)
	if known {
		a.PCI = device.PCI
		a.Partition = &device.Partition
	}
	return a
}

func compareAllocations(a, b exporter.Allocation) int {
	return cmp.Or(
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Pod, b.Pod),
		cmp.Compare(a.Container, b.Container),
		cmp.Compare(a.ID, b.ID),
	)
}

// checkMapped returns an error that names the first id that fits no device.
func checkMapped(allocations []exporter.Allocation) error {
	for _, a := range allocations {
		if a.PCI == "" {
			return fmt.Errorf("the kubelet gave %q to the pod %s/%s, and no GPU here has that id",
				a.ID, a.Namespace, a.Pod)
		}
	}
	return nil
}
