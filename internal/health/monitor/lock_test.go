package monitor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const daemonUser, otherUser = 64001, 64002

// daemonsFolder returns a state folder as systemd makes it: the daemon's own, which anyone may read.
func daemonsFolder(t *testing.T) string {
	dir := t.TempDir()
	if err := os.Chown(dir, daemonUser, daemonUser); err != nil {
		t.Skipf("only root can act as other users: %v", err)
	}
	testenv.Check(t, os.Chmod(filepath.Dir(dir), 0o755))
	testenv.Check(t, os.Chmod(dir, 0o755))
	return dir
}

// asUser does some work with a user's rights to files, which Linux keeps for each thread.
func asUser(t *testing.T, id int, work func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	become := func(id int) { testenv.Check(t, errors.Join(syscall.Setfsgid(id), syscall.Setfsuid(id))) }
	become(id)
	defer become(0)
	work()
}

func TestOnlyWritersCanHoldTheLock(t *testing.T) {
	dir := daemonsFolder(t)
	newMonitor(specimen.Machine(specimen.MI210), dir).Once(time.Now()) // root is the first

	asUser(t, otherUser, func() {
		for _, flag := range []int{os.O_RDONLY, os.O_WRONLY} {
			if _, err := os.OpenFile(filepath.Join(dir, lockFile), flag, 0); !errors.Is(err, fs.ErrPermission) {
				t.Errorf("a reader opens the lock with the flag %d: %v", flag, err)
			}
		}
		for _, readable := range []string{dir, filepath.Join(dir, stateFile)} {
			file := testenv.Must(os.Open(readable))
			t.Cleanup(func() { file.Close() })
			testenv.Check(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
		}
	})
	m := newMonitor(specimen.Machine(specimen.MI210.Times(2)...), dir)
	asUser(t, daemonUser, func() { m.Pass(time.Now()) })
	testenv.Check(t, m.StateErr())
	testenv.Equal(t, "the cards saved", m.store.cardsOnDisk, 2)
}

func TestAReaderIsWarnedOnlyIfItHasNews(t *testing.T) {
	dir := daemonsFolder(t)
	machine := newMachine(t, specimen.MI210)
	machine.set(errorCounts, "ue: 1")
	testenv.Must(newMonitor(machine, dir).Acknowledge(time.Now().Add(-time.Minute)))

	type outcome struct {
		Status health.Status
		Warns  bool
	}
	look := func(root fs.FS) (result outcome) {
		m := newMonitor(root, dir)
		asUser(t, otherUser, func() { result.Status = m.Once(time.Now()).Status })
		result.Warns = m.StateErr() != nil
		return result
	}
	testenv.Equal(t, "a current file", look(machine), outcome{Status: health.Healthy})
	warned := outcome{Status: health.Unknown, Warns: true}
	testenv.Equal(t, "one more card", look(specimen.Machine(specimen.MI210.Times(2)...)), warned)
	machine.set(linkWidth, "63")
	testenv.Equal(t, "a bad look, which the next run must know of", look(machine), warned)
}
