package overlay

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/gpu-agent/gpu-agent/codeobj/parse"
	"github.com/gpu-agent/gpu-agent/internal/facts"
)

// DiskOptions adjusts the reading of a Disk.
type DiskOptions struct {
	Parse    parse.Options
	Progress *Progress
	Memory   *Memory // nil to remember nothing
	Fault    FaultFunc
}

// FaultFunc lets a test make a system call fail. It is called before each "open", "stat", "list",
// "readlink" and "read", with the name of the entry, and its error takes the place of that call's result.
type FaultFunc func(call, name string) error

func (f FaultFunc) before(call, name string) error {
	if f == nil {
		return nil
	}
	return f(call, name)
}

// do makes a system call, again for as long as a signal interrupts it, as on a network file system.
func (f FaultFunc) do(call, name string, systemCall func() error) error {
	for {
		err := f.before(call, name)
		if err == nil {
			err = systemCall()
		}
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// Progress counts the work that has been done. Any goroutine may read it.
type Progress struct {
	Files  atomic.Int64 // that were read
	Bytes  atomic.Int64 // of archives
	Total  atomic.Int64 // the bytes of archives that have been read or are going to be
	Visits atomic.Int64 // folders that were listed, and files that were remembered
}

// Disk reads the files below one folder. It is given paths whose links are already resolved, and
// follows none itself, so a link that is swapped in meanwhile cannot lead it outside.
type Disk struct {
	DiskOptions
	ctx  context.Context //nolint:containedctx // a disk lives for one call
	path string
	fd   int

	mu       sync.Mutex // the layers of an image are opened side by side
	openDirs map[*Node]int
}

// OpenDisk opens a folder. The caller must close it.
func OpenDisk(ctx context.Context, path string, opts DiskOptions) (*Disk, error) {
	opts.Memory.watch(filepath.Dir(path), filepath.Base(path))
	fd, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &Disk{DiskOptions: opts, ctx: ctx, path: path, fd: fd, openDirs: map[*Node]int{}}, nil
}

// Close releases the disk's descriptors.
func (d *Disk) Close() {
	d.closeDirs()
	unix.Close(d.fd)
}

func (d *Disk) closeDirs() {
	for _, fd := range d.openDirs {
		unix.Close(fd)
	}
	clear(d.openDirs)
}

// watch notes that a result depends on an entry of a folder, or with "" on all of them.
func (d *Disk) watch(dir *Node, name string) {
	if d.Memory != nil {
		d.Memory.watch(filepath.Join(d.path, dir.Path()), name)
	}
}

var errVanished = facts.Transient(errors.New("it went away while it was being read"))

// openAt opens an entry that has been seen to exist, so that its absence is a failure.
func (d *Disk) openAt(dirFD int, name string, flags int) (int, error) {
	fd := -1
	err := d.Fault.do("open", name, func() (err error) {
		fd, err = unix.Openat(dirFD, name, flags|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil && IsAbsent(err) {
		err = errVanished
	}
	return fd, err
}

func (d *Disk) statAt(dirFD int, name string, flags int) (stat unix.Stat_t, err error) {
	err = d.Fault.do("stat", name, func() error { return unix.Fstatat(dirFD, name, &stat, flags) })
	return stat, err
}

// openDir returns a handle on a folder, through which its entries can be opened.
func (d *Disk) openDir(dir *Node) (int, error) {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW
	fd, err := d.openAt(d.fd, ".", flags)
	for name := range strings.SplitSeq(dir.Path(), "/") {
		if err == nil && name != "" {
			parent := fd
			fd, err = d.openAt(parent, name, flags)
			unix.Close(parent)
		}
	}
	return fd, err
}

// keptDir is openDir for lookups, which return to few folders many times. The caller holds the lock.
func (d *Disk) keptDir(dir *Node) (int, error) {
	const mostKept = 64
	if fd, ok := d.openDirs[dir]; ok {
		return fd, nil
	}
	if len(d.openDirs) >= mostKept {
		d.closeDirs()
	}
	fd, err := d.openDir(dir)
	if err == nil {
		d.openDirs[dir] = fd
	}
	return fd, err
}

// lookup returns an entry of a folder as a node that is not in the tree yet.
func (d *Disk) lookup(dir *Node, name string) (*Node, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watch(dir, name)
	fd, err := d.keptDir(dir)
	if err != nil {
		return nil, err
	}
	stat, err := d.statAt(fd, name, unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return nil, err
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return &Node{Name: name, Type: fs.ModeDir}, nil
	case unix.S_IFREG:
		return &Node{Name: name}, nil
	case unix.S_IFLNK:
		link, err := d.readLink(fd, name)
		return &Node{Name: name, Type: fs.ModeSymlink, Link: link}, err
	}
	return &Node{Name: name, Type: fs.ModeIrregular}, nil
}

func (d *Disk) readLink(dirFD int, name string) (string, error) {
	var buffer [unix.PathMax]byte
	n := 0
	err := d.Fault.do("readlink", name, func() (err error) {
		n, err = unix.Readlinkat(dirFD, name, buffer[:])
		return err
	})
	if IsAbsent(err) {
		err = errVanished
	}
	return string(buffer[:max(n, 0)]), err
}

// list returns the entries of a folder as nodes that are not in the tree yet. With an error it
// returns those that it has.
func (d *Disk) list(dir *Node) ([]*Node, error) {
	d.Progress.Visits.Add(1)
	if err := errors.Join(d.ctx.Err(), d.Fault.before("list", dir.Name)); err != nil {
		return nil, err
	}
	handle, err := d.openDir(dir)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)
	fd, err := d.openAt(handle, ".", unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), d.path+dir.Path())
	defer file.Close()
	entries, err := file.ReadDir(-1)
	nodes := make([]*Node, 0, len(entries))
	for _, entry := range entries {
		n := &Node{Name: entry.Name(), Type: entry.Type()}
		if n.IsLink() {
			target, linkErr := d.readLink(fd, n.Name)
			if linkErr != nil {
				err = linkErr
				continue
			}
			n.Link = target
		}
		nodes = append(nodes, n)
	}
	return nodes, err
}

// read gives facts to files, each of which knows its parent.
func (d *Disk) read(files []*Node) {
	batches := batchByFolder(files)
	parallel(len(batches), func(i int) {
		fd, dirErr := d.openDir(batches[i][0].Parent)
		if dirErr == nil {
			defer unix.Close(fd)
		}
		for _, n := range batches[i] {
			if err := errors.Join(dirErr, d.ctx.Err()); err != nil {
				n.Value.facts = &facts.File{Err: err}
			} else {
				n.Value.facts = d.readAt(fd, n.Name, unix.O_NOFOLLOW)
			}
		}
	})
}

// batchByFolder cuts a list into short runs of files that lie in one folder.
func batchByFolder(files []*Node) [][]*Node {
	const batchSize = 32
	var batches [][]*Node
	for len(files) > 0 {
		n := 1
		for n < min(len(files), batchSize) && files[n].Parent == files[0].Parent {
			n++
		}
		batches = append(batches, files[:n])
		files = files[n:]
	}
	return batches
}

// parallel calls do for each number below count, on this goroutine and a few more.
func parallel(count int, do func(i int)) {
	const mostWorkers = 16
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var workers sync.WaitGroup
	for range min(count, runtime.GOMAXPROCS(0), mostWorkers) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
}

func (d *Disk) readPath(path string) *facts.File {
	return d.readAt(unix.AT_FDCWD, path, 0)
}

func (d *Disk) readAt(dirFD int, name string, flags int) *facts.File {
	if d.Memory != nil {
		stat, err := d.statAt(dirFD, name, unix.AT_SYMLINK_NOFOLLOW)
		if known := d.Memory.recall(&stat); err == nil && known != nil {
			d.Progress.Visits.Add(1)
			return known
		}
	}
	file, stat, err := d.openRegular(dirFD, name, flags)
	if err != nil {
		return &facts.File{Err: err}
	}
	defer file.close()
	read := facts.Read(name, file, stat.Size, d.Parse)
	d.Progress.Files.Add(1)
	d.Memory.remember(&stat, read)
	return read
}

func (d *Disk) open(n *Node) (*facts.Content, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	dirFD, err := d.keptDir(n.Parent)
	if err != nil {
		return nil, err
	}
	file, stat, err := d.openRegular(dirFD, n.Name, unix.O_NOFOLLOW)
	if err != nil {
		return nil, err
	}
	return &facts.Content{
		SectionReader: io.NewSectionReader(file, 0, stat.Size),
		Identity:      identityOf(file.fd, stat.Size),
		WasWritten:    watchForWrites(file.fd, stat.Size),
		Close:         file.close,
	}, nil
}

// openRegular cannot block on a pipe, or take a terminal, that has replaced the file meanwhile.
func (d *Disk) openRegular(dirFD int, name string, flags int) (descriptor, unix.Stat_t, error) {
	fd, err := d.openAt(dirFD, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|flags)
	if err != nil {
		return descriptor{}, unix.Stat_t{}, err
	}
	stat, err := d.statAt(fd, "", unix.AT_EMPTY_PATH)
	if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = facts.Transient(errors.New("it is no longer a regular file"))
	}
	if err != nil {
		unix.Close(fd)
	}
	return descriptor{fd: fd, name: name, fault: d.Fault}, stat, err
}

// descriptor is an open file. It costs two system calls less than an os.File.
type descriptor struct {
	fd    int
	name  string
	fault FaultFunc
}

func (f descriptor) close() { unix.Close(f.fd) }

func (f descriptor) ReadAt(p []byte, off int64) (int, error) {
	if err := f.fault.before("read", f.name); err != nil {
		return 0, err
	}
	done := 0
	for done < len(p) {
		n, err := unix.Pread(f.fd, p[done:], off+int64(done))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return done, err
		case n == 0:
			return done, io.EOF
		default:
			done += n
		}
	}
	return done, nil
}
