package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The types of an Event.
const (
	EventNormal  = "Normal"
	EventWarning = "Warning"
)

// Event is something that happened to a Node.
type Event struct {
	Type    string
	Reason  string
	Message string
	Time    time.Time
}

// CreateEvent records an Event about a Node. It can be repeated after an error, and still makes one.
func (c *Client) CreateEvent(ctx context.Context, node string, event Event) error {
	body, err := json.Marshal(object{
		"metadata": object{"name": eventName(node, event.Time)},
		// The kubelet gives a Node's name as its UID, so that is what kubectl describe looks for.
		"involvedObject":     object{"apiVersion": "v1", "kind": "Node", "name": node, "uid": node},
		"type":               event.Type,
		"reason":             event.Reason,
		"message":            event.Message,
		"source":             object{"component": component, "host": node},
		"reportingComponent": component,
		"reportingInstance":  node,
		"firstTimestamp":     metav1.NewTime(event.Time),
		"lastTimestamp":      metav1.NewTime(event.Time),
		"count":              1,
	})
	if err != nil {
		return err
	}
	request := c.rest.Post().Namespace(metav1.NamespaceDefault).Resource("events")
	request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
	err = call(ctx, request, &struct{}{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// eventName returns the Node's name and the time, in no more than the 253 characters that a name may have.
func eventName(node string, at time.Time) string {
	const roomForNode = 236
	start := node[:min(len(node), roomForNode)]
	return fmt.Sprintf("%s.%x", strings.TrimRight(start, ".-"), at.UnixNano())
}
