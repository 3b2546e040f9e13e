// Package attr reads sysfs attributes, the small files that each hold one value, from any fs.FS.
//
// It is apart from package sysfs, which needs Linux, so that kfd, topology and the judge that
// imports them build on any system.
package attr

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// ENOTSUPP is an error that is meant to stay inside the kernel, and that drivers let out.
const ENOTSUPP syscall.Errno = 524

// Text returns an attribute without the space around it, or "" if it cannot be read.
func Text(fsys fs.FS, name string) string {
	data, _ := fs.ReadFile(fsys, name)
	return string(bytes.TrimSpace(data))
}

// Int returns an attribute that holds one integer, in decimal or with 0x.
func Int(fsys fs.FS, name string) (int64, error) {
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(string(bytes.TrimSpace(data)), 0, 64)
	if err != nil {
		return 0, &fs.PathError{Op: "parse", Path: name, Err: errors.Unwrap(err)}
	}
	return n, nil
}

// Numbered returns the entries of a folder whose names are a prefix and a number, as those
// numbers in ascending order.
func Numbered(fsys fs.FS, dir, prefix string) ([]int, error) {
	entries, err := fs.ReadDir(fsys, dir)
	var numbers []int
	for _, entry := range entries {
		if n, ok := NumberAfter(entry.Name(), prefix); ok {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// NumberAfter returns the number of a name that is a prefix and a number.
func NumberAfter(name, prefix string) (int, bool) {
	const bits = 31 // fits an int on any machine
	digits, ok := strings.CutPrefix(name, prefix)
	if !ok {
		return 0, false
	}
	n, err := strconv.ParseUint(digits, 10, bits)
	return int(n), err == nil
}
