package monitor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/gpu-agent/gpu-agent/internal/health"
)

const (
	stateFile   = "health.json"
	stateSchema = 1
	// largestState is far more than the records of a machine's cards take.
	largestState = 1 << 20
)

var errDamaged = errors.New("it is damaged")

// state is the content of the state file.
type state struct {
	Schema int `json:"schema"`
	health.Memory
}

// change makes one memory of another, which it leaves as it is.
type change func(health.Memory) health.Memory

// store keeps a memory in step with the state file, which other processes change too. Without a
// folder, or with one that cannot be written, the memory lasts as long as the process.
type store struct {
	dir         string
	readOnly    bool
	memory      health.Memory
	onDisk      []byte // the file as it was last read or written; nil if there was none
	cardsOnDisk int
	loadErr     error
	saveErr     error
}

func (s *store) path() string { return filepath.Join(s.dir, stateFile) }

// update applies a change, and writes the file if that makes a difference. A file that cannot be
// loaded is left for the operator: to replace it would be to forget what it held, in silence.
func (s *store) update(apply change) {
	s.load()
	s.memory = apply(s.memory)
	s.saveErr = nil
	if s.dir == "" || s.readOnly || s.loadErr != nil || s.isSaved() {
		return
	}
	s.saveErr = s.whileLocked(func() error {
		// Another process may have written since the file was read.
		s.load()
		s.memory = apply(s.memory)
		if s.loadErr != nil {
			return s.loadErr
		}
		return s.save()
	})
}

// replace applies a change and writes the file, even over one that is damaged.
func (s *store) replace(apply change) error {
	return s.whileLocked(func() error {
		s.load()
		if s.loadErr != nil && !errors.Is(s.loadErr, errDamaged) {
			return s.loadErr
		}
		s.loadErr = nil
		s.memory = apply(s.memory)
		return s.save()
	})
}

func (s *store) isSaved() bool {
	if s.onDisk == nil {
		return s.memory.IsEmpty()
	}
	return bytes.Equal(encode(s.memory), s.onDisk)
}

// isCurrent reports whether the file lacks nothing but the times of the last looks.
func (s *store) isCurrent() bool {
	saved, err := decode(s.onDisk)
	return err == nil && bytes.Equal(encode(saved.Undated()), encode(s.memory.Undated()))
}

// load takes the file's memory, if another process has written it.
func (s *store) load() {
	if s.dir == "" {
		return
	}
	s.loadErr = nil
	data, err := readFile(s.path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		s.onDisk = nil
		s.cardsOnDisk = 0
		return
	case err != nil:
		s.loadErr = fmt.Errorf("the state of health cannot be read: %w", err)
		return
	case s.onDisk != nil && bytes.Equal(data, s.onDisk):
		return
	}
	memory, err := decode(data)
	if err != nil {
		s.loadErr = damaged(s.path(), err)
		return
	}
	s.memory = memory
	s.noteOnDisk(data)
}

func (s *store) save() error {
	// The daemon's user and root take turns to own the file, and each must read the other's.
	const mode = 0o644
	data := encode(s.memory)
	err := renameio.WriteFile(s.path(), data, mode, renameio.WithTempDir(s.dir), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	s.noteOnDisk(data)
	return nil
}

// noteOnDisk notes that the file holds the memory, as this data.
func (s *store) noteOnDisk(data []byte) {
	s.onDisk = data
	s.cardsOnDisk = len(s.memory.Cards)
}

// whileLocked does some work while no other process writes.
func (s *store) whileLocked(work func() error) error {
	held, err := lock(s.dir)
	if err == nil {
		defer held.Close()
		err = work()
	}
	if err != nil {
		return fmt.Errorf("the state of health cannot be saved in %s: %w", s.dir, err)
	}
	return nil
}

// readFile follows no link and waits for no pipe, since root reads a folder that the daemon owns.
func readFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, largestState))
}

func encode(memory health.Memory) []byte {
	data, _ := json.MarshalIndent(state{Schema: stateSchema, Memory: memory}, "", "  ") // plain data cannot fail
	return append(data, '\n')
}

func decode(data []byte) (health.Memory, error) {
	var content state
	if err := json.Unmarshal(data, &content); err != nil {
		return health.Memory{}, err
	}
	if content.Schema != stateSchema {
		return health.Memory{}, fmt.Errorf("its schema is %d, not %d", content.Schema, stateSchema)
	}
	return content.Memory, content.Validate()
}
