package sysfs

import (
	"errors"
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/tree"
)

// Snapshot is a tree of folders, links, files and read errors in memory.
type Snapshot struct {
	// Notes are for people. Encode writes each as a comment, and Decode passes over those.
	Notes []string

	root *node
}

type node = tree.Node[content]

// content is what reading a file gives: its data, or an error.
type content struct {
	data string
	err  syscall.Errno
}

// regularFile is the Type of a node that is neither a folder nor a link.
const regularFile fs.FileMode = 0

type fileInfo struct{ n *node }

func (i fileInfo) Name() string       { return i.n.Name }
func (i fileInfo) Size() int64        { return int64(len(i.n.Value.data)) }
func (i fileInfo) Mode() fs.FileMode  { return i.n.Type }
func (i fileInfo) ModTime() time.Time { return time.Time{} }
func (i fileInfo) IsDir() bool        { return i.n.IsDir() }
func (i fileInfo) Sys() any           { return nil }

// NewSnapshot returns an empty tree.
func NewSnapshot() *Snapshot { return &Snapshot{root: tree.New[content]()} }

// makeFolder returns the folder at a path, and makes any that are missing on the way.
func (s *Snapshot) makeFolder(name string) (*node, error) {
	// With "/." at the end, a file at that path is an error.
	return s.root.Resolve(name+"/.", true, tree.NewFolder)
}

func (s *Snapshot) put(name string, n *node) error {
	dir, err := s.makeFolder(path.Dir(name))
	if err != nil {
		return &fs.PathError{Op: "create", Path: name, Err: err}
	}
	n.Name = path.Base(name)
	dir.Put(n)
	return nil
}

// SetFile adds a file, or replaces it.
func (s *Snapshot) SetFile(name, data string) error {
	return s.put(name, &node{Value: content{data: data}})
}

// SetLink adds a symbolic link, or replaces it.
func (s *Snapshot) SetLink(name, target string) error {
	return s.put(name, &node{Type: fs.ModeSymlink, Link: target})
}

// SetError adds a file that fails when it is read.
func (s *Snapshot) SetError(name string, err syscall.Errno) error {
	return s.put(name, &node{Value: content{err: err}})
}

// Open implements fs.FS. Attributes are read whole, with ReadFile, so it only fails.
func (s *Snapshot) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: errors.ErrUnsupported}
}

// Lstat implements fs.ReadLinkFS.
func (s *Snapshot) Lstat(name string) (fs.FileInfo, error) {
	n, err := s.root.Resolve(name, false, nil)
	if err != nil {
		return nil, &fs.PathError{Op: "lstat", Path: name, Err: err}
	}
	return fileInfo{n}, nil
}

// open returns the node at a path, which must be readable and of the given type.
func (s *Snapshot) open(name string, mode fs.FileMode) (*node, error) {
	follow := mode != fs.ModeSymlink
	n, err := s.root.Resolve(name, follow, nil)
	if errors.Is(err, syscall.ENOTDIR) {
		err = s.errorAbove(name)
	}
	switch {
	case err != nil:
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	case n.Value.err != 0:
		return nil, &fs.PathError{Op: "read", Path: name, Err: n.Value.err}
	case n.Type != mode:
		return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.EINVAL}
	}
	return n, nil
}

// errorAbove returns why a path leads through something that is no folder. A folder that could not be
// read is kept as a file that fails, and then its error is that of all below it.
func (s *Snapshot) errorAbove(name string) error {
	for dir := path.Dir(name); dir != path.Dir(dir); dir = path.Dir(dir) {
		n, err := s.root.Resolve(dir, true, nil)
		if err == nil && n.Value.err != 0 {
			return n.Value.err
		}
	}
	return syscall.ENOTDIR
}

// ReadLink implements fs.ReadLinkFS.
func (s *Snapshot) ReadLink(name string) (string, error) {
	n, err := s.open(name, fs.ModeSymlink)
	if err != nil {
		return "", err
	}
	return n.Link, nil
}

// ReadFile implements fs.ReadFileFS.
func (s *Snapshot) ReadFile(name string) ([]byte, error) {
	n, err := s.open(name, regularFile)
	if err != nil {
		return nil, err
	}
	return []byte(n.Value.data), nil
}

// ReadDir implements fs.ReadDirFS.
func (s *Snapshot) ReadDir(name string) ([]fs.DirEntry, error) {
	n, err := s.open(name, fs.ModeDir)
	if err != nil {
		return nil, err
	}
	var entries []fs.DirEntry
	for _, child := range n.Children() {
		entries = append(entries, fs.FileInfoToDirEntry(fileInfo{child}))
	}
	return entries, nil
}
