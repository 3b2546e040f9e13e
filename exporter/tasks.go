package exporter

import (
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

// Tasks keeps the outcome of the agent's tasks for the metrics. It logs when a task starts to
// fail, fails in another way, or recovers, and otherwise stays quiet.
type Tasks struct {
	Log *slog.Logger

	mu    sync.Mutex
	tasks map[string]task
}

type task struct {
	errors      int
	lastError   string
	lastSuccess time.Time
}

// Report records one run of a task, with the errors that it had.
func (t *Tasks) Report(name string, errs ...error) {
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	t.mu.Lock()
	defer t.mu.Unlock()
	k := t.tasks[name]
	switch k.errors += len(errs); {
	case len(errs) == 0 && k.lastError != "":
		t.Log.Info("recovered", "task", name)
		fallthrough
	case len(errs) == 0:
		k.lastError, k.lastSuccess = "", time.Now()
	case errs[0].Error() != k.lastError:
		k.lastError = errs[0].Error()
		t.Log.Warn("failed", "task", name, "error", k.lastError)
	}
	if t.tasks == nil {
		t.tasks = map[string]task{}
	}
	t.tasks[name] = k
}

// Succeeded reports whether a task has ever run without an error.
func (t *Tasks) Succeeded(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.tasks[name].lastSuccess.IsZero()
}

func (f *families) addTasks(t *Tasks) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(t.tasks)) {
		k := t.tasks[name]
		f.add(taskErrors, float64(k.errors), name)
		if f.add(taskFailing, one(k.lastError != ""), name); !k.lastSuccess.IsZero() {
			f.add(lastSuccess, float64(k.lastSuccess.Unix()), name)
		}
	}
}

// addProcess adds the agent's own use of resources. client_golang's collector for this reads
// several more files, and would be a sixth of a scrape.
func (f *families) addProcess() {
	f.add(goroutines, float64(runtime.NumGoroutine()))
	self, err := procfs.Self()
	if err != nil {
		return
	}
	if stat, err := self.Stat(); err == nil {
		f.add(ownMemory, float64(stat.ResidentMemory()))
		f.add(ownCPU, stat.CPUTime())
	}
	if n, err := self.FileDescriptorsLen(); err == nil {
		f.add(ownFiles, float64(n))
	}
}
