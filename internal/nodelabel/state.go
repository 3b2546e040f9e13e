// Package nodelabel turns a machine and its verdicts into node labels, and labels back into a machine.
package nodelabel

import (
	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/software"
	"github.com/gpu-agent/gpu-agent/topology"
)

// State is all that is known of a node at one time. It is not changed once made.
type State struct {
	Host    *topology.Host
	HostErr error // if it is set, Host may lack some of the node's GPUs
	Stacks  []Stack
	Health  health.Report
}

// Stack is some software and its judgement.
type Stack struct {
	*software.Stack
	Report *compat.Report
}

// NewState judges each stack for a workload that may be given any of the host's GPUs.
func NewState(host *topology.Host, hostErr error, stacks []*software.Stack, report health.Report) *State {
	s := &State{Host: host, HostErr: hostErr, Health: report}
	machine := &compat.Machine{Name: "this node", Host: host, Err: hostErr}
	for _, stack := range stacks {
		s.Stacks = append(s.Stacks, Stack{Stack: stack, Report: compat.Check(machine, stack)})
	}
	return s
}
