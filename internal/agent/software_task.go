package agent

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/software"
)

const taskInventory = "inventory"

const (
	settle   = 700 * time.Millisecond // of quiet after a change, before it is judged
	fullPass = 5 * time.Minute        // software is read again this often, whatever the events say

	// settleAtMost is for folders that never fall quiet. It leaves a pass the other half of the grace period.
	settleAtMost = grace / 2

	// longestTurn is how long a pass keeps the others waiting.
	longestTurn = time.Second

	// longestFirstRead is how long an earlier agent's verdict may stay. It is no longer than a change
	// that gives no event can go unnoticed.
	longestFirstRead = fullPass
)

// inventory is the result of one pass.
type inventory struct {
	stacks []*software.Stack
	err    error // of the search itself. A stack holds its own.
}

// softwareTask reads one named stack, or all that is installed, whenever it may have changed. Its
// goroutine watches folders and keeps time, and starts another for each pass.
type softwareTask struct {
	*feed[inventory]
	name     string // of its stack, or "" for what is installed
	software Software
	tasks    *exporter.Tasks
	folders  *folderWatcher
	turn     chan struct{} // shared by all the tasks; the pass that has the turn has filled it
	progress *lease        // it tells a pass that is long from one that is blocked
	started  time.Time

	signals   chan struct{} // there is a request, or a pass has ended
	requested atomic.Bool
	ended     chan pass

	// Only the task's own goroutine uses these.
	reader       inspect.Reader // lent to the pass under way
	reading      bool
	activity     int64     // the reader's, when it was last looked at
	nextPass     time.Time // when one is due
	changedAt    time.Time // the first change that no pass has begun to read, or zero
	behind       bool      // the latest result may be untrue, and the pass under way will tell
	failingSince time.Time
}

// pass is one reading of the software.
type pass struct {
	inventory
	began   time.Time
	watches inspect.Watches
}

// newSoftwareTasks returns a task for what is installed, and one for each named stack.
func newSoftwareTasks(s Software, sys system, tasks *exporter.Tasks, wake chan<- struct{}) []*softwareTask {
	names := s.names()
	if s.Installed {
		names = append([]string{""}, names...)
	}
	turn := make(chan struct{}, 1)
	var all []*softwareTask
	for _, name := range names {
		all = append(all, &softwareTask{
			feed:     newFeed[inventory](wake),
			name:     name,
			software: s,
			tasks:    tasks,
			folders:  newFolderWatcher(sys, tasks, "watch-software", name),
			turn:     turn,
			progress: newLease(),
			started:  time.Now(),
			signals:  newSignal(),
			ended:    make(chan pass, 1),
			reader:   inspect.Reader{Remember: true},
			behind:   true,
		})
	}
	return all
}

// requestPass asks for a pass at once. Any goroutine may call it.
func (t *softwareTask) requestPass() {
	t.requested.Store(true)
	signal(t.signals)
}

// isFirstReadOnTime reports whether a task that has no result yet is neither blocked nor overdue. Any
// goroutine may call it.
func (t *softwareTask) isFirstReadOnTime() bool {
	return !t.progress.expired() && time.Since(t.started) < longestFirstRead
}

func (t *softwareTask) run(ctx context.Context) {
	defer t.folders.close()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		reason := t.folders.wait(ctx, timer.C, t.signals)
		if ctx.Err() != nil {
			return
		}
		now := time.Now()
		t.renewLeases(now)
		if reason == folderChanged {
			t.noteChange(now)
		}
		select {
		case ended := <-t.ended:
			t.endPass(ended)
		default:
		}
		if !t.reading && t.isDue(now) {
			t.beginPass(ctx)
		}
		timer.Reset(t.untilNextLook())
	}
}

// renewLeases confirms the latest result, unless a pass is blocked or a change is still to be read.
func (t *softwareTask) renewLeases(now time.Time) {
	activity := t.reader.Activity()
	if t.reading && activity == t.activity {
		return
	}
	t.activity = activity
	t.progress.renew(now)
	if !t.behind && t.changedAt.IsZero() {
		t.confirm(now)
	}
}

// noteChange puts the next pass at when the folders will have settled.
func (t *softwareTask) noteChange(now time.Time) {
	if t.changedAt.IsZero() {
		t.changedAt = now
	}
	patienceLeft := settleAtMost - now.Sub(t.changedAt)
	t.nextPass = now.Add(min(settle, patienceLeft))
}

