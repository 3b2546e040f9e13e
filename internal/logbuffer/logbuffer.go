// Package logbuffer stands between a logger and an output that may block, such as a full pipe.
package logbuffer

import (
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// capacity is how many bytes may wait. It is for a burst, since the daemon writes little.
const capacity = 256 << 10

// Writer passes lines on from a goroutine of its own. It drops and counts those that find the buffer
// full, and those that the output refuses.
type Writer struct {
	out     io.Writer
	dropped atomic.Int64

	mu      sync.Mutex
	lines   [][]byte
	size    int           // of the lines, and of the one that is being written
	drained chan struct{} // nil unless the goroutine runs, which closes it
}

// New returns a Writer for an output.
func New(out io.Writer) *Writer { return &Writer{out: out} }

// Write takes one line. It never blocks and never fails.
func (w *Writer) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.size+len(line) > capacity {
		w.dropped.Add(1)
		return len(line), nil
	}
	w.lines = append(w.lines, append([]byte{}, line...))
	w.size += len(line)
	if w.drained == nil {
		w.drained = make(chan struct{})
		go w.drain()
	}
	return len(line), nil
}

func (w *Writer) drain() {
	for line := w.next(nil); line != nil; line = w.next(line) {
		if _, err := w.out.Write(line); err != nil {
			w.dropped.Add(1)
		}
	}
}

// next frees the room of a line that was written, and returns the one after it, or nil at the end.
func (w *Writer) next(written []byte) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.size -= len(written)
	if len(w.lines) == 0 {
		w.lines = nil
		close(w.drained)
		w.drained = nil
		return nil
	}
	line := w.lines[0]
	w.lines = w.lines[1:]
	return line
}

// Dropped returns how many lines were lost.
func (w *Writer) Dropped() int64 { return w.dropped.Load() }

// Flush waits until all lines are written, or the time is up.
func (w *Writer) Flush(limit time.Duration) {
	w.mu.Lock()
	drained := w.drained
	w.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(limit):
	}
}
