package question

import "strings"

// Unit is what a report counts when it counts the machines of a fleet.
type Unit int

// The units.
const (
	Nodes    Unit = iota // some of the machines are real
	GPUs                 // each is imagined, with one GPU
	Machines             // each is imagined, and some have several GPUs
)

func (u Unit) String() string {
	return [...]string{Nodes: "node", GPUs: "GPU", Machines: "machine"}[u]
}

// Unit returns what the fleet consists of.
func (f *Fleet) Unit() Unit {
	if f.isEmpty() || len(f.listers) > 0 || len(f.hostPaths()) > 0 {
		return Nodes
	}
	for _, m := range f.members {
		if strings.Contains(strings.Trim(m.name, ", "), ",") {
			return Machines
		}
	}
	return GPUs
}
