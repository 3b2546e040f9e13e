// Package process describes a running process through procfs, without attaching to it.
package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// Process is what decides whether GPU code loads in a process.
type Process struct {
	Root string   // a path to its root folder
	Env  []string // as it was started
	// Libraries gives the files that it has mapped as code, by their paths inside its root. One that
	// was deleted or replaced since has, as its value, a path at which the mapped file can be read.
	Libraries map[string]string

	proc procfs.Proc
}

// Inspect reads a process.
func Inspect(pid int) (*Process, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil, fmt.Errorf("there is no process %d here: %w", pid, fs.ErrNotExist)
	}
	dir := filepath.Join(procfs.DefaultMountPoint, strconv.Itoa(pid))
	p := &Process{Root: dir + "/root", Libraries: map[string]string{}, proc: proc}
	env, envErr := proc.Environ()
	maps, mapsErr := proc.ProcMaps()
	chroot, rootErr := os.Readlink(p.Root)
	if err := errors.Join(envErr, mapsErr, rootErr); err != nil {
		return nil, fmt.Errorf("cannot inspect process %d; run as its user or as root: %w", pid, err)
	}
	p.Env = env
	for _, m := range maps {
		if !m.Perms.Execute || m.Inode == 0 || !strings.HasPrefix(m.Pathname, "/") {
			continue
		}
		name, deleted := strings.CutSuffix(m.Pathname, " (deleted)")
		if chroot != "/" {
			name = strings.TrimPrefix(name, chroot)
		}
		switch {
		case !deleted:
			p.Libraries[name] = ""
		case !m.Perms.Shared && !strings.HasPrefix(name, "/dev/zero"): // not code that a JIT made
			p.Libraries[name] = fmt.Sprintf("%s/map_files/%x-%x", dir, m.StartAddr, m.EndAddr)
		}
	}
	return p, nil
}

// Self returns this process, for its device access alone.
func Self() (*Process, error) {
	proc, err := procfs.Self()
	return &Process{Root: "/", proc: proc}, err
}
