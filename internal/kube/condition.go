package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// The statuses of a condition.
const (
	ConditionTrue    = "True"
	ConditionFalse   = "False"
	ConditionUnknown = "Unknown"
)

// Condition is one of the conditions in a Node's status.
type Condition struct {
	Type       string    `json:"type"`
	Status     string    `json:"status"`
	Reason     string    `json:"reason"`
	Message    string    `json:"message"`
	Heartbeat  time.Time `json:"lastHeartbeatTime"`
	Transition time.Time `json:"lastTransitionTime"`
}

// Condition returns the Node's condition of a type, or nil.
func (n *Node) Condition(conditionType string) *Condition {
	for _, condition := range n.Status.Conditions {
		if condition.Type == conditionType {
			return new(condition)
		}
	}
	return nil
}

// SetCondition adds or replaces one condition of a Node.
func (c *Client) SetCondition(ctx context.Context, name string, condition Condition) (*Node, error) {
	return c.patchCondition(ctx, name, condition)
}

// RemoveCondition removes one condition from a Node, if it is there.
func (c *Client) RemoveCondition(ctx context.Context, name, conditionType string) (*Node, error) {
	return c.patchCondition(ctx, name, object{"type": conditionType, "$patch": "delete"})
}

// patchCondition uses a strategic merge patch, in which the server matches conditions by their type.
// So it cannot undo what the kubelet writes to the others meanwhile.
func (c *Client) patchCondition(ctx context.Context, name string, condition any) (*Node, error) {
	patch := object{"status": object{"conditions": []any{condition}}}
	return c.patchNode(ctx, name, types.StrategicMergePatchType, patch, "status")
}
