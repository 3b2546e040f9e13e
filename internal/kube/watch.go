package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
)

const (
	// shortestWatch is how long a watch must last to count as one that worked.
	shortestWatch = 5 * time.Second
	// backoffReset is how long it takes for the delay between watches to start from its least again.
	backoffReset = 2 * time.Minute

	// fromCache is the version from which every watch starts. The server then sends the Node at once,
	// which shows that the watch works. The Node's own version may be too old to start from.
	fromCache = "0"
)

var (
	errNoAnswer    = errors.New("the API server does not answer the watch of the Node")
	errEndedAtOnce = errors.New("the watch of the Node ends as soon as it starts")
	errDeleted     = errors.New("the Node has been deleted")
)

// Run keeps the mirror current until the context ends. It needs the rights to get and to watch
// Nodes, but not to list them.
func (m *Mirror) Run(ctx context.Context) {
	backoff := wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 10, Cap: 8 * time.Second}
	delay := backoff.DelayWithReset(clock.RealClock{}, backoffReset)
	for {
		if err := m.follow(ctx); err != nil && ctx.Err() == nil {
			m.setError(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay()):
		}
	}
}

// follow reads the Node and then watches it, for as long as that works.
func (m *Mirror) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	f := &follower{mirror: m, stop: cancel}
	defer f.clearDeadline()
	source := &cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}
	// Reading the Node apart from the watch lets writes go on where no watch works.
	reflector := cache.NewNamedReflector("node", listThenWatch{source}, &Node{}, f, 0)
	err := reflector.ListAndWatchWithContext(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), errors.Unwrap(err), err) // The outer error names only our Go type.
	}
	if ctx.Err() == nil && f.isWatchNew() {
		return errEndedAtOnce
	}
	return context.Cause(ctx)
}

// listThenWatch keeps a reflector from asking for its first list as part of a watch.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// follower is the source and the store of one run of a reflector. It adds what a reflector lacks: a
// limit on silence, and word of each failure.
type follower struct {
	mirror       *Mirror
	stop         context.CancelCauseFunc
	deadline     *time.Timer
	watchStarted time.Time
	watchEnds    time.Time // when the server was asked to end the watch
}

func (f *follower) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	node, err := f.mirror.client.Node(ctx, f.mirror.name)
	if apierrors.IsNotFound(err) {
		f.mirror.replace(nil)
	}
	if err != nil {
		return nil, err
	}
	return &nodeList{Items: []Node{*node}}, nil
}

func (f *follower) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	// A reflector starts the next watch with no delay if the last one gave any event.
	if f.isWatchNew() {
		return nil, errEndedAtOnce
	}
	f.watchStarted = time.Now()
	f.watchEnds = f.watchStarted.Add(time.Duration(*options.TimeoutSeconds) * time.Second)
	f.expectServerAt(f.watchStarted)

	options.Watch = true
	options.ResourceVersion = fromCache
	// With bookmarks, the server takes this for a streamed list, and refuses that if its etcd is old.
	options.AllowWatchBookmarks = false
	options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, f.mirror.name).String()
	request := f.mirror.client.rest.Get().Resource(nodesResource).VersionedParams(&options, metav1.ParameterCodec)
	events, err := request.MaxRetries(0).Watch(ctx)
	if err != nil {
		// The reflector would keep some errors to itself, and try again.
		f.stop(fmt.Errorf("watching the Node: %w", err))
		return nil, err
	}
	return events, nil
}

// expectServerAt stops the reflector if the server is late to answer a watch, or to end it.
func (f *follower) expectServerAt(due time.Time) {
	f.clearDeadline()
	f.deadline = time.AfterFunc(time.Until(due)+f.mirror.client.WatchTimeout, func() { f.stop(errNoAnswer) })
}

func (f *follower) clearDeadline() {
	if f.deadline != nil {
		f.deadline.Stop()
	}
}

func (f *follower) isWatchNew() bool { return time.Since(f.watchStarted) < shortestWatch }

// Replace takes the result of list.
func (f *follower) Replace(nodes []any, _ string) error {
	f.mirror.replace(nodes[0].(*Node))
	return nil
}

// Add takes the first event of a watch, or a Node that was made anew.
func (f *follower) Add(node any) error { return f.Update(node) }

// Update takes a change of the Node.
func (f *follower) Update(node any) error {
	f.expectServerAt(f.watchEnds)
	f.mirror.Observe(node.(*Node))
	f.mirror.setError(nil)
	return nil
}

// Delete takes the end of the Node.
func (f *follower) Delete(any) error {
	f.mirror.setError(errDeleted)
	f.mirror.replace(nil)
	return nil
}

// Resync is never called, since the reflector is given no period for it.
func (f *follower) Resync() error { return nil }
