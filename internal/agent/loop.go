package agent

import (
	"context"
	"maps"
	"runtime/debug"
	"time"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/software"
)

// loop joins the latest hardware, software and health into a state, and publishes it.
type loop struct {
	*Agent
	hardware     hardwareWatcher
	software     *softwareWatcher
	deviceEvents <-chan struct{}
	publishers   []chan exporter.Update

	stacks      []*software.Stack
	stacksFresh bool // the stacks were read since the start, or since the last Reload
	settling    bool // a call of Settled is owed

	health health.Report
	labels nodelabel.Labels // as last sent to the publishers
}

func (l *loop) run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	l.hardware.readAtNextPoll()
	changed := l.pollHardware()
	for {
		if changed {
			l.publish()
		}
		select {
		case <-ctx.Done():
			return
		case l.stacks = <-l.software.results:
			l.stacksFresh = true
			changed = true
		case <-l.Reload:
			l.settling = true
			l.stacksFresh = false
			l.hardware.readAtNextPoll()
			changed = l.pollHardware()
			sendLatest(l.software.requests, struct{}{})
		case <-l.deviceEvents:
			// Wait for the next tick: events come in bursts, and sysfs is filled in a moment later.
			l.hardware.readAtNextPoll()
			changed = false
		case now := <-ticker.C:
			changed = l.pollHardware()
			if !l.software.stuck(now) {
				l.heartbeat.Store(now.UnixNano())
				l.Alive()
			}
		}
	}
}

// pollHardware reports whether the GPUs or their health have changed.
func (l *loop) pollHardware() bool {
	now := time.Now()
	changed := l.hardware.poll(now)
	if changed {
		l.Monitor.SetHost(l.hardware.root, l.hardware.host, l.hardware.err)
	}
	report := l.Monitor.Pass(now)
	l.Server.Tasks.Report("error-counters", l.Monitor.ReadErr())
	l.Server.Tasks.Report("health-state", l.Monitor.StateErr())
	changed = changed || !report.Equal(l.health)
	l.health = report
	return changed
}

func (l *loop) publish() {
	// The first state waits for the software. Otherwise each restart would remove the labels of
	// the stacks, and put them back a moment later.
	if !l.stacksFresh && !l.published.Load() {
		return
	}
	state := nodelabel.NewState(l.hardware.host, l.hardware.err, l.stacks, l.health)
	l.Server.Publish(l.hardware.root, state)
	l.published.Store(true)
	l.publishLabels(state)
	if l.settling && l.stacksFresh {
		l.settling = false
		l.Settled()
	}
	// Reading and judging are rare, and take far more memory than the idle daemon needs.
	debug.FreeOSMemory()
}

// publishLabels logs the labels and sends them to the publishers, unless they have them already.
func (l *loop) publishLabels(state *nodelabel.State) {
	labels := state.Labels(l.Server.AMDLabels)
	switch {
	case l.labels == nil:
		l.Log.Info("judged",
			"gpus", len(l.hardware.host.GPUs),
			"target", labels[nodelabel.KeyTarget],
			"state", labels[nodelabel.KeyState],
			"stacks", len(l.stacks))
	case maps.Equal(labels, l.labels):
		return
	default:
		l.Log.Info("labels changed", "changes", describeChanges(l.labels, labels))
	}
	l.labels = labels
	for _, publisher := range l.publishers {
		sendLatest(publisher, exporter.Update{State: state, Labels: labels})
	}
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
