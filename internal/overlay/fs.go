// Package overlay presents files as one file system, as the software would see them: a folder on disk,
// the content of archives, or archives laid over a folder as if installed. It gives the facts of a file,
// and not its bytes. Paths resolve as in Linux, and cannot leave the root.
//
// A lookup that finds nothing returns nil. A lookup that fails returns nil too, and the FS keeps the
// failure until TakeFailures is called. So no caller can mistake an error for an absence, unless it
// asks for the error itself through Resolve.
package overlay

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/tree"
)

// Node is a file, folder or link.
type Node = tree.Node[Content]

// Content is what the FS knows of a Node.
type Content struct {
	facts  *facts.File // nil until the file has been read
	origin *origin     // nil if it lies on the disk
	folder *folder     // made when it is first needed
}

// folder is what the FS knows of a folder's entries, beyond those that are in the tree.
type folder struct {
	complete bool             // the disk has no other entries
	absent   map[string]error // names that the disk was asked for in vain
	// ordinary holds the files of archives that have no facts of interest, by the hash of their names.
	// There can be millions, so they get a Node only when they are asked for.
	ordinary     map[uint64]facts.Form
	ordinaryFrom *origin // the archive that added the last of them
}

func folderOf(dir *Node) *folder {
	if dir.Value.folder == nil {
		dir.Value.folder = &folder{}
	}
	return dir.Value.folder
}

// FS is a file system of facts. One goroutine may use it at a time.
type FS struct {
	Root *Node

	disk     *Disk // nil if there are only archives
	diskRoot *Node // Root, unless the disk is kept apart
	names    map[*Node]string
	failures []Failure
}

// Failure is a lookup or a read that went wrong.
type Failure struct {
	Path string // as it is shown
	Err  error
}

// New returns a file system whose root is a disk's folder, or an empty one if the disk is nil.
func New(disk *Disk) *FS {
	root := tree.New[Content]()
	return &FS{Root: root, disk: disk, diskRoot: root, names: map[*Node]string{}}
}

// NewBeside returns an empty file system, from which a disk can be reached only through Outside.
func NewBeside(disk *Disk) *FS {
	f := New(disk)
	f.diskRoot = tree.New[Content]()
	return f
}

// Outside returns the root for paths that are meant as the caller sees them.
func (f *FS) Outside() *Node {
	return f.diskRoot
}

// onDisk reports whether the disk may have entries of a folder that the tree lacks.
func (f *FS) onDisk(dir *Node) bool {
	isComplete := dir.Value.folder != nil && dir.Value.folder.complete
	return f.disk != nil && dir.Value.origin == nil && !isComplete && dir.Root() == f.diskRoot
}

// Resolve follows a path from a folder, and every link in it. It leaves the error to the caller.
func (f *FS) Resolve(from *Node, name string) (*Node, error) {
	return from.Resolve(name, true, f.lookup)
}

// lookup finds an entry that is not in the tree yet.
func (f *FS) lookup(dir *Node, name string) (*Node, error) {
	if n := ordinaryFile(dir, name); n != nil {
		return n, nil
	}
	if !f.onDisk(dir) {
		return nil, syscall.ENOENT
	}
	known := folderOf(dir)
	if err := known.absent[name]; err != nil {
		return nil, err
	}
	n, err := f.disk.lookup(dir, name)
	if err != nil {
		if known.absent == nil {
			known.absent = map[string]error{}
		}
		known.absent[name] = err
	}
	return n, err
}

// IsAbsent reports whether an error of Resolve says that a path leads nowhere.
func IsAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) ||
		errors.Is(err, syscall.ENAMETOOLONG)
}

// Find returns what a path leads to, or nil.
func (f *FS) Find(from *Node, name string) *Node {
	n, err := f.Resolve(from, name)
	f.noteLookup(from, name, err)
	return n
}

