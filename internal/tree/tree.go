// Package tree is a file tree in memory whose paths resolve as they do in Linux, with its root
// as "/": neither a link nor ".." leads out of it.
package tree

import (
	"io/fs"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// Node is a folder, a symbolic link or a file.
type Node[T any] struct {
	Name   string
	Type   fs.FileMode // fs.ModeDir, fs.ModeSymlink, 0 for a regular file, or another type bit
	Link   string
	Value  T
	Parent *Node[T] // nil for the root

	children map[string]*Node[T]
	folders  int // of the root: how many Resolve has added
}

// New returns the root of an empty tree.
func New[T any]() *Node[T] { return &Node[T]{Type: fs.ModeDir} }

// IsDir reports whether n is a folder.
func (n *Node[T]) IsDir() bool { return n.Type == fs.ModeDir }

// Child returns the entry with a name, or nil.
func (n *Node[T]) Child(name string) *Node[T] { return n.children[name] }

// Put adds an entry, in place of any with its name, and returns it.
func (n *Node[T]) Put(child *Node[T]) *Node[T] {
	if n.children == nil {
		n.children = map[string]*Node[T]{}
	}
	n.children[child.Name], child.Parent = child, n
	return child
}

// Remove deletes the entry with a name.
func (n *Node[T]) Remove(name string) { delete(n.children, name) }

// Children returns the entries in the order of their names.
func (n *Node[T]) Children() []*Node[T] {
	all := slices.AppendSeq(make([]*Node[T], 0, len(n.children)), maps.Values(n.children))
	slices.SortFunc(all, func(a, b *Node[T]) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// Path returns the absolute path of n, which holds no link.
func (n *Node[T]) Path() string {
	switch {
	case n.Parent == nil:
		return "/"
	case n.Parent.Parent == nil:
		return "/" + n.Name
	}
	return n.Parent.Path() + "/" + n.Name
}

// Within reports whether n is dir or lies below it.
func (n *Node[T]) Within(dir *Node[T]) bool {
	for n != nil && n != dir {
		n = n.Parent
	}
	return n != nil
}

// Missing supplies an entry that a folder does not hold yet, or the reason why there is none.
type Missing[T any] func(dir *Node[T], name string) (*Node[T], error)

// NewFolder is the Missing that makes Resolve act like mkdir -p.
func NewFolder[T any](_ *Node[T], name string) (*Node[T], error) {
	return &Node[T]{Name: name, Type: fs.ModeDir}, nil
}

// Resolve walks a path from n. It follows a link in the last place only if follow is set.
// Entries that missing supplies become part of the tree; missing may be nil.
func (n *Node[T]) Resolve(name string, follow bool, missing Missing[T]) (*Node[T], error) {
	absolute := strings.HasPrefix(name, "/")
	for hops := 0; ; {
		for absolute && n.Parent != nil {
			n = n.Parent
		}
		if name == "" {
			return n, nil
		}
		var part string
		part, name, _ = strings.Cut(name, "/")
		absolute = false
		child, err := n.step(part, missing)
		switch {
		case err != nil:
			return nil, err
		case child.Type != fs.ModeSymlink || name == "" && !follow:
			n = child
		case hops == limits.LinkHops:
			return nil, syscall.ELOOP
		case name == "":
			hops, name, absolute = hops+1, child.Link, strings.HasPrefix(child.Link, "/")
		default:
			hops, name, absolute = hops+1, child.Link+"/"+name, strings.HasPrefix(child.Link, "/")
		}
	}
}

func (n *Node[T]) step(name string, missing Missing[T]) (*Node[T], error) {
	switch {
	case !n.IsDir():
		return nil, syscall.ENOTDIR
	case name == "", name == ".", name == ".." && n.Parent == nil:
		return n, nil
	case name == "..":
		return n.Parent, nil
	case n.children[name] != nil:
		return n.children[name], nil
	case missing == nil:
		return nil, syscall.ENOENT
	}
	root, depth := n, 1
	for ; root.Parent != nil; root = root.Parent {
		depth++
	}
	if err := limits.Check("the depth of a path", depth, limits.PathDepth); err != nil {
		return nil, err
	}
	child, err := missing(n, name)
	if err != nil {
		return nil, err
	}
	if child.IsDir() {
		root.folders++
		if err := limits.Check("the number of folders", root.folders, limits.Folders); err != nil {
			return nil, err
		}
	}
	return n.Put(child), nil
}
