package exporter

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"github.com/gpu-agent/gpu-agent/internal/kube"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
)

const (
	longestRetryDelay = 10 * time.Second

	// A repair puts back labels that something else has changed. Repairs are limited, so that two
	// programs that want different labels do not flood the API server.
	repairBurst    = 5
	repairInterval = 10 * time.Second
)

var errContested = errors.New("something else keeps changing this Node's labels: " +
	"run one agent for each node, and with --amd-labels stop AMD's labeller")

// NodeLabels returns a Publisher for one Node. It watches that Node alone, writes only when its
// labels differ from those wanted, and leaves them there when it stops.
func NodeLabels(client *kube.Client, name string, amd bool) Publisher {
	return func(ctx context.Context, updates <-chan Update, report func(error)) {
		p := nodePublisher{
			client:  client,
			name:    name,
			amd:     amd,
			updates: updates,
			report:  report,
			retry:   backoff.NewExponentialBackOff(),
			repairs: rate.NewLimiter(rate.Every(repairInterval), repairBurst),
		}
		p.retry.MaxInterval = longestRetryDelay
		p.run(ctx)
	}
}

type nodePublisher struct {
	client  *kube.Client
	name    string
	amd     bool
	updates <-chan Update
	report  func(error)
	retry   *backoff.ExponentialBackOff
	repairs *rate.Limiter

	node    kube.Node        // the latest version that was seen
	want    nodelabel.Labels // nil until the first update
	written nodelabel.Labels // what the Node had when it was last right
}

// run starts one watch after another until the context ends.
func (p *nodePublisher) run(ctx context.Context) {
	for {
		err := p.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			p.report(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(p.retry.NextBackOff()):
		}
	}
}

// follow keeps the labels right for as long as one watch lasts.
func (p *nodePublisher) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error
	p.node, err = p.client.Node(ctx, p.name)
	if err != nil {
		return err
	}
	events, err := p.client.WatchNode(ctx, p.name)
	if err != nil {
		return err
	}
	for {
		if err := p.reconcile(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case update := <-p.updates:
			p.want = update.Labels
		case event, open := <-events:
			if !open {
				return nil
			}
			// The watch can lag behind the answer to our own patch.
			if !event.OlderThan(p.node) {
				p.node = event
			}
		}
	}
}

// reconcile patches the Node if its labels are not those wanted.
func (p *nodePublisher) reconcile(ctx context.Context) error {
	// An update may have waited through an outage. Take it first, so as not to write stale labels.
	select {
	case update := <-p.updates:
		p.want = update.Labels
	default:
	}
	if p.want == nil {
		return nil
	}
	if changes := nodelabel.Changes(p.node.Labels, p.want, p.amd); len(changes) > 0 {
		isRepair := maps.Equal(p.want, p.written)
		if isRepair && !p.repairs.Allow() {
			return errContested
		}
		patched, err := p.client.PatchLabels(ctx, p.name, changes)
		if err != nil {
			return err
		}
		p.node = patched
	}
	p.written = p.want
	p.report(nil)
	p.retry.Reset()
	return nil
}
