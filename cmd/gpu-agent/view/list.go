package view

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
	"github.com/gpu-agent/gpu-agent/topology"
)

const renderPrefix = "renderD"

// WriteListJSON writes a machine's GPUs, and their users unless those are nil.
func WriteListJSON(w io.Writer, version string, machine *compat.Machine, users []telemetry.Usage) error {
	list := struct {
		stamp
		DriverVersion string            `json:"driver_version,omitempty"`
		GPUs          []topology.GPU    `json:"gpus"`
		Processes     []telemetry.Usage `json:"processes,omitzero"`
		Errors        []fileError       `json:"errors,omitempty"`
	}{
		stamp:         newStamp(version),
		DriverVersion: machine.Host.DriverVersion,
		GPUs:          machine.Host.GPUs,
		Processes:     users,
	}
	if list.GPUs == nil {
		list.GPUs = []topology.GPU{} // not null
	}
	if machine.Err != nil {
		list.Errors = []fileError{{Path: machine.Name, Message: machine.Err.Error()}}
	}
	return WriteJSON(w, list)
}

// List shows a machine's GPUs, with identical ones under one heading, and their users unless those
// are nil.
func List(machine *compat.Machine, users []telemetry.Usage) *Document {
	d := &Document{}
	host := machine.Host
	var models []model
	gpus := map[model][]*topology.GPU{}
	for i := range host.GPUs {
		gpu := &host.GPUs[i]
		m := model{name: cmp.Or(gpu.Name, "AMD GPU"), state: gpu.State, reason: gpu.Reason, facts: facts(gpu)}
		if gpus[m] == nil {
			models = append(models, m)
		}
		gpus[m] = append(gpus[m], gpu)
	}
	for _, m := range models {
		d.model(m, gpus[m])
	}
	if len(models) == 0 && machine.Err == nil {
		d.heading("No AMD GPU.")
	}
	if host.DriverVersion != "" {
		d.heading("Driver: amdgpu %s", host.DriverVersion)
	}
	if users != nil {
		d.users(users)
	}
	return d
}

// model is what the GPUs under one heading have in common.
type model struct {
	name   string
	state  topology.State
	reason string
	facts  string
}

func (d *Document) model(m model, gpus []*topology.GPU) {
	var rows [][]string
	for _, partitions := range splitByCard(gpus) {
		rows = append(rows, cardRow(partitions))
	}
	if len(rows) < len(gpus) {
		d.heading("%d x %s, as %d devices: %s", len(rows), m.name, len(gpus), m.state)
	} else {
		d.heading("%d x %s: %s", len(rows), m.name, m.state)
	}
	for _, line := range []string{m.reason, m.facts, traits(gpus[0])} {
		if line != "" {
			d.detail(line)
		}
	}
	d.table([]string{"PCI", "PARTITION", "KFD NODE", "RENDER NODE", "UUID", "NUMA", "HIVE", "LINKS"}, rows)
}

// facts returns what is known of a GPU's processor, size and mode.
func facts(gpu *topology.GPU) string {
	parts := []string{cmp.Or(gpu.Target.Triple(), "processor not known")}
	if gpu.IsIntegrated() {
		parts = append(parts, "integrated")
	}
	if gpu.ComputeUnits > 0 {
		parts = append(parts, strconv.Itoa(gpu.ComputeUnits)+" CUs")
	}
	if gpu.VRAMBytes > 0 {
		parts = append(parts, size(gpu.VRAMBytes))
	}
	if gpu.ComputePoolBytes > 0 {
		parts = append(parts, size(gpu.ComputePoolBytes)+" compute pool")
	}
	if gpu.ComputePartition != "" {
		modes := strings.TrimSpace(gpu.ComputePartition + " " + gpu.MemoryPartition)
		parts = append(parts, strings.ToUpper(modes))
	}
	return commaList(parts)
}

func traits(gpu *topology.GPU) string {
	processor := gpu.Processor()
	if processor.Family == "" {
		return ""
	}
	words := []string{fmt.Sprintf("%s: %d-bit", processor.Family, processor.Traits().AddressBits)}
	for name, has := range processor.Traits().All() {
		if has {
			words = append(words, name)
		}
	}
	return strings.Join(words, " ")
}

// splitByCard groups the partitions of each card, which follow each other and share its address.
func splitByCard(gpus []*topology.GPU) [][]*topology.GPU {
	var cards [][]*topology.GPU
	for len(gpus) > 0 {
		address := gpus[0].PCI
		count := 1
		for address != "" && count < len(gpus) && gpus[count].PCI == address {
			count++
		}
		cards = append(cards, gpus[:count])
		gpus = gpus[count:]
	}
	return cards
}

// cardRow returns the row for a card, with its partitions as ranges.
func cardRow(partitions []*topology.GPU) []string {
	card := partitions[0]
	uuid := card.UUID
	var numbers, kfdNodes, renderMinors []int
	for _, gpu := range partitions {
		if topology.Partitionable(gpu.Target.Processor) {
			numbers = append(numbers, gpu.Partition)
		}
		if gpu.KFDNode != nil {
			kfdNodes = append(kfdNodes, *gpu.KFDNode)
		}
		if minor, err := strconv.Atoi(strings.TrimPrefix(gpu.RenderNode, renderPrefix)); err == nil {
			renderMinors = append(renderMinors, minor)
		}
		if gpu.UUID != card.UUID {
			uuid = card.UUID + " …"
		}
	}
	numaNode := ""
	if card.NUMANode != nil {
		numaNode = strconv.Itoa(*card.NUMANode)
	}
	return []string{
		card.PCI,
		ranges("", numbers),
		ranges("", kfdNodes),
		ranges(renderPrefix, renderMinors),
		uuid,
		numaNode,
		unlessZero(card.Hive),
		unlessZero(len(card.Links)),
	}
}

func (d *Document) users(users []telemetry.Usage) {
	if len(users) == 0 {
		d.heading("No process holds GPU memory.")
		return
	}
	var rows [][]string
	for _, user := range users {
		gpu := "hidden"
		if user.Partition != nil {
			gpu = fmt.Sprintf("%s/%d", user.PCI, *user.Partition)
		}
		owner := strings.TrimSpace(string(user.Owner.Kind) + " " + user.Owner.ID)
		rows = append(rows, []string{strconv.Itoa(user.PID), user.Command, gpu, size(uint64(user.Bytes)), owner})
	}
	d.heading("Processes")
	d.table([]string{"PID", "COMMAND", "GPU/PARTITION", "MEMORY", "OWNER"}, rows)
}
