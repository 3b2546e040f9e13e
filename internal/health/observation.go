package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Observation is one look at a card.
type Observation struct {
	At       time.Time
	Response Response
	Counts   Counts // only those that could be read
	// DriverLoad changes when the driver takes the card anew, which restarts its counters. It is 0
	// if that is not known.
	DriverLoad uint64
}

// Response says how a card answered a look.
type Response string

// The responses.
const (
	Answered    Response = "answered"     // or it sleeps, or it has no sensors to ask
	Slow        Response = "slow"         // a read took too long, or has not ended
	Refused     Response = "refused"      // its sensors give no value
	LinkDown    Response = "link-down"    // its PCI registers read as all ones
	PowerFailed Response = "power-failed" // it could not suspend or resume
	Uncounted   Response = "uncounted"    // its error counters are unreadable or garbled

	// PowerChanging is a card that is suspending or resuming, which is a fault only if it never ends.
	PowerChanging Response = "power-changing"
)

// Counts holds a card's error counts by their names, which Counter gives.
type Counts map[string]uint64

// The kinds of count that make a card unhealthy.
const (
	// Uncorrectable errors have corrupted data.
	Uncorrectable = "uncorrectable"
	// Deferred errors are as bad, but are raised only when the data is used. The MI300 series
	// counts its uncorrectable memory errors so (umc_v12_0.c).
	Deferred = "deferred"
	// Unreservable pages are known to be bad, and the driver could not take them out of use.
	Unreservable = "unreservable"
)

var reasonByKind = map[string]string{
	Uncorrectable: ReasonUncorrectable,
	Deferred:      ReasonDeferred,
	Unreservable:  ReasonBadPages,
}

// Counter returns the name of a count of some kind in a block of the chip, such as "umc".
func Counter(block, kind string) string { return block + "/" + kind }

// PagesCounter is the one count that outlives a reboot, since the card itself lists its bad pages.
const PagesCounter = "vram/" + Unreservable

// judge returns the gravest reason among the counts that exceed what was acknowledged, and all the
// counts in words.
func (c Counts) judge(acknowledged Counts) (reason, detail string) {
	reason = ReasonOK
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		block, kind, _ := strings.Cut(name, "/")
		kindReason, matters := reasonByKind[kind]
		if !matters {
			continue
		}
		if c[name] > acknowledged[name] {
			reason = graver(reason, kindReason)
		}
		part := fmt.Sprintf("%s errors in %s: %d", kind, block, c[name])
		if name == PagesCounter {
			part = fmt.Sprintf("bad pages that could not be retired: %d", c[name])
		}
		if acknowledged[name] > 0 {
			part += fmt.Sprintf(" (%d acknowledged)", acknowledged[name])
		}
		parts = append(parts, part)
	}
	return reason, strings.Join(parts, "; ")
}
