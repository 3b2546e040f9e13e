package agent

import (
	"fmt"
	"sync"
	"time"
)

const (
	// grace is how long a result may be used after it was last known to be true. It outlasts a short
	// spell of errors, as during a GPU reset or a package upgrade, which would change the labels twice.
	grace = 15 * time.Second

	// recovery is how young a result must be to end a time of staleness. A task whose reads take longer
	// than this could not renew its result in time, and would go from stale to fresh and back with each.
	recovery = grace / 2
)

// Why a task is stale.
var (
	errBlocked = fmt.Errorf("it has made no progress for %s: a read or write is blocked", grace)
	errBehind  = fmt.Errorf("what has changed was not read within %s: reading goes on", grace)
)

// A lease is the one rule for staleness. A task renews it whenever it knows its result to be true,
// and a task that is blocked, fails or falls behind does not. So nobody has to notice what went wrong.
type lease struct {
	mu   sync.Mutex
	asOf time.Time
}

// newLease starts a lease at the time when the task starts, which gives it one grace period.
func newLease() *lease { return &lease{asOf: time.Now()} }

// renew says that the result was true at some time, such as when the read of it began.
func (l *lease) renew(asOf time.Time) {
	if l.expired() && time.Since(asOf) >= recovery {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if asOf.After(l.asOf) {
		l.asOf = asOf
	}
}

func (l *lease) expired() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.asOf) >= grace
}

// A feed carries the results of a task to the loop. Neither ever waits for the other.
type feed[T any] struct {
	wake chan<- struct{} // tells the loop of a new result

	mu          sync.Mutex
	latest      *T        // nil until the first read has ended
	good        *T        // the latest result that has no error
	readAt      time.Time // when the latest read began
	latestLease *lease
	goodLease   *lease
}

func newFeed[T any](wake chan<- struct{}) *feed[T] {
	return &feed[T]{wake: wake, latestLease: newLease(), goodLease: newLease()}
}

// put hands over the result of a read that began at some time. A result that failed holds its error.
func (f *feed[T]) put(result *T, failed bool, began time.Time) {
	f.putAsOf(result, failed, began, began)
}

// putAsOf is put for a result that is known to have been true at a later time too. It takes one step,
// since the loop would show the result of a long read as stale between a put and a confirm.
func (f *feed[T]) putAsOf(result *T, failed bool, began, asOf time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latest = result
	f.readAt = began
	if !failed {
		f.good = result
	}
	f.renewLeases(asOf)
	signal(f.wake)
}

// confirm says that the latest result was still true at some time.
func (f *feed[T]) confirm(asOf time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.renewLeases(asOf)
}

func (f *feed[T]) renewLeases(asOf time.Time) {
	f.latestLease.renew(asOf)
	if f.latest == f.good {
		f.goodLease.renew(asOf)
	}
}

// get returns the last good result while its lease lasts, and then the latest one. That is nil if
// there is none yet. If it is stale, it tells only what there once was.
func (f *feed[T]) get() (result *T, stale bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.good != nil && !f.goodLease.expired() {
		return f.good, false
	}
	return f.latest, f.latestLease.expired()
}

// hasReadSince reports whether a read has ended that began no earlier than some time.
func (f *feed[T]) hasReadSince(t time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.readAt.Before(t)
}

// errorIf returns the error if a condition holds, and else nil.
func errorIf(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}
