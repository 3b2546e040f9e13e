package kube

import (
	"context"

	"github.com/cenkalti/backoff/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// nodeList is one page of Nodes.
type nodeList struct {
	metav1.TypeMeta
	metav1.ListMeta `json:"metadata"`
	Items           []Node `json:"items"`
}

// DeepCopyObject makes a nodeList a [runtime.Object].
func (l *nodeList) DeepCopyObject() runtime.Object {
	clone := &nodeList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		clone.Items = append(clone.Items, *l.Items[i].DeepCopyObject().(*Node))
	}
	return clone
}

// EachNode visits every Node. It holds only the page that is visited, and the next, in memory.
func (c *Client) EachNode(ctx context.Context, visit func(*Node)) error {
	pages := pager.New(c.pageOfNodes)
	pages.PageBufferSize = 0
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		visit(item.(*Node))
		return nil
	})
}

// pageOfNodes reads one page. client-go tries again after a 429 only if that says how long to wait,
// which the API server's does, and a proxy's may not.
func (c *Client) pageOfNodes(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	read := func() (runtime.Object, error) {
		var page nodeList
		request := c.rest.Get().Resource(nodesResource).VersionedParams(&options, metav1.ParameterCodec)
		err := call(ctx, request, &page)
		if err != nil && !apierrors.IsTooManyRequests(err) {
			return nil, backoff.Permanent(err)
		}
		return &page, err
	}
	return backoff.Retry(ctx, read, backoff.WithMaxElapsedTime(requestTimeout))
}
