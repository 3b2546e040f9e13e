// Package kube is the little of the Kubernetes API that we use: the labels of Nodes. It takes
// configuration, credentials and transport from client-go.
package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	requestTimeout = 30 * time.Second
	watchTimeout   = 10 * time.Minute
	metadataOnly   = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
)

// Client talks to one API server.
type Client struct {
	http  *http.Client
	nodes *url.URL
}

// New returns a client for a kubeconfig. Without one it uses $KUBECONFIG, ~/.kube/config or the
// pod's own service account.
func New(kubeconfig, userAgent string) (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: give --kubeconfig, or run in a pod")
	}
	if err != nil {
		return nil, err
	}
	config.UserAgent = userAgent
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(config)
	return &Client{client, server.JoinPath("api/v1/nodes")}, err
}

// Node is the part of a Node's metadata that we read.
type Node struct {
	Name            string
	Labels          map[string]string
	ResourceVersion string
}

// OlderThan reports whether n is an earlier version of the Node than other.
func (n Node) OlderThan(other Node) bool {
	a, errA := strconv.ParseUint(n.ResourceVersion, 10, 64)
	b, errB := strconv.ParseUint(other.ResourceVersion, 10, 64)
	return errA == nil && errB == nil && a < b
}

func (c *Client) open(ctx context.Context, method, name, accept string, query url.Values, body []byte) (io.ReadCloser, error) {
	target := c.nodes.JoinPath(url.PathEscape(name))
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if request.Header.Set("Accept", accept); body != nil {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		var status struct{ Message string }
		_ = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&status) // a proxy may send none
		return nil, fmt.Errorf("the API server answered %s: %s", response.Status, status.Message)
	}
	return response.Body, nil
}

func (c *Client) call(ctx context.Context, method, name, accept string, query url.Values, body []byte, result any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := c.open(ctx, method, name, accept, query, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	return json.NewDecoder(answer).Decode(result)
}

// Node reads one Node.
func (c *Client) Node(ctx context.Context, name string) (Node, error) {
	var object struct{ Metadata Node }
	err := c.call(ctx, http.MethodGet, name, metadataOnly, nil, nil, &object)
	return object.Metadata, err
}

// PatchLabels sets labels, and removes those whose value is nil. Unlike a server-side apply, a
// merge patch never creates the Node, and removes a key whoever wrote it.
func (c *Client) PatchLabels(ctx context.Context, name string, changes map[string]*string) (Node, error) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"labels": changes}})
	var object struct{ Metadata Node }
	if err == nil {
		err = c.call(ctx, http.MethodPatch, name, metadataOnly, url.Values{"fieldManager": {"gpu-agent"}}, patch, &object)
	}
	return object.Metadata, err
}

// WatchNode sends a Node as the server has cached it, and again at each change. The channel is closed when the
// watch ends, for whatever reason, or the Node is deleted.
func (c *Client) WatchNode(ctx context.Context, name string) (<-chan Node, error) {
	ctx, cancel := context.WithTimeout(ctx, watchTimeout+requestTimeout)
	stream, err := c.open(ctx, http.MethodGet, "", metadataOnly, url.Values{
		"watch": {"true"}, "fieldSelector": {"metadata.name=" + name}, "timeoutSeconds": {strconv.Itoa(int(watchTimeout.Seconds()))},
		"resourceVersion": {"0"}, // or the server waits, for seconds, until its cache has caught up with etcd
	}, nil)
	if err != nil {
		cancel()
		return nil, err
	}
	nodes := make(chan Node)
	go func() {
		defer cancel()
		defer close(nodes)
		defer stream.Close()
		for decoder := json.NewDecoder(stream); ; {
			var event struct {
				Type   string
				Object struct{ Metadata Node }
			}
			if decoder.Decode(&event) != nil || event.Type != "ADDED" && event.Type != "MODIFIED" {
				return
			}
			select {
			case nodes <- event.Object.Metadata:
			case <-ctx.Done():
				return
			}
		}
	}()
	return nodes, nil
}

// EachNode visits every Node, a page at a time, with the names of the resources that it has.
func (c *Client) EachNode(ctx context.Context, visit func(node Node, capacity map[string]string)) error {
	for query := (url.Values{"limit": {"500"}}); ; {
		var page struct {
			Metadata struct{ Continue string }
			Items    []struct {
				Metadata Node
				Status   struct{ Capacity map[string]string }
			}
		}
		if err := c.call(ctx, http.MethodGet, "", "application/json", query, nil, &page); err != nil {
			return err
		}
		for _, item := range page.Items {
			visit(item.Metadata, item.Status.Capacity)
		}
		if query.Set("continue", page.Metadata.Continue); page.Metadata.Continue == "" {
			return nil
		}
	}
}
