package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

// MemoryAnnotation holds what an agent must know of its Node's health after its pod is replaced.
const MemoryAnnotation = "gpu-agent/health-state"

// Annotations has the one annotation that we read. The others may be large, and are not kept.
type Annotations struct {
	Memory string `json:"gpu-agent/health-state,omitempty"`
}

// SetMemory sets a Node's MemoryAnnotation, or removes it if the text is "". The right to patch the
// Node will do, and so will the right to patch its status, which is all that the condition needs.
func (c *Client) SetMemory(ctx context.Context, name, text string) error {
	annotations := object{MemoryAnnotation: text}
	if text == "" {
		annotations[MemoryAnnotation] = nil
	}
	patch := object{"metadata": object{"annotations": annotations}}
	_, err := c.patchNode(ctx, name, types.MergePatchType, patch)
	if apierrors.IsForbidden(err) {
		_, err = c.patchNode(ctx, name, types.MergePatchType, patch, "status")
	}
	return err
}
