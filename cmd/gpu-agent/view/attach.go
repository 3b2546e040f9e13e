package view

import "github.com/gpu-agent/gpu-agent/internal/source"

// Attached says what was published for an image.
func Attached(a *source.Attachment) *Document {
	d := &Document{}
	verb := "attached"
	if a.WasThere {
		verb = "attached already"
	}
	const kiB = 1 << 10
	d.heading("%s: %d KiB of facts for the %s and %s of %s",
		verb, (a.FactsBytes+kiB-1)/kiB, plural(a.Layers, "layer"), size(uint64(a.ImageBytes)), a.Image)
	return d
}
