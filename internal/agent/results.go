package agent

import (
	"fmt"
	"slices"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/software"
)

var errHardwareStale = fmt.Errorf("reading the GPUs: %w", errBlocked)

// results is what the tasks have to show at one moment.
type results struct {
	hardware outcome[machine]
	health   outcome[checkup]
	software []outcome[inventory] // in the order of the tasks
	unread   nodelabel.Unread
}

// outcome is what one task has to show.
type outcome[T any] struct {
	result *T    // nil if there is none yet
	stale  error // why the result is too old to be believed, or nil
}

// isPending reports whether the task's first read is under way, and within its grace period.
func (o outcome[T]) isPending() bool { return o.result == nil && o.stale == nil }

func outcomeOf[T any](f *feed[T], whyStale error) outcome[T] {
	result, stale := f.get()
	return outcome[T]{result: result, stale: errorIf(stale, whyStale)}
}

// collect returns the tasks' results, and marks the tasks that are stale as failing.
func (l *loop) collect() results {
	tasks := l.Server.Tasks
	r := results{
		hardware: outcomeOf(l.hardware.feed, errBlocked),
		health:   outcomeOf(l.health.feed, errBlocked),
	}
	tasks.SetStale(taskDiscover, "", r.hardware.stale)
	tasks.SetStale(taskHealth, "", r.health.stale)
	for _, task := range l.software {
		why := errBehind
		if task.progress.expired() {
			why = errBlocked
		}
		found := outcomeOf(task.feed, why)
		tasks.SetStale(taskInventory, task.name, found.stale)
		r.software = append(r.software, found)
		if found.result == nil && task.isFirstReadOnTime() {
			r.addUnread(task)
		}
	}
	return r
}

func (r *results) addUnread(task *softwareTask) {
	if task.name == "" {
		r.unread.Installed = true
	}
	for _, stack := range task.unknownStacks(nil, errBehind) {
		r.unread.Stacks = append(r.unread.Stacks, stack.Name)
	}
}

func (r results) equal(other results) bool {
	sameSoftware := slices.Equal(r.software, other.software) && r.unread.Equal(other.unread)
	return r.hardware == other.hardware && r.health == other.health && sameSoftware
}

// complete reports whether there is enough for a first state. Without this wait, each restart would
// make the labels unknown, and put them back a moment later.
func (r results) complete() bool {
	if r.hardware.isPending() || slices.ContainsFunc(r.software, outcome[inventory].isPending) {
		return false
	}
	// Without a machine, no health is coming.
	return r.hardware.result == nil || !r.health.isPending()
}

func (r results) healthFitsMachine() bool {
	return r.health.result != nil && r.health.result.machine == r.hardware.result
}

// machine returns the hardware. If that is stale, it has the GPUs that were last seen, and an error.
func (r results) machine() *machine {
	last := r.hardware.result
	switch {
	case r.hardware.stale == nil:
		return last
	case last == nil:
		return emptyMachine(errHardwareStale)
	}
	return &machine{root: last.root, host: last.host, err: errHardwareStale}
}

// report returns the health of the cards.
func (r results) report() health.Report {
	if r.health.result == nil {
		return health.OfTopology(r.machine().host).Stale()
	}
	report := r.health.result.report
	if r.health.stale != nil {
		return report.Stale()
	}
	// A card that hangs can block discovery too. What its sensors say of it is still current.
	if r.hardware.stale != nil && report.Status != health.Unhealthy {
		return report.Stale()
	}
	return report
}

// stacksOf returns the software. A stack is unknown if it is stale, or if the hardware is.
func (l *loop) stacksOf(r results) []*software.Stack {
	var stacks []*software.Stack
	for i, task := range l.software {
		found := r.software[i]
		switch {
		case found.stale != nil:
			why := fmt.Errorf("reading the software: %w", found.stale)
			stacks = append(stacks, task.unknownStacks(found.result, why)...)
		case r.hardware.stale != nil:
			stacks = append(stacks, task.unknownStacks(found.result, errHardwareStale)...)
		default:
			stacks = append(stacks, found.result.stacks...)
		}
	}
	return stacks
}
