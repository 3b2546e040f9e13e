// Package agent is the daemon: notice a change, judge again, publish.
//
// Any read or write may block for ever, in a driver or on a dead mount, and cannot be cancelled. So
// the hardware, the health, each stack of software and each publisher is a task with a goroutine of
// its own. The loop joins their results and does no I/O. A [lease] says when a result is too old.
package agent

import (
	"context"
	"io/fs"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/health/monitor"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
)

// tick is how often each task looks at its work, and the loop at the tasks.
const tick = time.Second

// stuckLoop is how long the loop may stand still before the agent calls itself unhealthy.
const stuckLoop = time.Minute

// Agent keeps a node's state current. Set its fields, then call Run.
type Agent struct {
	Host       string // a folder that holds sys/, or a snapshot
	Software   Software
	Monitor    *monitor.Monitor
	Memory     *exporter.NodeMemory // nil if the agent has no Node
	Server     *exporter.Server
	Publishers map[string]exporter.Publisher // by task name
	Log        *slog.Logger                  // it must not block

	// Reload asks for everything to be read again.
	Reload <-chan struct{}
	// Settled is called after the start, and after a Reload, once each task has read or is blocked.
	Settled func()
	// Alive is called about once a second while the loop runs.
	Alive func()

	heartbeat atomic.Pointer[time.Time] // when the loop last ran, by a clock that cannot be set
	ready     atomic.Bool
	optional  []string // the publishers that Ready does not wait for
}

// AddOptional adds a publisher whose failure leaves the agent ready. Call it before Run.
func (a *Agent) AddOptional(name string, publisher exporter.Publisher) {
	a.Publishers[name] = publisher
	a.optional = append(a.optional, name)
}

// system is how the agent reaches the kernel. Tests put faults into it.
type system struct {
	openHost   func(path string) (fs.FS, error)
	newInotify func() (*fsnotify.Watcher, error)
}

// Healthy reports whether the loop runs. A blocked task does not count: a new process would block
// in the same read, and the old one is needed to say that the result is unknown.
func (a *Agent) Healthy() bool {
	last := a.heartbeat.Load()
	return last != nil && time.Since(*last) < stuckLoop
}

// Ready reports whether the agent has settled, and each publisher shows what the agent knows.
func (a *Agent) Ready() bool { return a.ready.Load() }

// Run works until the context ends.
func (a *Agent) Run(ctx context.Context) {
	a.runOn(ctx, system{openHost: sysfs.Open, newInotify: fsnotify.NewWatcher})
}

func (a *Agent) runOn(ctx context.Context, sys system) {
	tasks := a.Server.Tasks
	wake := newSignal()
	if a.Memory != nil {
		a.AddOptional(taskNodeMemory, a.Memory.Publish)
	}
	l := &loop{
		Agent:    a,
		wake:     wake,
		alive:    newSignal(),
		settled:  newSignal(),
		judged:   newSignal(),
		hardware: newHardwareTask(a.Host, sys, tasks, wake),
		health:   newHealthTask(a.Monitor, a.Memory, tasks, wake),
		software: newSoftwareTasks(a.Software, sys, tasks, wake),

		settlingSince: time.Now(),
	}

	// Nobody waits for these goroutines to end, since they may be blocked.
	go l.hardware.run(ctx)
	go l.health.run(ctx)
	for _, task := range l.software {
		go task.run(ctx)
	}
	go watchDevices(ctx, a.Host, newFolderWatcher(sys, tasks, "watch-devices", ""), l.hardware.deviceEvents)
	go callOnSignal(ctx, l.alive, a.Alive)
	go callOnSignal(ctx, l.settled, a.Settled)
	// Reading and judging are rare, and take far more memory than the idle daemon needs.
	go callOnSignal(ctx, l.judged, debug.FreeOSMemory)

	// A publisher may have something to clear away.
	var publishing sync.WaitGroup
	defer publishing.Wait()
	for name, publish := range a.Publishers {
		task := newPublisherTask(name, tasks, wake)
		l.publishers = append(l.publishers, task)
		publishing.Go(func() { publish(ctx, task.updates, task.report) })
	}
	l.run(ctx)
}
