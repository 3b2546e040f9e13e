// Package kube is the little of the Kubernetes API that we use: the labels, conditions and one
// annotation of Nodes, and Events about them.
//
// Requests, retries, paging and watches are client-go's. The types are our own, with only the fields
// that we read, since linking those of k8s.io/api would slow the start of every command.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

const (
	// component is our name in a Node's managed fields, and as the source of an Event.
	component = "gpu-agent"

	requestTimeout      = 30 * time.Second
	defaultWatchTimeout = 15 * time.Second
)

// Client talks to one API server.
type Client struct {
	// WatchTimeout is how long the server may take to answer a watch. Change it before any use.
	WatchTimeout time.Duration

	rest *rest.RESTClient
}

// LogTo sends what client-go logs to a logger, and not straight to the standard error. It holds for
// the whole process, and must be called before any Client is used.
func LogTo(log *slog.Logger) { klog.SetSlogLogger(log) }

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
	version := schema.GroupVersion{Version: "v1"}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(version, &Node{})
	metav1.AddToGroupVersion(scheme, version)

	config.APIPath = "/api"
	config.GroupVersion = &version
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent = userAgent
	// Our callers pace themselves. The default of five requests a second would slow a list of many pages.
	config.QPS = -1
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{WatchTimeout: defaultWatchTimeout, rest: client}, nil
}

// call sends a request, and decodes its answer into result.
func call(ctx context.Context, request *rest.Request, result any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer := request.Do(ctx)
	// Only Error gives the server's own words for a refusal.
	if err := answer.Error(); err != nil {
		return withHTTPStatus(err)
	}
	body, err := answer.Raw()
	if err != nil {
		return err
	}
	return json.Unmarshal(body, result)
}

// withHTTPStatus adds the status of a refusal to its error, since a proxy may send nothing else.
func withHTTPStatus(err error) error {
	refusal, isRefusal := errors.AsType[*apierrors.StatusError](err)
	if !isRefusal {
		return err
	}
	code := int(refusal.Status().Code)
	return fmt.Errorf("the API server answered %d %s: %w", code, http.StatusText(code), err)
}