// Entry is like Find, but does not follow a link in the last place.
func (f *FS) Entry(from *Node, name string) *Node {
	n, err := from.Resolve(name, false, f.lookup)
	f.noteLookup(from, name, err)
	return n
}

func (f *FS) noteLookup(from *Node, name string, err error) {
	if err == nil || IsAbsent(err) {
		return
	}
	if !path.IsAbs(name) {
		name = strings.TrimSuffix(f.Display(from), "/") + "/" + name
	}
	f.failures = append(f.failures, Failure{name, err})
}

// File returns the regular file at a path, or nil.
func (f *FS) File(from *Node, name string) *Node {
	if n := f.Find(from, name); n != nil && n.IsRegular() {
		return n
	}
	return nil
}

// Dir returns the folder at a path, or nil.
func (f *FS) Dir(from *Node, name string) *Node {
	if n := f.Find(from, name); n != nil && n.IsDir() {
		return n
	}
	return nil
}

// List returns the entries of a folder by name. Of an archive's files it leaves out the ordinary ones.
func (f *FS) List(dir *Node) []*Node {
	if !f.onDisk(dir) {
		return dir.Children()
	}
	f.disk.watch(dir, "")
	listed, err := f.disk.list(dir)
	if err != nil {
		f.fail(dir, err)
		return dir.Children()
	}
	for _, entry := range listed {
		if dir.Child(entry.Name) == nil && ordinaryFile(dir, entry.Name) == nil {
			dir.Put(entry)
		}
	}
	folderOf(dir).complete = true
	return dir.Children()
}

// Glob returns what matches a pattern, with links followed.
func (f *FS) Glob(from *Node, pattern string) []*Node {
	if path.IsAbs(pattern) {
		from = from.Root()
	}
	found := []*Node{from}
	for part := range strings.SplitSeq(strings.Trim(pattern, "/"), "/") {
		var next []*Node
		for _, dir := range found {
			for _, name := range f.matchingNames(dir, part) {
				if n := f.Find(dir, name); n != nil {
					next = append(next, n)
				}
			}
		}
		found = next
	}
	return Unique(found)
}

func (f *FS) matchingNames(dir *Node, pattern string) []string {
	if !strings.ContainsAny(pattern, "*?[") || !dir.IsDir() {
		return []string{pattern}
	}
	var names []string
	for _, entry := range f.List(dir) {
		if matches, _ := path.Match(pattern, entry.Name); matches { // a malformed pattern matches nothing
			names = append(names, entry.Name)
		}
	}
	return names
}

// Unique returns a list without its repeats and without the zero value.
func Unique[T comparable](list []T) []T {
	var zero T
	seen := make(map[T]bool, len(list))
	var kept []T
	for _, item := range list {
		if item != zero && !seen[item] {
			seen[item] = true
			kept = append(kept, item)
		}
	}
	return kept
}

func (f *FS) fail(n *Node, err error) {
	f.failures = append(f.failures, Failure{f.Display(n), err})
}

// FailureCount returns how many failures are kept, so that a caller can tell whether a search met one.
func (f *FS) FailureCount() int {
	return len(f.failures)
}

// TakeFailures returns what has gone wrong since the last call.
func (f *FS) TakeFailures() []Failure {
	failures := f.failures
	f.failures = nil
	return failures
}

// SetName gives a node the name by which the user knows it.
func (f *FS) SetName(n *Node, name string) {
	f.names[n] = name
}

// Display returns the path to show: inside its archive, below what the user named, or from the root.
func (f *FS) Display(n *Node) string {
	if from := n.Value.origin; from != nil {
		return from.name + "!" + n.PathFrom(from.top)
	}
	if name, ok := f.names[n]; ok {
		return name
	}
	for up := n.Parent; up != nil; up = up.Parent {
		if name, ok := f.names[up]; ok {
			return strings.TrimSuffix(name, "/") + n.PathFrom(up)
		}
	}
	return n.Path()
}
