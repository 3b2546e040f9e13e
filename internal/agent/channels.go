package agent

import "context"

// newSignal returns a channel for signal.
func newSignal() chan struct{} { return make(chan struct{}, 1) }

// signal wakes whoever receives from a channel, without waiting. Signals that pile up count as one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// callOnSignal calls a function after each signal, until the context ends.
func callOnSignal(ctx context.Context, c <-chan struct{}, call func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c:
			call()
		}
	}
}

// sendLatest puts a value in a channel of capacity 1, in place of one that was not taken yet.
// Only one goroutine may send on the channel.
func sendLatest[T any](c chan T, value T) {
	select {
	case <-c:
	default:
	}
	c <- value
}
