package ldtrace

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/process"
)

// RemoveWhenUnused waits until the processes that outlived a command have ended, and removes the
// folder. Meanwhile it discards what they log.
func (f Folder) RemoveWhenUnused() error {
	if !f.isOurs() {
		return errors.New(string(f) + " is not the folder of a trace")
	}
	const (
		shortestPause = 100 * time.Millisecond
		longestPause  = 10 * time.Second
		// One look can miss a process that hands over to its child at that moment.
		looksToBeSure = 2
	)
	pause := shortestPause
	for unused := 0; unused < looksToBeSure; {
		time.Sleep(pause)
		if f.discardLogs() || f.isInAnEnvironment() {
			unused = 0
			pause = min(2*pause, longestPause)
		} else {
			unused++
			pause = shortestPause
		}
	}
	return f.Remove()
}

// discardLogs frees the space of the logs, and reports whether any is still open.
func (f Folder) discardLogs() (anyOpen bool) {
	// What fails here is tried again at the next look.
	logs, _ := f.logs()
	for _, path := range logs {
		if writersOf(path) != someWriters {
			_ = os.Remove(path)
			continue
		}
		anyOpen = true
		if log, err := openLog(path, os.O_WRONLY|os.O_TRUNC); err == nil {
			log.Close()
		}
	}
	return anyOpen
}

// isInAnEnvironment reports whether any process would pass the folder on to its children. A daemon
// does so although it has closed its own log.
func (f Folder) isInAnEnvironment() bool {
	processes, _ := process.All()
	return slices.ContainsFunc(processes, func(other *process.Process) bool {
		env, _ := other.Environ() // that of another user is closed to us
		return slices.Contains(env, f.outputSetting())
	})
}
