package agent

import "time"

// Fresh holds a result that a task outside the loop reads, under the agent's rule for staleness.
type Fresh[T any] struct{ feed *feed[T] }

// NewFresh returns one that holds nothing yet.
func NewFresh[T any]() *Fresh[T] { return &Fresh[T]{feed: newFeed[T](newSignal())} }

// Put keeps the result of a read that began at some time.
func (f *Fresh[T]) Put(result T, began time.Time) { f.feed.put(&result, false, began) }

// Get returns the latest result, or false if there is none or it is too old.
func (f *Fresh[T]) Get() (result T, known bool) {
	latest, stale := f.feed.get()
	if latest == nil || stale {
		return result, false
	}
	return *latest, true
}
