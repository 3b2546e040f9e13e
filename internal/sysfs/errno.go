package sysfs

import (
	"fmt"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
)

const (
	maxErrno       = 4095 // the kernel's MAX_ERRNO
	lastNamedErrno = 255  // or lower, on every architecture that we build for
)

// errnoAliases are the names that unix.ErrnoName does not give.
var errnoAliases = map[string]syscall.Errno{
	"EOPNOTSUPP":  unix.EOPNOTSUPP,
	"EWOULDBLOCK": unix.EWOULDBLOCK,
	"EDEADLOCK":   unix.EDEADLOCK,
	"ENOTSUPP":    attr.ENOTSUPP,
}

// formatErrno returns an error's name, since the numbers differ between architectures. Those of the
// kernel's own errors do not, and they have no name.
func formatErrno(errno syscall.Errno) string {
	name := unix.ErrnoName(errno)
	if name == "" {
		return strconv.Itoa(int(errno))
	}
	return name
}

// parseErrno is the inverse of formatErrno.
func parseErrno(word string) (syscall.Errno, error) {
	if errno, ok := errnoAliases[word]; ok {
		return errno, nil
	}
	number, err := strconv.Atoi(word)
	if err == nil && number > 0 && number <= maxErrno {
		return syscall.Errno(number), nil
	}
	for errno := syscall.Errno(1); errno <= lastNamedErrno; errno++ {
		if word != "" && unix.ErrnoName(errno) == word {
			return errno, nil
		}
	}
	return 0, fmt.Errorf("%.40q is not the name of an error, such as EIO", word)
}
