package monitor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health"
)

var errNotRestored = errors.New("the daemon has not yet restored the state of health from its Node")

// backup is the memory that an earlier daemon left outside the state folder.
type backup struct {
	hasArrived bool
	memory     health.Memory
	err        error // it is damaged
}

// ExpectBackup says that the state folder may be new although the machine is not, as in a pod. If the
// folder has no state, health is at best unknown until SetBackup. Call it before the first Pass.
func (m *Monitor) ExpectBackup() {
	m.expectsBackup = true
}

// SetBackup gives the Monitor what Backup returned in an earlier daemon, or "" if there was none. The
// source is for errors. A state folder that has outlived that daemon is no older, and so counts instead.
func (m *Monitor) SetBackup(source, text string) {
	m.backup = backup{hasArrived: true}
	if text == "" {
		return
	}
	memory, err := decode([]byte(text))
	if err != nil {
		m.backup.err = damaged(source, err)
		return
	}
	m.backup.memory = memory
}

// AwaitsBackup reports whether the last Pass lacked a backup that is still to come.
func (m *Monitor) AwaitsBackup() bool { return m.store.memory.Partial && !m.backup.hasArrived }

// Backup returns the text to keep for the next daemon, which is "" if there is nothing to remember.
// While some of the memory could not be loaded there is none, since it would replace a fuller one.
func (m *Monitor) Backup() (text string, ok bool) {
	if m.memoryErr() != nil {
		return "", false
	}
	memory := m.store.memory.Backup()
	if memory.IsEmpty() {
		return "", true
	}
	data, _ := json.Marshal(state{Schema: stateSchema, Memory: memory}) // plain data cannot fail
	return string(data), true
}

// restore completes a new state folder from the backup, once that has arrived.
func (m *Monitor) restore(now time.Time) {
	if m.expectsBackup && !m.hasPassed {
		m.store.load()
		if m.store.onDisk == nil {
			m.store.memory.Partial = true
		}
	}
	m.hasPassed = true
	// A daemon that has no Node any more must not wait for the backup that an earlier one expected.
	canRestore := !m.expectsBackup || (m.backup.hasArrived && m.backup.err == nil)
	if !m.store.memory.Partial || !canRestore {
		return
	}
	m.store.update(func(memory health.Memory) health.Memory {
		memory = m.facts.Update(memory, now)
		if !memory.Partial {
			return memory
		}
		return m.facts.Update(memory.Restore(m.backup.memory), now)
	})
}

// memoryErr returns why some of the memory may be lacking, or nil.
func (m *Monitor) memoryErr() error {
	if m.store.memory.Partial {
		return cmp.Or(m.store.loadErr, m.backup.err, errNotRestored)
	}
	return m.store.loadErr
}

func damaged(source string, cause error) error {
	return fmt.Errorf("%s: %w (%w); 'gpu-agent health --acknowledge' replaces it", source, errDamaged, cause)
}
