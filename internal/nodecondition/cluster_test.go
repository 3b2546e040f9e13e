package nodecondition_test

import (
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/kube"
	"github.com/gpu-agent/gpu-agent/internal/nodecondition"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestHealthOfANode(t *testing.T) {
	now := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	condition := func(status, reason string, age time.Duration) []kube.Condition {
		return []kube.Condition{{Type: "AMDGPUHealthy", Status: status, Reason: reason, Heartbeat: now.Add(-age)}}
	}
	type verdict struct{ Status, Reason string }
	healthy := verdict{Status: "healthy"}
	unhealthy := func(reason string) verdict { return verdict{Status: "unhealthy", Reason: reason} }
	unknown := func(reason string) verdict { return verdict{Status: "unknown", Reason: reason} }
	const recent, old = 25 * time.Minute, 31 * time.Minute

	for name, c := range map[string]struct {
		conditions   []kube.Condition
		state, count string
		want         verdict
	}{
		"true":              {conditions: condition("True", "ok", recent), state: "no-driver", want: healthy},
		"false":             {conditions: condition("False", "missing", 0), state: "ready", want: unhealthy("missing")},
		"unknown":           {conditions: condition("Unknown", "unknown", 0), state: "ready", want: unknown("unknown")},
		"a strange status":  {conditions: condition("yes", "", 0), want: unknown("unknown")},
		"true, but old":     {conditions: condition("True", "ok", old), state: "ready", want: unknown("agent-stopped")},
		"false and old":     {conditions: condition("False", "missing", old), want: unhealthy("missing")},
		"old, with a fault": {conditions: condition("True", "ok", old), state: "missing", want: unhealthy("missing")},
		"ready":             {state: "ready", want: healthy},
		"set aside":         {state: "passthrough", count: "0", want: healthy},
		"a newer reason":    {state: "molten", want: unhealthy("molten")},
		"an unknown state":  {state: "unknown", want: unknown("unknown")},
		"one without KFD":   {state: "no-kfd", count: "7", want: unhealthy("no-kfd")},
		"all without KFD":   {state: "no-kfd", count: "0", want: unknown("no-kfd")},
		"no sign of us":     {want: unknown("no-agent")},
	} {
		node := &kube.Node{Status: kube.Status{Conditions: c.conditions}}
		node.Labels = map[string]string{"gpu-agent/state": c.state, "gpu-agent/count": c.count}
		var cluster nodecondition.Cluster
		cluster.Add(node, now)
		got := healthy
		for _, troubled := range cluster.Troubled {
			got = verdict{Status: string(troubled.Status), Reason: troubled.Reason}
			if troubled.Advice == "" {
				t.Errorf("%s: there is no advice", name)
			}
		}
		testenv.Equal(t, name, got, c.want)
	}
}

func TestTheMessageNamesEveryUnhealthyCard(t *testing.T) {
	report := health.Report{Status: health.Unhealthy, Reason: "missing", Expected: 3, Found: 2, Cards: []health.Card{
		{PCI: "0000:05:00.0", Status: health.Unhealthy, Reason: "sensor-hang"},
		{PCI: "0000:26:00.0", Status: health.Healthy, Reason: "ok"},
		{PCI: "0000:46:00.0", Status: health.Unhealthy, Reason: "missing"},
	}}
	testenv.Equal(t, "the condition", nodecondition.Of(report), &kube.Condition{
		Type:    "AMDGPUHealthy",
		Status:  "False",
		Reason:  "missing",
		Message: "2 of 3 AMD GPUs unhealthy: missing at 0000:46:00.0 (0000:05:00.0 sensor-hang, 0000:46:00.0 missing)",
	})
}
