package agent

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
)

const (
	// catchUp is how long the loop waits for a task that is about to have a result.
	catchUp = 2 * tick
	// longPause between two ticks means that the whole process was stopped, as in a virtual machine.
	longPause = 5 * tick
)

// loop joins the results of the tasks into a state, and publishes it. It does no I/O.
type loop struct {
	*Agent
	hardware   *hardwareTask
	health     *healthTask
	software   []*softwareTask
	publishers []*publisherTask

	wake                   <-chan struct{} // a task has something new
	alive, settled, judged chan struct{}   // for the calls of Alive, Settled and FreeOSMemory

	settlingSince time.Time // the start or the last Reload, while a call of Settled is owed
	hasSettled    bool
	resumedAt     time.Time // after the last long pause

	machine       *machine        // as last sent to the health task
	mismatchSince time.Time       // since when the health has been that of another machine
	shown         results         // what the published state was made from
	sent          exporter.Update // to the publishers
}

func (l *loop) run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	l.heartbeat.Store(new(time.Now()))
	lastStep := time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.Reload:
			l.reload()
		case <-l.wake:
		case <-ticker.C:
			l.heartbeat.Store(new(time.Now()))
			signal(l.alive)
		}
		// After a pause every lease has run out, through no fault of the tasks.
		if time.Since(lastStep) >= longPause {
			l.resumedAt = time.Now()
		}
		if time.Since(l.resumedAt) >= catchUp {
			l.step()
		}
		lastStep = time.Now()
	}
}

func (l *loop) reload() {
	l.settlingSince = time.Now()
	signal(l.hardware.requests)
	for _, task := range l.software {
		task.requestPass()
	}
}

// step publishes the tasks' results if they have changed.
func (l *loop) step() {
	// This is asked first, so that the results that it speaks of are among those that are published.
	settled := !l.settlingSince.IsZero() && l.hasReadSince(l.settlingSince)
	current := l.collect()
	l.tellHealth(current.hardware.result)
	if !current.complete() || l.awaitsHealth(current) {
		return
	}
	if !current.equal(l.shown) {
		l.publish(current)
	}
	if settled {
		l.settlingSince = time.Time{}
		l.hasSettled = true
		signal(l.settled)
	}
	ready := l.hasSettled
	for _, publisher := range l.publishers {
		publisher.markIfBlocked()
		if !publisher.isCurrent() && !slices.Contains(l.optional, publisher.name) {
			ready = false
		}
	}
	l.ready.Store(ready)
}

// hasReadSince reports whether all the hardware and software was read since some time, or is blocked.
func (l *loop) hasReadSince(t time.Time) bool {
	for _, task := range l.software {
		if !task.hasReadSince(t) && !task.progress.expired() {
			return false
		}
	}
	_, blocked := l.hardware.get()
	return blocked || l.hardware.hasReadSince(t)
}

// tellHealth gives the health task each new machine.
func (l *loop) tellHealth(m *machine) {
	if m != l.machine {
		l.machine = m
		sendLatest(l.health.machines, m)
	}
}

// awaitsHealth reports whether the health of a new machine is about to come. Waiting for it lets one
// change of the hardware be one change of the labels.
func (l *loop) awaitsHealth(current results) bool {
	if current.hardware.result == nil || current.healthFitsMachine() {
		l.mismatchSince = time.Time{}
		return false
	}
	if l.mismatchSince.IsZero() {
		l.mismatchSince = time.Now()
	}
	return time.Since(l.mismatchSince) < catchUp
}

func (l *loop) publish(current results) {
	l.shown = current
	m := current.machine()
	state := nodelabel.NewState(m.host, m.err, l.stacksOf(current), current.report())
	l.Server.Publish(m.root, state)

	update := exporter.Update{State: state, Labels: state.Labels(l.Server.AMDLabels), Unread: current.unread}
	update.Provisional = current.health.result != nil && current.health.result.provisional
	if l.logChanges(update) {
		l.sent = update
		for _, publisher := range l.publishers {
			publisher.send(update)
		}
	}
	signal(l.judged)
}

// logChanges logs how an update differs from the last that was sent, and reports whether it does.
func (l *loop) logChanges(update exporter.Update) (changed bool) {
	state := update.State
	if l.sent.State == nil {
		l.Log.Info("judged",
			"gpus", len(state.Host.GPUs),
			"target", update.Labels[nodelabel.KeyTarget],
			"state", update.Labels[nodelabel.KeyState],
			"stacks", len(state.Stacks))
		return true
	}
	if !maps.Equal(update.Labels, l.sent.Labels) {
		l.Log.Info("labels changed", "changes", describeChanges(l.sent.Labels, update.Labels))
		changed = true
	}
	changed = changed || !update.Unread.Equal(l.sent.Unread) || update.Provisional != l.sent.Provisional
	before := l.sent.State
	if state.Health.Summary() != before.Health.Summary() {
		l.Log.Info("health changed", "health", state.Health.Summary())
	}
	return changed || !reflect.DeepEqual(state.Host, before.Host) || !state.Health.Equal(before.Health)
}

// describeChanges returns the new value of each label that differs, for the log.
func describeChanges(before, after nodelabel.Labels) map[string]string {
	changes := map[string]string{}
	for key, value := range nodelabel.Changes(before, after, true) {
		if value == nil {
			changes[key] = "(removed)"
		} else {
			changes[key] = *value
		}
	}
	return changes
}
