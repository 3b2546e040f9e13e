package monitor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	lockFile  = "health.lock"
	lockWait  = time.Second
	lockRetry = 10 * time.Millisecond

	ownerOnly   fs.FileMode = 0o600
	groupWrites fs.FileMode = 0o020
	othersWrite fs.FileMode = 0o002
)

// lock returns a folder's lock file, locked until it is closed. It makes both if need be.
func lock(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := openLockFile(dir)
	if err != nil {
		return nil, err
	}
	for range lockWait / lockRetry {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		time.Sleep(lockRetry)
	}
	file.Close()
	return nil, fmt.Errorf("another process may hold its lock: %w", err)
}

// openLockFile follows no link and waits for no pipe, since root opens it in a folder that the daemon owns.
func openLockFile(dir string) (*os.File, error) {
	const flags = os.O_WRONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK
	path := filepath.Join(dir, lockFile)
	file, err := os.OpenFile(path, flags|os.O_CREATE|os.O_EXCL, ownerOnly)
	if errors.Is(err, fs.ErrExist) {
		return os.OpenFile(path, flags, 0)
	}
	if err != nil {
		return nil, err
	}
	if err := shareWithWriters(file, dir); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// shareWithWriters lets those open a new file who may write to its folder, and nobody else. Whoever
// can open a file, even just to read it, can hold its lock.
func shareWithWriters(file *os.File, dir string) error {
	var folder syscall.Stat_t
	if err := syscall.Stat(dir, &folder); err != nil {
		return err
	}
	const unchanged = -1
	mode := ownerOnly | (fs.FileMode(folder.Mode) & (groupWrites | othersWrite))
	if err := file.Chown(unchanged, int(folder.Gid)); err != nil {
		mode &^= groupWrites // The file's group is not the folder's.
	}
	if err := file.Chmod(mode); err != nil {
		return err
	}
	_ = file.Chown(int(folder.Uid), unchanged) // Only root may, and it must, or the daemon is locked out.
	return nil
}
