package nodecondition

import (
	"cmp"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/kube"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/topology"
)

// The reasons that no agent gives, since they are about its absence.
const (
	reasonNoAgent      = "no-agent"
	reasonAgentStopped = "agent-stopped"
)

const (
	noAgentAdvice      = "Run the agent on the node."
	agentStoppedAdvice = "See whether the node and its agent run. If the agent no longer sets the condition, " +
		"remove that with 'gpu-agent labels --remove --node-name NAME'."
)

// NodeHealth is the health of a node's GPUs, as its Node tells it.
type NodeHealth struct {
	Name    string        `json:"name"`
	Status  health.Status `json:"status"`
	Reason  string        `json:"reason"`
	Message string        `json:"message,omitempty"`
	Since   time.Time     `json:"since,omitzero"`
	Advice  string        `json:"advice,omitempty"`
}

// Cluster is the health of a cluster's GPU nodes. Its zero value has no nodes.
type Cluster struct {
	Healthy   int `json:"healthy"`
	Unhealthy int `json:"unhealthy"`
	Unknown   int `json:"unknown"`
	// Troubled are the nodes that are unhealthy or unknown.
	Troubled []NodeHealth `json:"nodes,omitempty"`
}

// Nodes returns how many nodes were added.
func (c *Cluster) Nodes() int { return c.Healthy + c.Unhealthy + c.Unknown }

// Add counts a node that has AMD GPUs, or should have.
func (c *Cluster) Add(node *kube.Node, now time.Time) {
	found := healthOf(node, now)
	switch found.Status {
	case health.Healthy:
		c.Healthy++
		return
	case health.Unhealthy:
		c.Unhealthy++
	default:
		c.Unknown++
	}
	found.Name = node.Name
	found.Advice = cmp.Or(found.Advice, health.Advice(found.Reason))
	c.Troubled = append(c.Troubled, found)
}

func healthOf(node *kube.Node, now time.Time) NodeHealth {
	condition := node.Condition(Type)
	if condition == nil {
		return fromLabels(node.Labels)
	}
	if now.Sub(condition.Heartbeat) <= staleAfter {
		return fromCondition(condition)
	}
	// A fault does not end because its agent has stopped, but good health cannot be taken on trust.
	silence := "no heartbeat since " + condition.Heartbeat.UTC().Format(time.RFC3339)
	for _, last := range []NodeHealth{fromCondition(condition), fromLabels(node.Labels)} {
		if last.Status == health.Unhealthy {
			last.Message += "; " + silence
			return last
		}
	}
	return NodeHealth{Status: health.Unknown, Reason: reasonAgentStopped, Message: silence, Advice: agentStoppedAdvice}
}

func fromCondition(condition *kube.Condition) NodeHealth {
	found := NodeHealth{
		Status:  health.Unknown,
		Reason:  cmp.Or(condition.Reason, health.ReasonUnknown),
		Message: condition.Message,
		Since:   condition.Transition,
	}
	switch condition.Status {
	case kube.ConditionTrue:
		found.Status = health.Healthy
	case kube.ConditionFalse:
		found.Status = health.Unhealthy
	}
	return found
}

func fromLabels(labels map[string]string) NodeHealth {
	state := labels[nodelabel.KeyState]
	if state == "" {
		return NodeHealth{Status: health.Unknown, Reason: reasonNoAgent, Advice: noAgentAdvice}
	}
	found := NodeHealth{Status: health.Unhealthy, Reason: state, Message: "from the label " + nodelabel.KeyState}
	switch topology.State(state) {
	case topology.Ready, topology.Passthrough, topology.RadeonDriver, topology.OtherDriver:
		found.Status = health.Healthy
	case health.ReasonUnknown:
		found.Status = health.Unknown
	case topology.NoDriver, topology.NoKFD:
		// A node with no compute GPU has these states also if its card was never meant for compute.
		if labels[nodelabel.KeyCount] == "0" {
			found.Status = health.Unknown
		}
	}
	return found
}
