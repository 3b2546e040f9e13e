package sysfs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/tree"
)

// Recorder passes reads on to another tree and keeps, as a snapshot, the files that were read
// and the folders and links that lead to them.
type Recorder struct {
	source fs.FS

	mu       sync.Mutex
	tree     *Snapshot
	underWay map[string]time.Time     // when each read began that has not ended
	slow     map[string]time.Duration // the longest read of each file that was slow
}

// slowRead is the time from which a read gets a note. Most take under a millisecond.
const slowRead = 50 * time.Millisecond

// NewRecorder returns a Recorder that reads from source.
func NewRecorder(source fs.FS) *Recorder {
	return &Recorder{
		source:   source,
		tree:     NewSnapshot(),
		underWay: map[string]time.Time{},
		slow:     map[string]time.Duration{},
	}
}

// Open implements fs.FS.
func (r *Recorder) Open(name string) (fs.File, error) { return r.tree.Open(name) }

// record notes the way to a path, and the error if reading it failed. It returns the path's node if
// the read succeeded, and otherwise nil. The caller holds the lock.
func (r *Recorder) record(name string, follow bool, readErr error) *node {
	if errors.Is(readErr, fs.ErrNotExist) {
		return nil
	}
	n, _ := r.tree.root.Resolve(name, follow, r.copyEntry)
	if n == nil || readErr == nil {
		return n
	}
	errno, ok := errors.AsType[syscall.Errno](readErr)
	if !ok {
		errno = syscall.EIO
	}
	n.Type = regularFile
	n.Value = content{err: errno}
	return nil
}

// copyEntry returns an empty node of the kind that the source has in a folder.
func (r *Recorder) copyEntry(dir *node, name string) (*node, error) {
	sourcePath := strings.TrimPrefix(path.Join(dir.Path(), name), "/")
	info, err := fs.Lstat(r.source, sourcePath)
	if errors.Is(err, fs.ErrPermission) {
		// Its folder is closed to us. The read that led here has failed too, and needs a place for its error.
		return tree.NewFolder(dir, name)
	}
	if err != nil {
		return nil, err
	}
	n := &node{Name: name, Type: info.Mode() & (fs.ModeDir | fs.ModeSymlink)}
	if n.Type == fs.ModeSymlink {
		n.Link, err = fs.ReadLink(r.source, sourcePath)
	}
	return n, err
}

// ReadFile implements fs.ReadFileFS.
func (r *Recorder) ReadFile(name string) ([]byte, error) {
	began := time.Now()
	r.mu.Lock()
	r.underWay[name] = began
	r.mu.Unlock()

	data, err := fs.ReadFile(r.source, name)
	took := time.Since(began)

	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.underWay, name)
	if took >= slowRead {
		r.slow[name] = max(r.slow[name], took)
	}
	if n := r.record(name, true, err); n != nil {
		n.Value = content{data: string(data)}
	}
	return data, err
}

// ReadDir implements fs.ReadDirFS. It records the folders and links in the listing; files are
// recorded when they are read.
func (r *Recorder) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(r.source, name)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record(name, true, err)
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			r.record(name+"/"+entry.Name(), false, nil)
		}
	}
	return entries, err
}

// ReadLink implements fs.ReadLinkFS.
func (r *Recorder) ReadLink(name string) (string, error) {
	target, err := fs.ReadLink(r.source, name)
	if errors.Is(err, syscall.EINVAL) {
		return target, err // It is no link, which says nothing against it.
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record(name, false, err)
	return target, err
}

// Lstat implements fs.ReadLinkFS.
func (r *Recorder) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(r.source, name) }

// Snapshot ends the recording. It replaces the numbers that identify a device, an XGMI hive or a
// virtual machine's bus with 1, 2, 3 and so on; numbers that were equal stay equal.
//
// A file whose read is still under way is recorded as hung. It gets a note, as slow ones do.
func (r *Recorder) Snapshot() *Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	snapshot := r.tree
	for _, name := range slices.Sorted(maps.Keys(r.slow)) {
		snapshot.Notes = append(snapshot.Notes, fmt.Sprintf("slow: %s took %d ms", name, r.slow[name].Milliseconds()))
	}
	for _, name := range slices.Sorted(maps.Keys(r.underWay)) {
		waited := time.Since(r.underWay[name]).Milliseconds()
		snapshot.Notes = append(snapshot.Notes, fmt.Sprintf("slow: %s had not answered after %d ms", name, waited))
		r.record(name, true, unanswered)
	}
	r.tree = NewSnapshot()
	newAnonymizer().anonymize(snapshot.root)
	return snapshot
}
