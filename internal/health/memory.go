package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Memory is all that health keeps between looks. The daemon and the command share it through the
// state folder, and each adds its own looks.
type Memory struct {
	Machine Machine           `json:"machine,omitzero"`
	Cards   []string          `json:"cards,omitempty"`   // the addresses of the cards that the node ought to have
	Records map[string]Record `json:"records,omitempty"` // by address; a card with nothing to note has none

	// Partial is set while what an earlier daemon knew has yet to be restored from its backup.
	Partial bool `json:"partial,omitempty"`
}

// Machine tells one machine from another, and one boot from the next. What is not known is empty.
type Machine struct {
	Boot    string   `json:"boot,omitempty"`
	ID      string   `json:"id,omitempty"`      // of the installed system
	Product string   `json:"product,omitempty"` // the server's model, or a cloud's instance type
	Serials []string `json:"serials,omitempty"` // of its cards
}

// Record is the history of one card.
type Record struct {
	At           time.Time `json:"at,omitzero"` // of the last look
	DriverLoad   uint64    `json:"driver_load,omitempty"`
	Counts       Counts    `json:"counts,omitempty"` // those above zero, each as it was last read
	Acknowledged Counts    `json:"acknowledged,omitempty"`
	Trouble      Trouble   `json:"trouble,omitzero"`
}

// differ reports whether two values are both known, and are not the same.
func differ[T comparable](a, b T) bool {
	var unknown T
	return a != unknown && b != unknown && a != b
}

// isAnother reports whether two boots were of different machines, as when a disk image was cloned.
func (m Machine) isAnother(other Machine) bool {
	if differ(m.ID, other.ID) || differ(m.Product, other.Product) {
		return true
	}
	if len(m.Serials) == 0 || len(other.Serials) == 0 {
		return false
	}
	shared := func(serial string) bool { return slices.Contains(other.Serials, serial) }
	return !slices.ContainsFunc(m.Serials, shared)
}

// on returns a copy of the memory with what still holds on a machine.
func (m Memory) on(machine Machine) Memory {
	rebooted := differ(m.Machine.Boot, machine.Boot)
	if rebooted && m.Machine.isAnother(machine) {
		m = Memory{}
	}
	next := Memory{Machine: m.Machine, Cards: m.Cards, Records: map[string]Record{}, Partial: m.Partial}
	if rebooted || m.Machine.Boot == "" {
		next.Machine = machine
	}
	// Processes with different rights see different cards, and the driver may be loaded late.
	if len(next.Machine.Serials) == 0 {
		next.Machine.Serials = machine.Serials
	}
	for pci, record := range m.Records {
		if rebooted {
			record = Record{Acknowledged: record.Acknowledged.lasting()}
		}
		next.put(pci, record)
	}
	return next
}

// Undated returns a copy of the memory without the times of the last looks.
func (m Memory) Undated() Memory {
	m.Records = maps.Clone(m.Records)
	for pci, record := range m.Records {
		record.At = time.Time{}
		m.Records[pci] = record
	}
	return m
}

func (m Memory) put(pci string, record Record) {
	if len(record.Counts) == 0 && len(record.Acknowledged) == 0 && record.Trouble.isWell() {
		delete(m.Records, pci)
		return
	}
	m.Records[pci] = record
}

// lasting returns the counts that do not start again at zero when the driver does.
func (c Counts) lasting() Counts {
	if c[PagesCounter] == 0 {
		return nil
	}
	return Counts{PagesCounter: c[PagesCounter]}
}

// after returns the record that follows a look. A look that is no newer than the record changes
// nothing: it was added before, or another process has looked since.
func (r Record) after(look Observation, now time.Time) Record {
	// Another process may have looked a moment after this one read the clock.
	clockWasSetBack := r.At.After(now.Add(RecheckInterval))
	if clockWasSetBack {
		r.Trouble.BadSince = look.At
		r.Trouble.GoodSince = time.Time{}
	} else if !look.At.After(r.At) {
		return r
	}
	if differ(r.DriverLoad, look.DriverLoad) {
		r.Counts = r.Counts.lasting()
		r.Acknowledged = r.Acknowledged.lasting()
	}
	if look.DriverLoad != 0 {
		r.DriverLoad = look.DriverLoad
	}
	r.At = look.At
	r.Trouble = r.Trouble.after(look.Response, look.At)
	return r.withCounts(look.Counts)
}

// withCounts adds counts that were just read. One that could not be read keeps its value, so that
// an error is not forgotten during the reset that follows it.
func (r Record) withCounts(read Counts) Record {
	counts, acknowledged := Counts{}, Counts{}
	maps.Copy(counts, r.Counts)
	maps.Copy(acknowledged, r.Acknowledged)
	for name, count := range read {
		switch {
		case name == PagesCounter:
			acknowledged[name] = min(acknowledged[name], count)
		case count < counts[name]:
			// The counter has started again, so all that it has counted is new.
			acknowledged[name] = 0
		}
		counts[name] = count
	}
	isZero := func(_ string, count uint64) bool { return count == 0 }
	maps.DeleteFunc(counts, isZero)
	maps.DeleteFunc(acknowledged, isZero)
	r.Counts, r.Acknowledged = counts, acknowledged
	return r
}

// Validate refuses a memory that the model cannot have made.
func (m Memory) Validate() error {
	for i, pci := range m.Cards {
		if !isAddress(pci) || slices.Contains(m.Cards[:i], pci) {
			return fmt.Errorf("%.40q is not the address of one more card", pci)
		}
	}
	for pci, record := range m.Records {
		if record.Trouble == (Trouble{}) {
			continue
		}
		if _, known := symptoms[record.Trouble.Response]; !known || record.Trouble.Strikes < 1 {
			return fmt.Errorf("the trouble of %.40q is not understood", pci)
		}
	}
	return nil
}

func isAddress(text string) bool {
	const longest = len("00000000:00:00.0")
	return text != "" && len(text) <= longest && strings.Trim(text, "0123456789abcdef:.") == ""
}
