package sysfs

import (
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// Hold returns a root that reads the files below one folder faster, until release is called. Finding
// a card's folder, through its link and the bridges above it, takes longer than reading most sensors.
func Hold(root fs.FS, folder string) (held fs.FS, release func()) {
	dir, live := root.(Dir)
	if !live {
		return root, func() {}
	}
	fd, err := unix.Open(dir.join(folder), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return root, func() {} // each read will meet the error for itself
	}
	return &heldDir{Dir: dir, prefix: folder + "/", fd: fd}, func() { unix.Close(fd) }
}

// heldDir is a Dir with one of its folders open.
type heldDir struct {
	Dir
	prefix string // of the names below that folder
	fd     int
}

// ReadFile implements fs.ReadFileFS.
func (d *heldDir) ReadFile(name string) ([]byte, error) {
	if below, isBelow := strings.CutPrefix(name, d.prefix); isBelow {
		return readFileAt(d.fd, below, name)
	}
	return d.Dir.ReadFile(name)
}
