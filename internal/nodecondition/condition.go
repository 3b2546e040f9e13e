// Package nodecondition turns a node's health into the condition AMDGPUHealthy and its Events, and
// a Node back into its health.
package nodecondition

import (
	"strings"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/kube"
)

// Type is the name of the condition.
const Type = "AMDGPUHealthy"

const (
	// HeartbeatInterval is the least time between writes of a condition that has not changed. It is twice
	// the kubelet's, and on 5,000 nodes makes about eight writes a second.
	HeartbeatInterval = 10 * time.Minute
	// staleAfter is the age of a heartbeat from which its agent is taken to have stopped.
	staleAfter = 3 * HeartbeatInterval
)

// Of returns the condition for a report, without its times. A node that has no AMD GPU, and should
// have none, gets no condition.
func Of(report health.Report) *kube.Condition {
	if report.Status == health.Healthy && report.Expected == 0 {
		return nil
	}
	condition := &kube.Condition{Type: Type, Reason: report.Reason, Message: message(report)}
	switch report.Status {
	case health.Healthy:
		condition.Status = kube.ConditionTrue
	case health.Unhealthy:
		condition.Status = kube.ConditionFalse
	default:
		condition.Status = kube.ConditionUnknown
	}
	return condition
}

// message leaves out the cards' details. Those hold counters, and each step of one would be a write.
func message(report health.Report) string {
	var unhealthy []string
	for _, card := range report.Cards {
		if card.Status == health.Unhealthy {
			unhealthy = append(unhealthy, card.PCI+" "+card.Reason)
		}
	}
	if len(unhealthy) <= 1 {
		return report.Summary() // It names one card.
	}
	return report.Summary() + " (" + strings.Join(unhealthy, ", ") + ")"
}

// SayTheSame reports whether two conditions differ in nothing but their times. Either may be nil.
func SayTheSame(a, b *kube.Condition) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message
}

// EventFor returns the Event for a step from one condition to the next, or nil if that is no news.
// Either may be nil. A first condition that is True is no news, so an installation makes no Events.
func EventFor(before, after *kube.Condition, now time.Time) *kube.Event {
	if after == nil || SayTheSame(before, after) {
		return nil
	}
	event := &kube.Event{Type: kube.EventWarning, Message: after.Message, Time: now}
	switch after.Status {
	case kube.ConditionTrue:
		if before == nil {
			return nil
		}
		event.Type = kube.EventNormal
		event.Reason = "AMDGPUHealthy"
	case kube.ConditionFalse:
		event.Reason = "AMDGPUUnhealthy"
		event.Message += ". " + health.Advice(after.Reason)
	default:
		event.Reason = "AMDGPUHealthUnknown"
	}
	return event
}
