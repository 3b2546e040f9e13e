package sysfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"sync"
	"syscall"
)

// Recorder passes reads on to another tree and keeps, as a snapshot, the files that were read
// and the folders and links that lead to them.
type Recorder struct {
	source fs.FS

	mu   sync.Mutex
	tree *Snapshot
}

// NewRecorder returns a Recorder that reads from source.
func NewRecorder(source fs.FS) *Recorder { return &Recorder{source: source, tree: NewSnapshot()} }

// Open implements fs.FS.
func (r *Recorder) Open(name string) (fs.File, error) { return r.tree.Open(name) }

// trace records the way to a path and the outcome of reading it. It returns the node, if any.
func (r *Recorder) trace(name string, follow bool, readErr error) *node {
	if errors.Is(readErr, fs.ErrNotExist) {
		return nil
	}
	n, _ := r.tree.root.Resolve(name, follow, func(dir *node, name string) (*node, error) {
		direct := path.Join(dir.Path(), name)[1:]
		info, err := fs.Lstat(r.source, direct)
		if err != nil {
			return nil, err
		}
		n := &node{Name: name, Type: info.Mode() & (fs.ModeDir | fs.ModeSymlink)}
		if n.Type == fs.ModeSymlink {
			n.Link, err = fs.ReadLink(r.source, direct)
		}
		return n, err
	})
	if n != nil && readErr != nil {
		n.Type, n.Value = 0, content{err: syscall.EIO}
		errors.As(readErr, &n.Value.err)
		return nil
	}
	return n
}

// ReadFile implements fs.ReadFileFS.
func (r *Recorder) ReadFile(name string) ([]byte, error) {
	data, err := fs.ReadFile(r.source, name)
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.trace(name, true, err); n != nil {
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
	r.trace(name, true, err)
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			r.trace(name+"/"+entry.Name(), false, nil)
		}
	}
	return entries, err
}

// ReadLink implements fs.ReadLinkFS.
func (r *Recorder) ReadLink(name string) (string, error) {
	target, err := fs.ReadLink(r.source, name)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.trace(name, false, nil)
	}
	return target, err
}

// Lstat implements fs.ReadLinkFS.
func (r *Recorder) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(r.source, name) }

// Snapshot ends the recording. It replaces the numbers that identify a device, an XGMI hive or a
// virtual machine's bus with 1, 2, 3 and so on; numbers that were equal stay equal.
func (r *Recorder) Snapshot() *Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.tree
	r.tree = NewSnapshot()
	identity := regexp.MustCompile(`(?m)^(unique_id|hive_id)\s+(\d+)`)
	aliases := map[uint64]int{0: 0}
	guid, guids := regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), map[string]int{}
	rename := func(path string) string {
		return guid.ReplaceAllStringFunc(path, func(id string) string {
			guids[id] = cmp.Or(guids[id], len(guids)+1)
			return fmt.Sprintf("00000000-0000-0000-0000-%012d", guids[id])
		})
	}
	var scrub func(*node)
	scrub = func(n *node) {
		n.Value.data = identity.ReplaceAllStringFunc(n.Value.data, func(line string) string {
			parts := identity.FindStringSubmatch(line)
			id, _ := strconv.ParseUint(parts[2], 10, 64)
			if _, seen := aliases[id]; !seen {
				aliases[id] = len(aliases)
			}
			return fmt.Sprint(parts[1], " ", aliases[id])
		})
		for _, child := range n.Children() {
			n.Remove(child.Name)
			child.Name, child.Link = rename(child.Name), rename(child.Link)
			scrub(n.Put(child))
		}
	}
	scrub(s.root)
	return s
}
