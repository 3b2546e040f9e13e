package exporter

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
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
