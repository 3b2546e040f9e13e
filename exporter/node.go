package exporter

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"github.com/gpu-agent/gpu-agent/internal/kube"
)

const (
	longestRetryDelay = 10 * time.Second

	// A repair puts back what something else has changed. Repairs are limited, so that two programs
	// that disagree do not flood the API server.
	repairBurst    = 5
	repairInterval = 10 * time.Second
)

func newRepairLimiter() *rate.Limiter {
	return rate.NewLimiter(rate.Every(repairInterval), repairBurst)
}

// nodeKeeper keeps one part of a Node as the latest update wants it. Each part has its own keeper
// and its own watch, so that no failure or delay of one holds back another.
type nodeKeeper struct {
	mirror *kube.Mirror
	// reconcile writes to the Node if it differs from the update.
	reconcile func(ctx context.Context, node *kube.Node, update Update) error

	retry    *backoff.ExponentialBackOff
	retryDue <-chan time.Time // not nil during the delay after a failed write
	writeErr error
}

// run is a Publisher.
func (k *nodeKeeper) run(ctx context.Context, updates <-chan Update, report func(error)) {
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { k.mirror.Run(ctx) })

	k.retry = backoff.NewExponentialBackOff()
	k.retry.MaxInterval = longestRetryDelay
	ticker := time.NewTicker(ReportInterval)
	defer ticker.Stop()
	var latest *Update
	for {
		select {
		case <-ctx.Done():
			return
		case update := <-updates:
			latest = &update
			k.retryDue = nil
		case <-k.retryDue:
			k.retryDue = nil
		case <-k.mirror.Changed():
		case <-ticker.C:
		}
		// An update may have waited behind a slow write. Take it first, so as to write nothing stale.
		if len(updates) == 0 {
			k.step(ctx, latest, report)
		}
	}
}

// step makes one attempt, if the update and the Node are known, and reports how things stand.
func (k *nodeKeeper) step(ctx context.Context, update *Update, report func(error)) {
	node, watchErr := k.mirror.Latest()
	if update == nil || update.Provisional || node == nil {
		if watchErr != nil {
			report(watchErr)
		}
		return
	}
	if k.retryDue == nil {
		k.writeErr = k.reconcile(ctx, node, *update)
		k.scheduleRetry()
	}
	if ctx.Err() == nil {
		report(cmp.Or(k.writeErr, watchErr))
	}
}

func (k *nodeKeeper) scheduleRetry() {
	if k.writeErr == nil {
		k.retry.Reset()
		return
	}
	k.retryDue = time.After(k.retry.NextBackOff())
}
