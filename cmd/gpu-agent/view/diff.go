package view

import (
	"io"
	"strconv"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/fleet"
	"github.com/gpu-agent/gpu-agent/internal/question"
	"github.com/gpu-agent/gpu-agent/software"
)

// WriteDiffJSON writes what an upgrade gains and loses, and what could not be read of its sides.
func WriteDiffJSON(w io.Writer, version string, diff *fleet.Difference, sides []*software.Stack) error {
	return WriteJSON(w, struct {
		stamp
		Artifacts []software.Artifact `json:"artifacts,omitempty"`
		*fleet.Difference
		Errors []fileError `json:"errors,omitempty"`
	}{stamp: newStamp(version), Artifacts: artifactsOf(sides), Difference: diff, Errors: problemsOf(sides)})
}

// Diff shows what an upgrade from one side to the other gains and loses.
func Diff(diff *fleet.Difference, sides []*software.Stack, unit question.Unit) *Document {
	d := &Document{}
	switch {
	case len(diff.Lost) > 0:
		d.heading("lost: %s", commaList(diff.Lost))
	case diff.Loses():
		d.heading("lost: GPUs of single components or machines")
	case diff.InDoubt(), len(problemsOf(sides)) > 0:
		d.heading("unknown: no GPU is known to be lost")
	default:
		d.heading("No GPU is lost.")
	}
	if len(diff.Gained) > 0 {
		d.paragraph("gained: " + commaList(diff.Gained))
	}
	if len(diff.Unknown) > 0 {
		d.paragraph("loads on one side, unknown on the other: " + commaList(diff.Unknown))
	}
	if len(diff.Components) > 0 {
		d.componentChanges(diff.Components)
	}
	if len(diff.Machines) > 0 {
		d.machineChanges(diff.Machines, unit)
	}
	return d
}

func (d *Document) componentChanges(changes []fleet.ComponentChange) {
	var rows [][]string
	for _, change := range changes {
		status := string(change.Status)
		if change.Optional {
			status += ", optional"
		}
		rows = append(rows, []string{
			change.Name,
			status,
			commaList(change.Lost),
			commaList(change.Gained),
			commaList(change.Unknown),
		})
	}
	d.heading("By component")
	d.table([]string{"COMPONENT", "STATUS", "LOST", "GAINED", "UNKNOWN"}, rows)
}

// machineChanges shows one row for all the machines that fare alike.
func (d *Document) machineChanges(changes []fleet.MachineChange, unit question.Unit) {
	type outcome struct {
		before, after compat.Verdict
		blockers      string
	}
	var outcomes []outcome
	names := map[outcome][]string{}
	broken := 0
	for _, change := range changes {
		if change.Breaks {
			broken++
		}
		o := outcome{before: change.Old, after: change.New, blockers: some(change.Blockers, 3)}
		if names[o] == nil {
			outcomes = append(outcomes, o)
		}
		names[o] = append(names[o], change.Name)
	}
	var rows [][]string
	for _, o := range outcomes {
		count := strconv.Itoa(len(names[o]))
		rows = append(rows, []string{count, string(o.before), string(o.after), o.blockers, some(names[o], 4)})
	}
	d.heading("It breaks %d of %s", broken, plural(len(changes), unit.String()))
	d.table([]string{countHeader(unit), "OLD", "NEW", "BLOCKED BY", "NAMES"}, rows)
}
