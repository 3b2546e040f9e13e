package sysfs

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// Snapshot is a tree of folders, links, files and read errors in memory.
type Snapshot struct{ root *node }

// node is its own fs.FileInfo.
type node struct {
	name     string
	mode     fs.FileMode // ModeDir, ModeSymlink or 0
	data     string      // a file's content or a link's target
	err      syscall.Errno
	children map[string]*node
}

func (n *node) Name() string       { return n.name }
func (n *node) Size() int64        { return int64(len(n.data)) }
func (n *node) Mode() fs.FileMode  { return n.mode }
func (n *node) ModTime() time.Time { return time.Time{} }
func (n *node) IsDir() bool        { return n.mode.IsDir() }
func (n *node) Sys() any           { return nil }

func (n *node) sorted() []*node {
	return slices.SortedFunc(maps.Values(n.children), func(a, b *node) int { return strings.Compare(a.name, b.name) })
}

func (n *node) put(child *node) *node {
	if n.children == nil {
		n.children = map[string]*node{}
	}
	n.children[child.name] = child
	return child
}

// NewSnapshot returns an empty tree.
func NewSnapshot() *Snapshot { return &Snapshot{&node{name: ".", mode: fs.ModeDir}} }

// folder returns the folder at a path, and makes it if need be. It follows no link.
func (s *Snapshot) folder(dir string) *node {
	n := s.root
	for name := range strings.SplitSeq(dir, "/") {
		if child := n.children[name]; child != nil && child.IsDir() {
			n = child
		} else if name != "." {
			n = n.put(&node{name: name, mode: fs.ModeDir})
		}
	}
	return n
}

// SetFile adds a file, or replaces it.
func (s *Snapshot) SetFile(name, content string) {
	s.folder(path.Dir(name)).put(&node{name: path.Base(name), data: content})
}

// SetLink adds a symbolic link, or replaces it.
func (s *Snapshot) SetLink(name, target string) {
	s.folder(path.Dir(name)).put(&node{name: path.Base(name), mode: fs.ModeSymlink, data: target})
}

// SetError adds a file that fails when it is read.
func (s *Snapshot) SetError(name string, err syscall.Errno) {
	s.folder(path.Dir(name)).put(&node{name: path.Base(name), err: err})
}

// resolve walks a path as the kernel does. If a name is not in the tree, it asks missing for it,
// with the link-free path.
func (s *Snapshot) resolve(name string, follow bool, missing func(string) *node) (*node, error) {
	stack, rest, hops := []*node{s.root}, name, 0
	for rest != "" {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		top := stack[len(stack)-1]
		if part == ".." && len(stack) > 1 {
			stack = stack[:len(stack)-1]
		}
		if part == "" || part == "." || part == ".." {
			continue
		}
		child := top.children[part]
		if child == nil && missing != nil && top.IsDir() {
			if child = missing(joinNames(stack[1:], part)); child != nil {
				top.put(child)
			}
		}
		switch {
		case child == nil:
			return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOENT}
		case child.mode != fs.ModeSymlink || (rest == "" && !follow):
			stack = append(stack, child)
		case hops == limits.LinkHops:
			return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.ELOOP}
		default:
			hops++
			if rest = child.data + "/" + rest; path.IsAbs(rest) {
				stack = stack[:1]
			}
		}
	}
	return stack[len(stack)-1], nil
}

func joinNames(nodes []*node, last string) string {
	var b strings.Builder
	for _, n := range nodes {
		b.WriteString(n.name + "/")
	}
	return b.String() + last
}

// Open implements fs.FS. Attributes are read whole, with ReadFile, so it only fails.
func (s *Snapshot) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: errors.ErrUnsupported}
}

// Lstat implements fs.ReadLinkFS.
func (s *Snapshot) Lstat(name string) (fs.FileInfo, error) {
	n, err := s.resolve(name, false, nil)
	if err != nil {
		return nil, err
	}
	return n, nil
}

// open returns the node at a path, which must be readable and of the given type.
func (s *Snapshot) open(name string, mode fs.FileMode) (*node, error) {
	n, err := s.resolve(name, mode != fs.ModeSymlink, nil)
	switch {
	case err != nil:
		return nil, err
	case n.err != 0:
		return nil, &fs.PathError{Op: "read", Path: name, Err: n.err}
	case n.mode != mode:
		return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.EINVAL}
	}
	return n, nil
}

// ReadLink implements fs.ReadLinkFS.
func (s *Snapshot) ReadLink(name string) (string, error) {
	n, err := s.open(name, fs.ModeSymlink)
	if err != nil {
		return "", err
	}
	return n.data, nil
}

// ReadFile implements fs.ReadFileFS.
func (s *Snapshot) ReadFile(name string) ([]byte, error) {
	n, err := s.open(name, 0)
	if err != nil {
		return nil, err
	}
	return []byte(n.data), nil
}

// ReadDir implements fs.ReadDirFS.
func (s *Snapshot) ReadDir(name string) ([]fs.DirEntry, error) {
	n, err := s.open(name, fs.ModeDir)
	if err != nil {
		return nil, err
	}
	entries := make([]fs.DirEntry, 0, len(n.children))
	for _, child := range n.sorted() {
		entries = append(entries, fs.FileInfoToDirEntry(child))
	}
	return entries, nil
}

// Extract writes the tree out below dir. A folder cannot hold read errors, so those files are
// written empty and with no permissions, which has the same effect on any user but root.
func (s *Snapshot) Extract(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return extract(root, ".", s.root)
}

func extract(root *os.Root, dir string, n *node) error {
	for _, child := range n.sorted() {
		name := path.Join(dir, child.name)
		var err error
		switch {
		case child.IsDir():
			if err = root.Mkdir(name, 0o755); err == nil {
				err = extract(root, name, child)
			}
		case child.mode == fs.ModeSymlink:
			err = root.Symlink(child.data, name)
		case child.err != 0:
			err = root.WriteFile(name, nil, 0)
		default:
			err = root.WriteFile(name, []byte(child.data), 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
