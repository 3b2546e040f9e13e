package sysfs

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// Dir is a folder that holds sys/, usually "/". Unlike os.DirFS it reads an attribute in three
// system calls and keeps it out of the runtime's poller, where a driver that answers EAGAIN
// would block the reader for ever.
type Dir string

func (d Dir) join(name string) string { return strings.TrimSuffix(string(d), "/") + "/" + name }

// Open implements fs.FS.
func (d Dir) Open(name string) (fs.File, error) { return os.Open(d.join(name)) }

// Lstat implements fs.ReadLinkFS.
func (d Dir) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(d.join(name)) }

// ReadLink implements fs.ReadLinkFS.
func (d Dir) ReadLink(name string) (string, error) { return os.Readlink(d.join(name)) }

// ReadDir implements fs.ReadDirFS.
func (d Dir) ReadDir(name string) ([]fs.DirEntry, error) {
	return os.ReadDir(d.join(name))
}

// The kernel returns an attribute whole, or a page's worth of whole lines at a time, so a read
// that falls well short of a page is the last.
const (
	pageSize    = 4096
	longestLine = 128
)

var pages = sync.Pool{New: func() any { return new([pageSize]byte) }}

// ReadFile implements fs.ReadFileFS.
func (d Dir) ReadFile(name string) ([]byte, error) {
	return readFileAt(unix.AT_FDCWD, d.join(name), name)
}

// readFileAt reads a file by its path from an open folder. Errors call it by a name.
func readFileAt(folder int, path, name string) ([]byte, error) {
	fd, err := unix.Openat(folder, path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	defer unix.Close(fd)
	data, err := readAttribute(fd)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return data, nil
}

func readAttribute(fd int) ([]byte, error) {
	page := pages.Get().(*[pageSize]byte)
	defer pages.Put(page)
	var data []byte
	for {
		n, err := unix.Read(fd, page[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return nil, err
		}
		data = append(data, page[:n]...)
		if err := limits.Check("the size", len(data), limits.SysfsFileBytes); err != nil {
			return nil, err
		}
		if n < pageSize-longestLine {
			return data, nil
		}
	}
}
