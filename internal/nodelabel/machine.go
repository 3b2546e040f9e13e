package nodelabel

import (
	"errors"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/topology"
)

var (
	errUnlabelled = errors.New("it has AMD GPUs, but no gpu-agent/target label: run the agent there")
	errNoTarget   = errors.New("its labels do not name its GPUs: see its gpu-agent/state label")
)

// signsOfGPU are the starts of labels that other programs give a node with AMD GPUs.
var signsOfGPU = []string{
	"amd.com/gpu",
	"beta.amd.com/gpu",
	"feature.node.kubernetes.io/amd-gpu",
	"feature.node.kubernetes.io/amd-vgpu",
	"feature.node.kubernetes.io/pci-0300_1002",
	"feature.node.kubernetes.io/pci-0380_1002",
	"feature.node.kubernetes.io/pci-1200_1002",
}

// Machine returns the machine that a Kubernetes node's labels describe, with one GPU for each
// target, or nil if the node shows no sign of an AMD GPU.
func Machine(name string, labels, capacity map[string]string) *compat.Machine {
	m := &compat.Machine{Name: name, Host: &topology.Host{}}
	state := labels[KeyState]
	switch {
	case labels[KeyTarget] != "":
		host, err := topology.Describe(targetsOf(labels)...)
		if err != nil {
			m.Err = err
			return m
		}
		if state == string(topology.Unreadable) {
			const reason = "one of its cards is unreadable, and the labels describe only the others"
			host.GPUs = append(host.GPUs, topology.GPU{State: topology.Unreadable, Reason: reason})
		}
		m.Host = host
	case labels[KeyCount] == "0":
		reason := "none of its GPUs can compute: its state is " + state
		m.Host.GPUs = []topology.GPU{{State: topology.NoKFD, Reason: reason}}
	case state != "":
		m.Err = errNoTarget
	case hasGPU(labels, capacity):
		return Unlabelled(name)
	default:
		return nil
	}
	return m
}

// Unlabelled returns the machine for a node that is known to have AMD GPUs, and has none of our labels.
func Unlabelled(name string) *compat.Machine {
	return &compat.Machine{Name: name, Host: &topology.Host{}, Err: errUnlabelled}
}

// targetsOf returns a target for each processor that the labels name.
func targetsOf(labels map[string]string) []isa.Target {
	processors := strings.Split(labels[KeyTarget], targetSeparator)
	mixed := len(processors) > 1
	targets := make([]isa.Target, len(processors))
	for i, processor := range processors {
		targets[i] = isa.Target{
			Processor: processor,
			SRAMECC:   parseFeature(labels[FeatureKey(KeySRAMECC, processor, mixed)]),
			XNACK:     parseFeature(labels[FeatureKey(KeyXNACK, processor, mixed)]),
		}
	}
	return targets
}

func parseFeature(value string) isa.Feature {
	switch value {
	case "on":
		return isa.On
	case "off":
		return isa.Off
	}
	return isa.Unset
}

// hasGPU reports whether a program other than ours has found an AMD GPU on a node.
func hasGPU(labels, capacity map[string]string) bool {
	for resource, amount := range capacity {
		if strings.HasPrefix(resource, "amd.com/") && amount != "0" {
			return true
		}
	}
	for key := range labels {
		if slices.ContainsFunc(signsOfGPU, func(sign string) bool { return strings.HasPrefix(key, sign) }) {
			return true
		}
	}
	return false
}
