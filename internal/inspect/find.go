package inspect

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/gpu-agent/gpu-agent/internal/address"
	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
)

var errNotRegular = errors.New("it is a pipe or a device: save it to a file first")

// find returns what a name that the user gave leads to.
func (in *inspection) find(name string) (*overlay.Node, error) {
	if in.opts.Root != "" {
		return in.findInRoot(name)
	}
	if !path.IsAbs(name) {
		dir, err := os.Getwd()
		if err != nil {
			return nil, err
		}
		name = dir + "/" + name // not cleaned, since ".." follows links
	}
	// It is resolved even if it is missing, so that its coming is watched.
	n, err := in.host.Resolve(in.host.Root, name)

	// The links in /proc lead to other places than their text says, so the kernel is asked too.
	actual, statErr := os.Stat(name)
	switch {
	case statErr != nil:
		return nil, errors.Unwrap(statErr)
	case !actual.IsDir() && !actual.Mode().IsRegular():
		return nil, errNotRegular
	case err != nil && !overlay.IsAbsent(err):
		return nil, err
	case err == nil:
		if reached, err := os.Stat(n.Path()); err == nil && os.SameFile(actual, reached) {
			return n, nil
		}
	}
	return nil, errors.New("it lies in another process's file system: " + phrase.ThatAsRoot)
}

// findInRoot starts a relative name at the root. If that is this machine's own, and the name is not
// there, it starts at the working directory.
func (in *inspection) findInRoot(name string) (*overlay.Node, error) {
	n, err := in.host.Resolve(in.host.Root, name)
	if !overlay.IsAbsent(err) || path.IsAbs(name) || path.Clean(in.opts.Root) != "/" {
		return n, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	return in.host.Resolve(in.host.Root, dir+"/"+name)
}

func (in *inspection) explainAbsence(name string, err error) error {
	name = address.Shown(name)
	switch {
	case in.opts.Root != "":
		return fmt.Errorf("%s: %w under the root %s; give its path as seen from inside that", name, err, in.opts.Root)
	case strings.Contains(path.Base(name), ":"):
		return fmt.Errorf("%s: %w; for an image in a registry write %s%s", name, err, address.RegistryScheme, name)
	case !strings.Contains(name, "/") && path.Ext(name) == "":
		return fmt.Errorf("%s: %w, here or on PATH", name, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}

// sortOutsideRoot reads an archive that is to be laid over the root, and lies outside it.
func (in *inspection) sortOutsideRoot(name, path string, choice facts.ImageChoice, sorted *artifacts) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe must not make it wait
	if overlay.IsAbsent(err) {
		return fmt.Errorf("%s: %w, here or under the root %s", name, errors.Unwrap(err), in.opts.Root)
	}
	if err != nil {
		in.unreadable(name, errors.Unwrap(err))
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		in.unreadable(name, err)
	case !info.Mode().IsRegular():
		in.unreadable(name, errNotRegular)
	default:
		source := facts.Source{File: overlay.ContentOf(file, info.Size()), Choice: choice}
		sorted.archives = append(sorted.archives, in.unpack(name, source))
	}
	return nil
}
