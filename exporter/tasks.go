package exporter

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/flaghint"
)

// Tasks keeps the outcome of the agent's tasks for the metrics and the status page. It logs when a
// task starts to fail, fails in another way, or recovers, and otherwise stays quiet.
//
// A task can have parts that run apart from each other: one for each named stack. It fails while any
// of them does. Other tasks have the one part "".
type Tasks struct {
	Log *slog.Logger

	mu      sync.Mutex
	records map[string]*taskRecord
	changes int // of what is failing
}

type taskRecord struct {
	errors      int // of all runs
	lastSuccess time.Time
	failures    map[string]failure // by part, for those that fail
}

// failure says why a part of a task fails.
type failure struct {
	lastError string // "" if the last run had none
	stale     string // why its result is too old, or ""
	since     time.Time
}

func (f failure) message() string { return cmp.Or(f.stale, f.lastError) }

// FailingTask is a task that fails, or a part of one.
type FailingTask struct {
	Task  string    `json:"task"`
	Stack string    `json:"stack,omitempty"`
	Error string    `json:"error"`
	Since time.Time `json:"since"`
}

// Report records one run of a task, with the errors that it had. Errors that are nil do not count.
func (t *Tasks) Report(name string, errs ...error) { t.ReportPart(name, "", errs...) }

// ReportPart is Report for one part of a task.
func (t *Tasks) ReportPart(name, part string, errs ...error) {
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	t.mu.Lock()
	defer t.mu.Unlock()
	record := t.recordOf(name)
	record.errors += len(errs)
	next := record.failures[part]
	next.lastError = ""
	if len(errs) > 0 {
		next.lastError = errs[0].Error()
	}
	t.setFailure(name, part, next)
	if len(record.failures) == 0 {
		record.lastSuccess = time.Now()
	}
}

// SetStale makes a part of a task fail, whatever it reports, until it is called again with nil.
func (t *Tasks) SetStale(name, part string, why error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	record := t.recordOf(name)
	next := record.failures[part]
	if why == nil {
		next.stale = ""
	} else {
		if next.stale == "" {
			record.errors++
		}
		next.stale = why.Error()
	}
	t.setFailure(name, part, next)
}

func (t *Tasks) recordOf(name string) *taskRecord {
	if t.records == nil {
		t.records = map[string]*taskRecord{}
	}
	if t.records[name] == nil {
		t.records[name] = &taskRecord{failures: map[string]failure{}}
	}
	return t.records[name]
}

// setFailure records how a part of a task fails, if it does, and logs a change.
func (t *Tasks) setFailure(name, part string, next failure) {
	failures := t.records[name].failures
	before := failures[part]
	if next.message() == "" {
		delete(failures, part)
	} else {
		next.since = cmp.Or(before.since, time.Now())
		failures[part] = next
	}
	if next.message() == before.message() {
		return
	}
	t.changes++
	log := t.Log.With("task", name)
	if part != "" {
		log = log.With("stack", part)
	}
	if next.message() == "" {
		log.Info("recovered")
	} else {
		log.Warn("failed", "error", flaghint.Add(next.message()))
	}
}

// Failing returns what fails just now, in the order of the names. It is never nil.
func (t *Tasks) Failing() []FailingTask {
	t.mu.Lock()
	defer t.mu.Unlock()
	failing := []FailingTask{}
	for _, name := range slices.Sorted(maps.Keys(t.records)) {
		failures := t.records[name].failures
		for _, part := range slices.Sorted(maps.Keys(failures)) {
			f := failures[part]
			task := FailingTask{Task: name, Stack: part, Error: f.message(), Since: toSecond(f.since)}
			failing = append(failing, task)
		}
	}
	return failing
}

// version changes whenever the result of Failing does.
func (t *Tasks) version() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.changes
}

// toSecond returns a time as the status gives it.
func toSecond(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
