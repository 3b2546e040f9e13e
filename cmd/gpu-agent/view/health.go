package view

import (
	"io"
	"slices"

	"github.com/gpu-agent/gpu-agent/internal/health"
)

// WriteHealthJSON writes a node's health.
func WriteHealthJSON(w io.Writer, version string, report health.Report) error {
	return WriteJSON(w, struct {
		stamp
		Summary string `json:"summary"`
		health.Report
		Advice string `json:"advice,omitempty"`
	}{stamp: newStamp(version), Summary: report.Summary(), Report: report, Advice: health.Advice(report.Reason)})
}

// Health lays out a node's health: a line that stands alone, the cards, and what to do.
func Health(report health.Report) *Document {
	summary := report.Summary()
	// Other programs keep only the first line, so it must not be wrapped.
	d := &Document{leastWidth: len(summary)}
	d.paragraph(summary)

	var rows [][]string
	for _, card := range report.Cards {
		rows = append(rows, []string{card.PCI, string(card.Status), card.Reason})
	}
	d.table([]string{"PCI", "HEALTH", "REASON"}, rows)

	if report.Detail != "" {
		d.item(report.Detail)
	}
	reasons := []string{report.Reason}
	for _, card := range report.Cards {
		if card.Detail != "" {
			d.item(card.PCI + ": " + card.Detail)
		}
		if !slices.Contains(reasons, card.Reason) {
			reasons = append(reasons, card.Reason)
		}
	}
	for _, reason := range reasons {
		if reason != health.ReasonOK {
			d.heading("What to do about %s", reason)
			d.detail(health.Advice(reason))
		}
	}
	return d
}
