package nodelabel

import (
	"strconv"
	"strings"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/topology"
)

// mostGPUs is more than any node has. A count above it is not believed.
const mostGPUs = 1024

// Machines turns the labels of many nodes into machines. Nodes that are alike share one Host. Its
// zero value is ready.
type Machines struct {
	hosts map[countedClass]*topology.Host // nil for a class that cannot be read
}

// countedClass is all the labels that a Host is made from.
type countedClass struct {
	class  string
	counts string // of each processor, in the order of KeyTarget
}

// Of returns the machine that a node's class and counts describe. The class tells what the other
// labels cannot, such as that GPUs of one processor differ in sramecc. For a node with no class, or
// with one from a newer agent, it is [Machine].
func (m *Machines) Of(name string, labels, capacity map[string]string) *compat.Machine {
	key := countedClass{class: labels[ClassKey]}
	for processor := range strings.SplitSeq(labels[KeyTarget], targetSeparator) {
		key.counts += processor + "=" + labels[KeyCount+"."+processor] + " "
	}
	host, known := m.hosts[key]
	if !known {
		host = hostOfLabels(labels)
		if m.hosts == nil {
			m.hosts = map[countedClass]*topology.Host{}
		}
		m.hosts[key] = host
	}
	if host == nil {
		return Machine(name, labels, capacity)
	}
	return &compat.Machine{Name: name, Host: host}
}

// hostOfLabels returns the GPUs of a node's class, or nil if it has none that can be read.
func hostOfLabels(labels map[string]string) *topology.Host {
	c, err := parseClass(labels[ClassKey])
	if err != nil {
		return nil
	}
	if c.more {
		c.listEveryGPU(labels)
	}
	return c.host()
}

// listEveryGPU adds the GPUs that the counts have and the class does not list. It adds none for a
// processor that comes in several kinds, since no label says how many there are of each.
func (c *class) listEveryGPU(labels map[string]string) {
	listed := map[string][]gpuKind{}
	for _, kind := range c.gpus {
		listed[kind.processor] = append(listed[kind.processor], kind)
	}
	var gpus []gpuKind
	for _, kind := range c.gpus {
		copies := 1
		if len(listed[kind.processor]) == 1 {
			count, err := strconv.Atoi(labels[KeyCount+"."+kind.processor])
			if err != nil || count < 1 || count > mostGPUs {
				return // The class then stands for its nodes as in MachineOfClass.
			}
			copies = count
		}
		for range copies {
			gpus = append(gpus, kind)
		}
	}
	c.gpus = gpus
	c.more = false
}
