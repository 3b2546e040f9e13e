// Package agent is the daemon's loop: notice a change, judge again, publish.
//
// One goroutine, the loop, polls the hardware and publishes. Another watches and reads the
// software, which can take long, and sends its results to the loop. Each publisher of labels has
// a goroutine too, so that an API server that is down holds up nothing else.
package agent

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/health/monitor"
)

const (
	tick    = time.Second // how often the hardware is polled, and a failed read is tried again
	stalled = time.Minute // a task that makes no progress for this long is stuck
)

// Agent keeps a node's state current. Set its fields, then call Run.
type Agent struct {
	Host       string // a folder that holds sys/, or a snapshot
	Software   Software
	Monitor    *monitor.Monitor
	Server     *exporter.Server
	Publishers map[string]exporter.Publisher // by task name
	Log        *slog.Logger

	// Reload asks for everything to be read again.
	Reload <-chan struct{}
	// Settled is called when the result of the first pass, or of a Reload, has been published.
	Settled func()
	// Alive is called about once a second while every task makes progress.
	Alive func()

	heartbeat atomic.Int64 // when every task last made progress, in Unix nanoseconds
	published atomic.Bool
	optional  []string // the publishers that Ready does not wait for
}

// AddOptional adds a publisher whose failure leaves the agent ready. Call it before Run.
func (a *Agent) AddOptional(name string, publisher exporter.Publisher) {
	a.Publishers[name] = publisher
	a.optional = append(a.optional, name)
}

// Healthy reports whether the loop is making progress.
func (a *Agent) Healthy() bool { return time.Since(time.Unix(0, a.heartbeat.Load())) < stalled }

// Ready reports whether the node has been judged, and its labels written at least once.
func (a *Agent) Ready() bool {
	for name := range a.Publishers {
		if !a.Server.Tasks.Succeeded(name) && !slices.Contains(a.optional, name) {
			return false
		}
	}
	return a.published.Load()
}

// Run works until the context ends.
func (a *Agent) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	a.heartbeat.Store(time.Now().UnixNano())
	tasks := a.Server.Tasks

	var publishers []chan exporter.Update
	for name, publish := range a.Publishers {
		updates := make(chan exporter.Update, 1)
		publishers = append(publishers, updates)
		report := func(err error) { tasks.Report(name, err) }
		running.Go(func() { publish(ctx, updates, report) })
	}

	// Run does not wait for this goroutine, since a read from a dead network mount never returns.
	software := newSoftwareWatcher(a.Software, tasks)
	go software.run(ctx)

	deviceEvents := make(chan struct{}, 1)
	running.Go(func() { watchDevices(ctx, a.Host, tasks, deviceEvents) })

	l := loop{
		Agent:        a,
		hardware:     hardwareWatcher{path: a.Host, tasks: tasks},
		software:     software,
		deviceEvents: deviceEvents,
		publishers:   publishers,
		settling:     true,
	}
	l.run(ctx)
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
