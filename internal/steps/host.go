package steps

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
)

// HostKind is what the path of a host leads to.
type HostKind int

// The kinds of host.
const (
	SnapshotFile HostKind = iota
	SystemFolder          // it holds sys/
	OtherFolder
)

// KindOfHost looks at what a path leads to.
func KindOfHost(path string) (HostKind, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	if !info.IsDir() {
		return SnapshotFile, nil
	}
	_, err = os.Lstat(filepath.Join(path, "sys"))
	if errors.Is(err, fs.ErrNotExist) {
		return OtherFolder, nil
	}
	return SystemFolder, err
}

// OpenSysfs opens a snapshot file, or a folder that holds sys/. Paths in the result start with
// "sys/".
func OpenSysfs(path string) (fs.FS, error) {
	root, openErr := sysfs.Open(path)
	if openErr == nil {
		return root, nil
	}
	kind, err := KindOfHost(path)
	switch {
	case err != nil:
		return nil, call.PathError(phrase.Host, err)
	case kind == OtherFolder:
		return nil, call.Wrong("%s: %w", phrase.Host, openErr)
	}
	return nil, fmt.Errorf("%s: %w", phrase.Host, openErr)
}
