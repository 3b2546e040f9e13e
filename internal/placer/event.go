package placer

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-agent/gpu-agent/internal/flaghint"
	"github.com/gpu-agent/gpu-agent/internal/printable"
)

const (
	// maxEventBytes is the limit of events.k8s.io for an Event's text.
	maxEventBytes = 1024
	// maxPartBytes bounds a cause or a cure, so that a long one leaves room for the other.
	maxPartBytes = 280
	// maxNameBytes bounds the name of an image.
	maxNameBytes = 120
	// maxListedClasses is how many classes an Event names. The affinity has them all.
	maxListedClasses = 3
)

// reason is that of an Event, and the value of the label "reason" in the metrics.
type reason string

const (
	reasonPlaced       reason = "Placed"
	reasonNoNode       reason = "ImageLoadsOnNoNode"
	reasonNoGPU        reason = "ImageLoadsOnNoGPU"
	reasonSkipped      reason = "PlacementSkipped"
	reasonUnknown      reason = "PlacementUnknown"
	reasonNoGPUCode    reason = "NoGPUCode"
	reasonNotRead      reason = "ImageNotRead"
	reasonDeadline     reason = "PlacementDeadline"
	reasonRefused      reason = "PlacementRefused"
	reasonFailsOnNode  reason = "ImageFailsOnNode"
	reasonStillWaiting reason = "ReleaseRefused"
)

// eventType returns Warning for what someone should mend.
func (r reason) eventType() string {
	switch r {
	case reasonPlaced, reasonSkipped, reasonUnknown, reasonNoGPUCode:
		return corev1.EventTypeNormal
	}
	return corev1.EventTypeWarning
}

// event is what the placer tells of a pod.
type event struct {
	reason  reason
	message string
}

func newEvent(reason reason, message string) event {
	return event{reason: reason, message: plainText(flaghint.Add(message), maxEventBytes)}
}

// plainText escapes whatever a terminal would act on, and cuts the text to at most limit bytes.
func plainText(text string, limit int) string {
	const ellipsis = "..."
	var plain strings.Builder
	fits := 0 // the longest length so far that leaves room for the ellipsis
	for _, r := range text {
		plain.WriteString(printable.Text(string(r)))
		if plain.Len() > limit {
			return plain.String()[:fits] + ellipsis
		}
		if plain.Len() <= limit-len(ellipsis) {
			fits = plain.Len()
		}
	}
	return plain.String()
}
