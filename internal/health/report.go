// Package health says whether a node's cards are fit for work, and if not, why and what to do.
//
// It is pure: observations and a time go in, and a Report comes out. Package monitor makes the
// observations, and keeps what must outlive the process.
package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpu-agent/gpu-agent/topology"
)

// Status is the health of a card or a node.
type Status string

// The statuses.
const (
	Healthy   Status = "healthy"
	Unhealthy Status = "unhealthy"
	Unknown   Status = "unknown"
)

// Card is the health of one card.
type Card struct {
	PCI    string    `json:"pci"`
	Status Status    `json:"status"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since,omitzero"`   // when the daemon first gave that reason
	Detail string    `json:"detail,omitempty"` // what was seen, with its counts
	Advice string    `json:"advice,omitempty"`
}

// Report is the health of a node. It is not changed once made.
type Report struct {
	Status Status `json:"status"`
	Reason string `json:"reason"`
	// Detail says what is wrong that belongs to no card, such as why the GPUs could not be read.
	Detail   string `json:"detail,omitempty"`
	Cards    []Card `json:"cards"`    // by PCI address, with those that are missing
	Expected int    `json:"expected"` // never less than Found
	Found    int    `json:"found"`
}

// OfTopology returns what a host's description alone says. It is for a machine that has no sensors
// to read, since it is imagined or was made from labels.
func OfTopology(host *topology.Host) Report {
	var cards []Card
	for _, g := range host.Cards() {
		card := newCard(g.PCI, ReasonOK, "")
		if faulty := faultyDevice(host, g.PCI); faulty != nil {
			card = newCard(g.PCI, string(faulty.State), faulty.Reason)
		}
		cards = append(cards, card)
	}
	return newReport(cards, len(cards), len(cards))
}

// faultyDevice returns the first device of a card that ought to compute and does not, or nil.
func faultyDevice(host *topology.Host, pci string) *topology.GPU {
	for i := range host.GPUs {
		if g := &host.GPUs[i]; g.PCI == pci && g.Faulty() {
			return g
		}
	}
	return nil
}

func newCard(pci, reason, detail string) Card {
	return Card{PCI: pci, Status: statusOf(reason), Reason: reason, Detail: detail, Advice: Advice(reason)}
}

// newReport gives a node the gravest reason among its cards.
func newReport(cards []Card, expected, found int) Report {
	// The list is never nil, which JSON would give as null.
	cards = append([]Card{}, cards...)
	slices.SortFunc(cards, func(a, b Card) int { return strings.Compare(a.PCI, b.PCI) })
	reason := ReasonOK
	for _, card := range cards {
		reason = graver(reason, card.Reason)
	}
	return Report{Status: statusOf(reason), Reason: reason, Cards: cards, Expected: expected, Found: found}
}

// with adds a reason that belongs to no card.
func (r Report) with(reason, detail string) Report {
	r.Reason = graver(r.Reason, reason)
	r.Status = statusOf(r.Reason)
	r.Detail = joinDetails(r.Detail, detail)
	return r
}

func joinDetails(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "; " + second
}

// Failed returns the report of a node that could not be looked at.
func Failed(err error) Report { return newReport(nil, 0, 0).with(ReasonUnknown, err.Error()) }

// Card returns the health of the card at an address. It is unknown if the report has no such card.
func (r Report) Card(pci string) Card {
	for _, card := range r.Cards {
		if card.PCI == pci {
			return card
		}
	}
	return newCard(pci, ReasonUnknown, "")
}

// Equal reports whether two reports say the same.
func (r Report) Equal(other Report) bool {
	sameVerdict := r.Status == other.Status && r.Reason == other.Reason && r.Detail == other.Detail
	sameCounts := r.Expected == other.Expected && r.Found == other.Found
	return sameVerdict && sameCounts && slices.Equal(r.Cards, other.Cards)
}

// Stale returns the report with every card unknown, for when it is too old to be believed.
func (r Report) Stale() Report {
	const detail = "the agent's last look at the cards is too old"
	stale := Report{
		Status:   Unknown,
		Reason:   ReasonUnknown,
		Detail:   detail,
		Cards:    []Card{},
		Expected: r.Expected,
		Found:    r.Found,
	}
	for _, card := range r.Cards {
		stale.Cards = append(stale.Cards, newCard(card.PCI, ReasonUnknown, detail))
	}
	return stale
}

// Summary returns one line of at most 80 characters, which is all that node-problem-detector keeps.
// It has the counts, the gravest reason, and the first card that has it.
func (r Report) Summary() string {
	switch {
	case r.Status == Healthy && r.Expected == 0:
		return "no AMD GPU to check, and none expected"
	case r.Status == Healthy:
		return fmt.Sprintf("%d of %s healthy", r.Found, amdGPUs(r.Expected))
	case r.Status == Unhealthy:
		count := r.countUnhealthy()
		return fmt.Sprintf("%d of %s unhealthy: %s%s", count, amdGPUs(max(r.Expected, count)), r.Reason, r.where())
	case r.count(Unknown) > 0:
		count := r.count(Unknown)
		return fmt.Sprintf("health of %d of %s unknown%s", count, amdGPUs(max(r.Expected, count)), r.where())
	}
	return "health of the AMD GPUs unknown"
}

func (r Report) count(status Status) int {
	count := 0
	for _, card := range r.Cards {
		if card.Status == status {
			count++
		}
	}
	return count
}

// countUnhealthy includes the GPUs whose address is not known, and which so have no Card.
func (r Report) countUnhealthy() int {
	count := 0
	for _, card := range r.Cards {
		if card.Status == Unhealthy && card.Reason != ReasonMissing {
			count++
		}
	}
	if r.Reason == ReasonMissing {
		count += r.Expected - r.Found
	}
	return max(count, 1)
}

// where names the first card that has the report's reason, if any has.
func (r Report) where() string {
	for _, card := range r.Cards {
		if card.Reason == r.Reason {
			return " at " + card.PCI
		}
	}
	return ""
}

func amdGPUs(count int) string {
	if count == 1 {
		return "1 AMD GPU"
	}
	return fmt.Sprintf("%d AMD GPUs", count)
}
