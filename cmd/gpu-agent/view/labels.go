package view

import (
	"io"

	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
)

// WriteLabelsJSON writes a node's labels.
func WriteLabelsJSON(w io.Writer, version string, labels nodelabel.Labels) error {
	return WriteJSON(w, struct {
		stamp
		Labels nodelabel.Labels `json:"labels"`
	}{stamp: newStamp(version), Labels: labels})
}
