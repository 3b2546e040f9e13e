package question

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/fleet"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/software"
	"github.com/gpu-agent/gpu-agent/topology"
)

// ErrLoadsNowhere says that software is known to load on none of the machines.
var ErrLoadsNowhere = errors.New("it loads nowhere; 'gpu-agent check' with the same machines, or with --gpu, says why")

const notKnown = "it is not known to load anywhere"

// Placement selects the nodes on which software loads on every GPU.
type Placement struct {
	// Affinity holds the member "affinity" of a pod's spec.
	Affinity map[string]any
	// Constraint is the value for Slurm's --constraint.
	Constraint string
	// Uncertain lists the targets that are left out because their verdict is unknown.
	Uncertain []string

	placed   fleet.Placement
	features [][]string // Slurm's, of each kind of machine
}

// OneKindAffinity is Affinity for the pods of a distributed job, which all have jobLabels. It also
// keeps them to nodes that agree in the label nodeKey, such as "gpu-agent/class".
func (p *Placement) OneKindAffinity(jobLabels map[string]string, nodeKey string) map[string]any {
	return p.placed.OneKindAffinity(jobLabels, nodeKey)
}

// OneKindConstraint is Constraint for a distributed job, whose nodes must all have the same target.
// Slurm cannot choose among targets that need different settings of xnack or sramecc, so it covers
// the largest group that needs the same, and lists the targets that it leaves out.
func (p *Placement) OneKindConstraint() (constraint string, leftOut []string) {
	return p.placed.OneKindConstraint(p.features)
}

// Place says where a stack loads. It covers nodes with any one processor, and nodes that mix them
// as one of the machines does. With strict set, a hazard rules a node out.
//
// If it would select none of the machines, or no node at all, the error is [ErrLoadsNowhere] or says
// what is not known.
func Place(stack *software.Stack, machines []*compat.Machine, strict bool) (*Placement, error) {
	if err := Judgeable(stack); err != nil {
		return nil, err
	}
	placed := fleet.Place(stack, machines, strict)
	var features [][]string
	var targets []string
	for _, labels := range distinctLabels(machines) {
		features = append(features, labels.SlurmFeatures())
		targets = append(targets, labels[nodelabel.KeyTarget])
	}
	if constraint := placed.Constraint(features); constraint != "" {
		return &Placement{
			Affinity:   placed.Affinity(),
			Constraint: constraint,
			Uncertain:  placed.Uncertain,
			placed:     placed,
			features:   features,
		}, nil
	}
	for _, target := range placed.Uncertain {
		if len(machines) == 0 || slices.Contains(targets, target) {
			return nil, notKnownOn(target)
		}
	}
	for _, machine := range machines {
		if machine.Err != nil {
			return nil, fmt.Errorf("%s; %s: %w", notKnown, machine.Name, machine.Err)
		}
	}
	return nil, ErrLoadsNowhere
}

func notKnownOn(target string) error {
	return fmt.Errorf("%s; 'gpu-agent check --gpu %s' says why", notKnown, target)
}

// DevicePlacement selects the GPUs on which software loads, for Dynamic Resource Allocation.
type DevicePlacement struct {
	// DeviceClass is a Kubernetes object that selects devices of AMD's driver by their PCI ids.
	DeviceClass map[string]any
	// Uncertain lists the processors that are left out because their verdict is unknown.
	Uncertain []string
	// Conditional lists those that are left out because it depends on how their node is set up.
	Conditional []string
}

// PlaceDevices returns a DeviceClass with the given name, for the GPUs on which a stack loads with
// every setting of sramecc and xnack. With strict set, a hazard rules a GPU out.
//
// If there is no such GPU, the error is [ErrLoadsNowhere] or says what is not known.
func PlaceDevices(stack *software.Stack, name string, strict bool) (*DevicePlacement, error) {
	if err := Judgeable(stack); err != nil {
		return nil, err
	}
	devices := fleet.PlaceDevices(stack, strict)
	switch {
	case len(devices.IDs) > 0:
		return &DevicePlacement{
			DeviceClass: devices.DeviceClass(name),
			Uncertain:   devices.Uncertain,
			Conditional: devices.Conditional,
		}, nil
	case len(devices.Conditional) > 0:
		return nil, fmt.Errorf("it loads on only some nodes with %s, which no PCI id tells apart: use a node affinity",
			strings.Join(devices.Conditional, ", "))
	case len(devices.Uncertain) > 0:
		return nil, notKnownOn(devices.Uncertain[0])
	}
	// It may yet load on a processor that is too new for our table of PCI ids.
	if _, err := Place(stack, nil, strict); err != nil {
		return nil, err
	}
	return nil, errors.New("it loads only on GPUs whose PCI ids are not known: use a node affinity")
}

// distinctLabels returns the labels of each kind of machine.
func distinctLabels(machines []*compat.Machine) []nodelabel.Labels {
	const amdLabels = false
	var all []nodelabel.Labels
	seen := map[*topology.Host]bool{}
	for _, machine := range machines {
		if !seen[machine.Host] {
			seen[machine.Host] = true
			state := nodelabel.NewState(machine.Host, machine.Err, nil, health.OfTopology(machine.Host))
			all = append(all, state.Labels(amdLabels))
		}
	}
	return all
}
