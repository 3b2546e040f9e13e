// Package process describes a running process through procfs, without attaching to it.
//
// It reads the few files by itself. The usual library links package net, and with it the C library,
// which a program that only checks a folder can do without.
package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Process is a running process. Its files in procfs are described in proc_pid(5).
type Process struct {
	pid  int
	dir  string // its folder in procfs
	root string
}

// Open finds a process on the system whose root folder is given, which is usually "/". The error
// is fs.ErrNotExist if there is none.
func Open(system string, pid int) (*Process, error) {
	dir := filepath.Join(system, "proc", strconv.Itoa(pid))
	if _, err := os.Stat(dir); err != nil {
		return nil, err
	}
	return &Process{pid: pid, dir: dir, root: filepath.Join(dir, "root")}, nil
}

// Self finds this process.
func Self(system string) (*Process, error) {
	dir := filepath.Join(system, "proc", "self")
	if _, err := os.Stat(dir); err != nil {
		return nil, err
	}
	return &Process{pid: os.Getpid(), dir: dir, root: system}, nil
}

// All lists the processes of this system.
func All() ([]*Process, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var all []*Process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue // a file about the system
		}
		if found, err := Open("/", pid); err == nil { // or it has just ended
			all = append(all, found)
		}
	}
	return all, nil
}

// Root returns a path that leads to the process's root folder, even if that is in a container.
func (p *Process) Root() string { return p.root }

// Environ returns the environment that the process was started with, as NAME=VALUE. If the process
// has written zeros over it, there are empty entries.
func (p *Process) Environ() ([]string, error) {
	text, err := os.ReadFile(filepath.Join(p.dir, "environ"))
	if err != nil {
		return nil, p.cannotInspect(err)
	}
	// Each entry ends with a zero byte, so what follows the last is no entry.
	entries := strings.Split(string(text), "\x00")
	return entries[:len(entries)-1], nil
}

// Libraries returns the files that the process has mapped as code, by their paths inside its root.
// The value is empty, unless the file was deleted or replaced since. It is then a path at which
// the mapped file can still be read.
func (p *Process) Libraries() (map[string]string, error) {
	mappings, err := p.mappings()
	if err != nil {
		return nil, p.cannotInspect(err)
	}
	// For a process in a chroot, the kernel gives paths as we see them.
	chroot, err := os.Readlink(filepath.Join(p.dir, "root"))
	if err != nil {
		return nil, p.cannotInspect(err)
	}
	libraries := map[string]string{}
	for _, mapping := range mappings {
		if !mapping.isCodeFromFile() {
			continue
		}
		name, deleted := strings.CutSuffix(mapping.path, " (deleted)")
		name = pathInside(chroot, name)
		if !deleted {
			libraries[name] = ""
		} else if !mapping.isGeneratedCode() {
			libraries[name] = fmt.Sprintf("%s/map_files/%x-%x", p.dir, mapping.start, mapping.end)
		}
	}
	return libraries, nil
}

// pathInside returns a path as a process sees it whose root is the given folder.
func pathInside(root, path string) string {
	if rest, inside := strings.CutPrefix(path, root+"/"); inside {
		return "/" + rest
	}
	return path
}

// openFiles returns the paths of the files that the process has open.
func (p *Process) openFiles() ([]string, error) {
	dir := filepath.Join(p.dir, "fd")
	descriptors, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, descriptor := range descriptors {
		if path, err := os.Readlink(filepath.Join(dir, descriptor.Name())); err == nil { // or it was just closed
			paths = append(paths, path)
		}
	}
	return paths, nil
}

func (p *Process) cannotInspect(err error) error {
	return fmt.Errorf("cannot inspect process %d; run as its user or as root: %w", p.pid, err)
}
