package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

const nodesResource = "nodes"

// Node is the part of a Node that we read.
type Node struct {
	metav1.TypeMeta
	Metadata `json:"metadata"`
	Status   Status `json:"status"`
}

// Metadata is the part of a Node's metadata that we read.
type Metadata struct {
	Name            string            `json:"name"`
	Labels          map[string]string `json:"labels"`
	Annotations     Annotations       `json:"annotations,omitzero"`
	ResourceVersion string            `json:"resourceVersion"`
	ManagedFields   []ManagedFields   `json:"managedFields"`
}

// ManagedFields is the API server's record of the fields that one program was the last to change.
type ManagedFields struct {
	Manager string          `json:"manager"`
	Fields  json.RawMessage `json:"fieldsV1"`
}

// Status is the part of a Node's status that we read.
type Status struct {
	Capacity   map[string]string `json:"capacity"`
	Conditions []Condition       `json:"conditions"`
}

// GetObjectMeta gives client-go the name and the version, by which it follows a watch.
func (n *Node) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Name: n.Name, ResourceVersion: n.ResourceVersion}
}

// DeepCopyObject makes a Node a [runtime.Object].
func (n *Node) DeepCopyObject() runtime.Object {
	clone := *n
	clone.Labels = maps.Clone(n.Labels)
	clone.ManagedFields = slices.Clone(n.ManagedFields)
	clone.Status.Capacity = maps.Clone(n.Status.Capacity)
	clone.Status.Conditions = slices.Clone(n.Status.Conditions)
	return &clone
}

// OlderThan reports whether n is an earlier version of the Node than other. Versions that are not
// numbers have no order, so neither is older.
func (n *Node) OlderThan(other *Node) bool {
	own, ownErr := strconv.ParseUint(n.ResourceVersion, 10, 64)
	others, othersErr := strconv.ParseUint(other.ResourceVersion, 10, 64)
	return ownErr == nil && othersErr == nil && own < others
}

// LabelsWrittenByUs returns the labels that got their present value from gpu-agent.
func (n *Node) LabelsWrittenByUs() map[string]string {
	written := map[string]string{}
	for _, entry := range n.ManagedFields {
		if entry.Manager != component {
			continue
		}
		// The record has the shape of the object, with "f:" before the name of each field.
		var fields struct {
			Metadata struct {
				Labels map[string]struct{} `json:"f:labels"`
			} `json:"f:metadata"`
		}
		if err := json.Unmarshal(entry.Fields, &fields); err != nil {
			continue // A record in another format does not show that a label is ours.
		}
		for key, value := range n.Labels {
			if _, listed := fields.Metadata.Labels["f:"+key]; listed {
				written[key] = value
			}
		}
	}
	return written
}

// Node reads one Node.
func (c *Client) Node(ctx context.Context, name string) (*Node, error) {
	var node Node
	err := call(ctx, c.rest.Get().Resource(nodesResource).Name(name), &node)
	return &node, err
}

// object is a JSON object in a request.
type object = map[string]any

// PatchLabels sets labels, and removes those whose value is nil. Unlike a server-side apply, a
// merge patch never creates the Node, and removes a key whoever wrote it.
func (c *Client) PatchLabels(ctx context.Context, name string, changes map[string]*string) (*Node, error) {
	return c.patchNode(ctx, name, types.MergePatchType, object{"metadata": object{"labels": changes}})
}

// patchNode returns the Node as it is after a patch.
func (c *Client) patchNode(
	ctx context.Context, name string, kind types.PatchType, patch object, subresource ...string,
) (*Node, error) {
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	request := c.rest.Patch(kind).Resource(nodesResource).Name(name).SubResource(subresource...)
	var node Node
	err = call(ctx, request.Param("fieldManager", component).Body(body), &node)
	return &node, err
}
