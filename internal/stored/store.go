package stored

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// Store is a folder with one file for each key. Any number of processes may use it at once, since a
// file appears whole, by a rename. Whatever goes wrong with it only means that a source is read again,
// so no method returns an error. A nil Store holds nothing.
type Store struct {
	dir      string
	reader   func() string // the build that reads sources, since another may find other facts
	maxBytes int64
}

// NewStore returns the store in a folder, which is made when it is first written to.
func NewStore(dir string) *Store {
	return &Store{dir: dir, reader: sync.OnceValue(readerVersion), maxBytes: limits.StoreBytes}
}

// DirVariable is the variable that names the folder of the store.
const DirVariable = "GPU_AGENT_CACHE_DIR"

// DefaultDir returns the user's own folder for a store, or "" if there is none.
func DefaultDir() string {
	if dir := os.Getenv(DirVariable); dir != "" {
		return dir
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "gpu-agent", "facts")
}

// readerVersion names this build of gpu-agent. One that was built from changed files, or outside of
// Git, has no version of its own, so the time of its program file stands in.
func readerVersion() string {
	const module = "github.com/gpu-agent/gpu-agent"
	version := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == module && m.Replace == nil {
				version = m.Version
			}
		}
	}
	if strings.HasPrefix(version, "v") && !strings.HasSuffix(version, "+dirty") {
		return version
	}
	if program, err := os.Stat("/proc/self/exe"); err == nil {
		return program.ModTime().UTC().Format(time.RFC3339Nano)
	}
	return version
}

// entry returns the key with the reader added, and the path of its file.
func (s *Store) entry(key string) (fullKey, path string) {
	fullKey = s.reader() + " " + key
	sum := sha256.Sum256([]byte(fullKey))
	return fullKey, filepath.Join(s.dir, hex.EncodeToString(sum[:]))
}

// Get returns the facts that were stored under a key, or nil.
func (s *Store) Get(key string, budget *Budget) *facts.Archive {
	if s == nil {
		return nil
	}
	fullKey, path := s.entry(key)
	data, err := s.read(path)
	if err != nil {
		return nil
	}
	archive, err := decodeEntry(fullKey, data, budget)
	if err != nil {
		return nil
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // without this it is only removed sooner
	return archive
}

// read returns a file of the store. One that another user could have written is not trusted.
func (s *Store) read(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe must not make it wait
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	if !info.Mode().IsRegular() || info.Size() > s.maxBytes || (owner != os.Geteuid() && owner != 0) {
		return nil, fs.ErrInvalid
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

// Put stores facts under a key, if they can be stored.
func (s *Store) Put(key string, archive *facts.Archive) {
	if s == nil || os.MkdirAll(s.dir, 0o700) != nil {
		return
	}
	fullKey, path := s.entry(key)
	data, err := encodeEntry(fullKey, archive)
	if err == nil && s.write(path, data) == nil {
		s.trim()
	}
}

// write does not wait for the disk, since the checksum shows a file that a crash has damaged.
func (s *Store) write(path string, data []byte) error {
	file, err := os.CreateTemp(s.dir, filepath.Base(path)+".")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// trim removes the files that were used longest ago, until the rest fit.
func (s *Store) trim() {
	const blockSize = 4096
	entries, _ := os.ReadDir(s.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		// The file may have been removed by another process.
		if info, err := entry.Info(); err == nil && isEntryName(entry.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for i, info := range files {
		total += max(info.Size(), blockSize)
		if total > s.maxBytes || i >= limits.StoreFiles {
			_ = os.Remove(filepath.Join(s.dir, info.Name())) // the next write tries again
		}
	}
}

// isEntryName accepts the names of our files, and of the temporary ones that a killed process leaves.
func isEntryName(name string) bool {
	sum, _, _ := strings.Cut(name, ".")
	_, err := hex.DecodeString(sum)
	return err == nil && len(sum) == 2*sha256.Size
}
