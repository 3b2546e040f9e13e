package health

import "time"

// The hysteresis. A card gets a fault only after Strikes bad looks in a row, which span at least
// HangAfter or SilenceAfter. It loses the fault only after good looks that span RecoverAfter.
const (
	Strikes = 3
	// HangAfter is for slow reads. One firmware timeout takes a few seconds.
	HangAfter = 30 * time.Second
	// SilenceAfter is for the other bad responses. A card gives them during a reset too.
	SilenceAfter = 2 * time.Minute
	RecoverAfter = time.Minute
)

// symptom is what follows from a bad response that lasts.
type symptom struct {
	reason string
	after  time.Duration
	detail string
}

var symptoms = map[Response]symptom{
	Slow:        {reason: ReasonHung, after: HangAfter, detail: "its sensors answer late or not at all"},
	Refused:     {reason: ReasonUnresponsive, after: SilenceAfter, detail: "its sensors give no value"},
	LinkDown:    {reason: ReasonUnresponsive, after: SilenceAfter, detail: "it does not answer on the PCIe bus"},
	PowerFailed: {reason: ReasonUnresponsive, detail: "it failed to suspend or resume"},
	Uncounted:   {reason: ReasonUnknown, after: SilenceAfter, detail: "its error counters cannot be read"},

	PowerChanging: {reason: ReasonUnresponsive, after: SilenceAfter, detail: "it is stuck in a suspend or a resume"},
}

// Trouble is the state machine for a card's responses. It is in one of four states:
//
//	well        the zero value
//	suspect     bad looks, but too few or too recent: Strikes is set
//	faulty      Confirmed is set too
//	recovering  good looks, but too recent: GoodSince is set too
type Trouble struct {
	Response  Response  `json:"response"` // the last bad one, or the one that was confirmed
	Strikes   int       `json:"strikes"`
	BadSince  time.Time `json:"bad_since"`
	Confirmed bool      `json:"confirmed,omitempty"`
	GoodSince time.Time `json:"good_since,omitzero"`
}

func (t Trouble) isWell() bool { return t.Strikes == 0 }

// after returns the state that follows a look.
func (t Trouble) after(response Response, at time.Time) Trouble {
	if response == Answered {
		return t.afterGoodLook(at)
	}
	return t.afterBadLook(response, at)
}

func (t Trouble) afterGoodLook(at time.Time) Trouble {
	if !t.Confirmed {
		return Trouble{}
	}
	if t.GoodSince.IsZero() {
		t.GoodSince = at
	}
	if at.Sub(t.GoodSince) >= RecoverAfter {
		return Trouble{}
	}
	return t
}

func (t Trouble) afterBadLook(response Response, at time.Time) Trouble {
	// Counters that cannot be read say nothing against the sensors, so their strikes do not count.
	// Nor do those of a change of power that has ended.
	saidNothing := t.Response == Uncounted || (t.Response == PowerChanging && !t.Confirmed)
	if t.isWell() || (saidNothing && response != t.Response) {
		t = Trouble{BadSince: at}
	}
	t.GoodSince = time.Time{}
	// A fault keeps its first reason, so that a card that fails in two ways does not flap.
	if t.Confirmed {
		return t
	}
	t.Response = response
	t.Strikes++
	lasted := t.Strikes >= Strikes && at.Sub(t.BadSince) >= symptoms[response].after
	// The kernel gives up on a card whose power management has failed, so waiting tells no more.
	t.Confirmed = lasted || response == PowerFailed
	return t
}
