package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
)

const (
	// anyName, among the names that are watched in a folder, stands for all of its entries.
	anyName = ""
	// pollInterval is shorter than settle, so that a folder that keeps changing does not look quiet.
	pollInterval = settle - 100*time.Millisecond
)

// folderWatcher tells when something that a result depends on has changed. What it cannot watch,
// as when the kernel has too few watches, it polls.
type folderWatcher struct {
	newInotify func() (*fsnotify.Watcher, error)
	report     func(error)

	watches    inspect.Watches
	inotify    *fsnotify.Watcher // nil if the kernel has no instance left
	eventsLost chan struct{}     // anything may have changed then
	polled     map[string]fileStamp
	pollTicks  <-chan time.Time
}

// newFolderWatcher returns a watcher that reports as a part of a task.
func newFolderWatcher(sys system, tasks *exporter.Tasks, task, part string) *folderWatcher {
	return &folderWatcher{
		newInotify: sys.newInotify,
		report:     func(err error) { tasks.ReportPart(task, part, err) },
		pollTicks:  time.Tick(pollInterval),
	}
}

// fileStamp changes when a file is written or replaced. A missing file has the zero stamp.
type fileStamp struct {
	inode   uint64
	changed syscall.Timespec
}

func stampOf(path string) fileStamp {
	var stat syscall.Stat_t
	_ = syscall.Stat(path, &stat)
	return fileStamp{inode: stat.Ino, changed: stat.Ctim}
}

func (w *folderWatcher) open() error {
	inotify, err := w.newInotify()
	if err != nil {
		return err
	}
	w.inotify = inotify
	w.eventsLost = newSignal()
	// Errors must always be received, since fsnotify sends them under a lock that Add and Remove need.
	go func() {
		for range inotify.Errors {
			signal(w.eventsLost)
		}
	}()
	return nil
}

func (w *folderWatcher) close() {
	if w.inotify != nil {
		_ = w.inotify.Close() // it only releases descriptors
	}
}

// watch replaces what is watched, and reports whether any folder is new.
func (w *folderWatcher) watch(watches inspect.Watches) (added bool) {
	var failure error
	if w.inotify == nil && len(watches) > 0 {
		failure = w.open()
	}
	for dir := range w.watches {
		if watches[dir] == nil && w.inotify != nil {
			_ = w.inotify.Remove(dir) // a folder that is gone has lost its watch already
		}
	}
	polledBefore := w.polled
	w.polled = map[string]fileStamp{}
	for dir, names := range watches {
		if w.watches[dir] == nil {
			added = true
		}
		if err := w.watchOrPoll(dir, names); err != nil {
			failure = err
		}
	}
	// A change since the last poll must still be found by the next.
	for path, stamp := range polledBefore {
		if _, stillPolled := w.polled[path]; stillPolled {
			w.polled[path] = stamp
		}
	}
	w.watches = watches
	if failure != nil {
		const remedy = "raise fs.inotify.max_user_watches and max_user_instances"
		failure = fmt.Errorf("some folders are polled; %s: %w", remedy, failure)
	}
	w.report(failure)
	return added
}

// watchOrPoll watches a folder, or else polls the names in it. It returns an error if the kernel's
// limits are to blame.
func (w *folderWatcher) watchOrPoll(dir string, names map[string]bool) error {
	var err error
	if w.inotify != nil {
		// Adding a folder again moves the watch, if another folder has taken the path.
		err = w.inotify.Add(dir)
		if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return nil
		}
	}
	for name := range names {
		path := filepath.Join(dir, name)
		w.polled[path] = stampOf(path)
	}
	if os.IsPermission(err) {
		return nil // the folder may be entered but not listed, which no limit would change
	}
	return err
}

// wakeReason is why a wait has ended.
type wakeReason int

const (
	contextEnded wakeReason = iota
	timerFired
	signalled
	folderChanged
)

// wait returns at a change that matters, or when the context ends, the timer fires or a signal comes.
func (w *folderWatcher) wait(ctx context.Context, timer <-chan time.Time, signals <-chan struct{}) wakeReason {
	var events <-chan fsnotify.Event
	if w.inotify != nil {
		events = w.inotify.Events
	}
	var poll <-chan time.Time
	if len(w.polled) > 0 {
		poll = w.pollTicks
	}
	for {
		select {
		case <-ctx.Done():
			return contextEnded
		case <-timer:
			return timerFired
		case <-signals:
			return signalled
		case <-w.eventsLost:
			return folderChanged
		case event := <-events:
			if w.matters(event) {
				return folderChanged
			}
		case <-poll:
			if w.poll() {
				return folderChanged
			}
		}
	}
}

// poll reports whether any polled path has changed since the last call.
func (w *folderWatcher) poll() (changed bool) {
	for path, before := range w.polled {
		if now := stampOf(path); now != before {
			w.polled[path] = now
			changed = true
		}
	}
	return changed
}

// matters reports whether an event is about a watched name, or ends a watched folder.
func (w *folderWatcher) matters(event fsnotify.Event) bool {
	path := filepath.Clean(event.Name)
	name := filepath.Base(path)
	names := w.watches[filepath.Dir(path)]
	if names[name] {
		return true
	}
	if names[anyName] && !isNoise(name) {
		return true
	}
	return w.watches[path] != nil && event.Has(fsnotify.Remove|fsnotify.Rename)
}

// isNoise reports whether a name is one that programs write as they run: Python's bytecode, or a log.
func isNoise(name string) bool {
	return name == "__pycache__" || strings.Contains(name, ".pyc") || strings.HasSuffix(name, ".log")
}