func (t *softwareTask) isDue(now time.Time) bool {
	return t.requested.Swap(false) || !now.Before(t.nextPass)
}

func (t *softwareTask) untilNextLook() time.Duration {
	if t.reading {
		return tick
	}
	return min(tick, time.Until(t.nextPass))
}

func (t *softwareTask) beginPass(ctx context.Context) {
	t.reading = true
	t.behind = t.behind || !t.changedAt.IsZero()
	t.changedAt = time.Time{}
	go func() {
		endTurn := t.takeTurn()
		defer endTurn()
		began := time.Now()
		found := t.read(ctx)
		dropListings(found.stacks)
		t.ended <- pass{inventory: found, began: began, watches: t.reader.EndPass()}
		signal(t.signals)
	}()
}

// takeTurn keeps short passes from running side by side, which would multiply the memory that they need.
func (t *softwareTask) takeTurn() (end func()) {
	t.turn <- struct{}{}
	end = sync.OnceFunc(func() { <-t.turn })
	time.AfterFunc(longestTurn, end)
	return end
}

func (t *softwareTask) read(ctx context.Context) inventory {
	if t.name != "" {
		return inventory{stacks: []*software.Stack{t.software.readNamed(ctx, &t.reader, t.name)}}
	}
	stacks, err := t.software.readInstalled(ctx, &t.reader)
	if err != nil {
		stacks = append(stacks, t.unknownStacks(nil, err)...)
	}
	return inventory{stacks: stacks, err: err}
}

// dropListings frees the lists of files, which are a fifth of the daemon's heap. They are for the command
// scan. The judge looks at one only to say why a stack has no components.
func dropListings(stacks []*software.Stack) {
	for _, stack := range stacks {
		if len(stack.Components) > 0 {
			stack.Files = nil
		}
	}
}

// endPass hands a result to the loop, and sets when the next pass is due.
func (t *softwareTask) endPass(ended pass) {
	t.reading = false
	t.behind = false
	fileErrs, transient := readErrors(ended.stacks)
	t.tasks.ReportPart(taskInventory, t.name, append([]error{ended.err}, fileErrs...)...)
	mayPass := ended.err != nil || transient
	asOf := ended.began
	if t.changedAt.IsZero() {
		asOf = time.Now()
	}
	t.putAsOf(&inventory{stacks: ended.stacks}, mayPass, ended.began, asOf)
	t.progress.renew(time.Now())

	wait := t.waitAfter(mayPass)
	// A folder that is new to the watcher may have changed since it was read.
	if added := t.folders.watch(ended.watches); added {
		wait = tick
	}
	if t.changedAt.IsZero() {
		t.nextPass = time.Now().Add(wait)
	}
}

// waitAfter returns how long to wait after a pass, which may have had an error that can go away.
func (t *softwareTask) waitAfter(failed bool) time.Duration {
	if !failed {
		t.failingSince = time.Time{}
		return fullPass
	}
	if t.failingSince.IsZero() {
		t.failingSince = time.Now()
	}
	lasted := time.Since(t.failingSince).Truncate(tick)
	if lasted < grace {
		return tick // a good result now would spare the labels a change
	}
	// Waiting as long as the error has lasted doubles the wait each time.
	return min(lasted, fullPass)
}

// unknownStacks returns the stacks of a result, or of none, with nothing known but their names.
func (t *softwareTask) unknownStacks(last *inventory, why error) []*software.Stack {
	if t.name != "" {
		return []*software.Stack{unreadableStack(t.name, "", why)}
	}
	if last == nil {
		return t.software.withoutNamed([]*software.Stack{unreadableStack(software.System, "", why)})
	}
	var stacks []*software.Stack
	for _, stack := range last.stacks {
		stacks = append(stacks, unreadableStack(stack.Name, "", why))
	}
	return stacks
}

// readErrors returns an error for each file of the stacks that could not be read, and whether
// any of them may be gone at the next try.
func readErrors(stacks []*software.Stack) (errs []error, transient bool) {
	for _, stack := range stacks {
		for _, problem := range stack.Problems {
			if problem.Code == software.CodeUnreadable {
				errs = append(errs, errors.New(problem.Path+": "+problem.Message))
				transient = transient || problem.Transient
			}
		}
	}
	return errs, transient
}
