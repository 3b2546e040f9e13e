package health

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpu-agent/gpu-agent/topology"
)

// How often a card is looked at.
const (
	LookInterval = time.Minute
	// RecheckInterval is for a card whose fault may be about to be confirmed, or to end.
	RecheckInterval = 10 * time.Second
)

// Facts is what one process has seen of a node.
type Facts struct {
	Host    *topology.Host
	HostErr error // if it is set, Host may lack some of the node's cards
	Machine Machine
	// Incidental has the addresses of the cards that are not counted, since they come and go at
	// the operator's will.
	Incidental map[string]bool
	Expect     int // the least number of cards, if the operator gave one

	Looks       map[string]Observation // the last one at each card, by address
	HasAnswered map[string]bool        // whether any look at the card was good
}

// Observe adds a look at a card.
func (f *Facts) Observe(pci string, look Observation) {
	if f.Looks == nil {
		f.Looks = map[string]Observation{}
		f.HasAnswered = map[string]bool{}
	}
	f.Looks[pci] = look
	// A well card passes through a change of power each time that it sleeps.
	if look.Response == Answered || look.Response == PowerChanging {
		f.HasAnswered[pci] = true
	}
}

// IsDue reports whether it is time for another look at a card.
func (f *Facts) IsDue(pci string, memory Memory, now time.Time) bool {
	last, looked := f.Looks[pci]
	if !looked || last.At.After(now) {
		return true
	}
	trouble := memory.Records[pci].Trouble
	// Each read that a card's firmware fails is logged, so a card that is known to fail gets no more than usual.
	knownToFail := trouble.Confirmed && last.Response != Answered && last.Response != Slow
	if trouble.isWell() || knownToFail {
		return now.Sub(last.At) >= LookInterval
	}
	return now.Sub(last.At) >= RecheckInterval
}

// counted returns the addresses of the cards that count towards the node's number, in order.
func (f *Facts) counted() []string {
	var addresses []string
	for _, card := range f.Host.Cards() {
		if !f.Incidental[card.PCI] {
			addresses = append(addresses, card.PCI)
		}
	}
	slices.Sort(addresses)
	return addresses
}

func (f *Facts) has(pci string) bool {
	return slices.ContainsFunc(f.Host.GPUs, func(g topology.GPU) bool { return g.PCI == pci })
}

// Update returns the memory with the facts added. Adding the same facts again changes nothing.
func (f *Facts) Update(before Memory, now time.Time) Memory {
	memory := before.on(f.Machine)
	for pci, look := range f.Looks {
		memory.put(pci, memory.Records[pci].after(look, now))
	}
	if f.HostErr != nil {
		return memory
	}
	memory.Cards = slices.DeleteFunc(slices.Clone(memory.Cards), func(pci string) bool { return f.Incidental[pci] })
	// Addresses change with the firmware's settings, so it is the number of cards that tells of a loss.
	if found := f.counted(); len(found) >= len(memory.Cards) {
		memory.Cards = found
	}
	maps.DeleteFunc(memory.Records, func(pci string, _ Record) bool {
		return !f.has(pci) && !slices.Contains(memory.Cards, pci)
	})
	return memory
}

// Acknowledge returns the memory with today's error counts and today's cards accepted.
func (f *Facts) Acknowledge(before Memory, now time.Time) Memory {
	before.Cards = nil
	before.Partial = false
	memory := f.Update(before, now)
	for pci, record := range memory.Records {
		acknowledged := Counts{}
		maps.Copy(acknowledged, record.Acknowledged)
		maps.Copy(acknowledged, record.Counts)
		record.Acknowledged = acknowledged
		memory.Records[pci] = record
	}
	return memory
}

// Judge returns the node's health. The memory is one that Update has returned. If some of it could
// not be loaded, a loss may have been forgotten, and so the node is at best unknown.
func (f *Facts) Judge(memory Memory, memoryErr error) Report {
	var cards []Card
	for _, g := range f.Host.Cards() {
		cards = append(cards, f.judgeCard(g, memory.Records[g.PCI]))
	}
	found := len(f.counted())
	expected := max(found, len(memory.Cards), f.Expect)
	if f.HostErr != nil {
		for _, pci := range f.absent(memory) {
			cards = append(cards, newCard(pci, ReasonUnknown, "the GPUs could not all be read"))
		}
		report := newReport(cards, expected, found)
		return report.with(ReasonUnknown, "the GPUs could not all be read: "+f.HostErr.Error())
	}

	// If the other cards have moved too, nothing tells which of the old addresses was the lost card's.
	if absent := f.absent(memory); len(absent) == len(memory.Cards)-found {
		for _, pci := range absent {
			cards = append(cards, newCard(pci, ReasonMissing, "it is no longer on the PCI bus"))
		}
	}
	report := newReport(cards, expected, found)
	if found < expected {
		report = report.with(ReasonMissing, fmt.Sprintf("found %d of %s", found, amdGPUs(expected)))
	}
	if unplaced := faultyDevice(f.Host, ""); unplaced != nil {
		report = report.with(string(unplaced.State), unplaced.Reason)
	}
	if memoryErr != nil {
		report = report.with(ReasonUnknown, memoryErr.Error())
	}
	return report
}

// absent returns the remembered addresses that have no card now.
func (f *Facts) absent(memory Memory) []string {
	return slices.DeleteFunc(slices.Clone(memory.Cards), f.has)
}

func (f *Facts) judgeCard(g *topology.GPU, record Record) Card {
	if faulty := faultyDevice(f.Host, g.PCI); faulty != nil {
		return newCard(g.PCI, string(faulty.State), faulty.Reason)
	}
	// A card that is set aside, as for a virtual machine, is no fault. Its record waits for its return.
	if !HasSensors(g) {
		return newCard(g.PCI, ReasonOK, g.Reason)
	}
	reason, detail := record.Counts.judge(record.Acknowledged)
	symptom := symptoms[record.Trouble.Response]
	switch {
	case record.Trouble.Confirmed:
		reason = graver(reason, symptom.reason)
		detail = joinDetails(detail, symptom.detail)
	case !f.HasAnswered[g.PCI]:
		reason = graver(reason, ReasonUnknown)
		detail = joinDetails(detail, symptom.detail)
	}
	return newCard(g.PCI, reason, detail)
}

// HasSensors reports whether a card is bound to a driver whose sensors can be read.
func HasSensors(g *topology.GPU) bool { return g.Driver == "amdgpu" || g.Driver == "radeon" }
