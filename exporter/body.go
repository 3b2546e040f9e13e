package exporter

import (
	"sync"
	"time"
)

// sharedBody keeps the body of a response for the next request.
type sharedBody struct {
	mu      sync.Mutex
	data    []byte
	source  bodySource
	builtAt time.Time
}

// bodySource is what a body was built from.
type bodySource struct {
	state        *published
	tasksVersion int
}

// get returns the body, which it builds anew if it is older than life or its source has changed.
// Callers that come meanwhile wait for that one. They must not change it.
func (b *sharedBody) get(source bodySource, life time.Duration, build func() []byte) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	if source != b.source || time.Since(b.builtAt) >= life {
		b.data = nil // the collector may take it while the next is built
		b.data = build()
		b.source = source
		b.builtAt = time.Now()
	}
	return b.data
}
