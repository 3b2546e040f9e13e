package monitor

import (
	"io/fs"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// newPod returns a daemon that has yet to be given its backup.
func newPod(root fs.FS, dir string) *daemon {
	d := &daemon{Monitor: newMonitor(root, dir)}
	d.ExpectBackup()
	return d
}

func (d *daemon) backupText(t *testing.T) string {
	text, ok := d.Backup()
	if !ok {
		t.Fatalf("there is no backup: %v", d.StateErr())
	}
	return text
}

func backupOfTwoCards(t *testing.T) string {
	d := daemon{Monitor: newMonitor(specimen.Machine(specimen.MI210.Times(2)...), "")}
	d.Pass(time.Now())
	return d.backupText(t)
}

func TestAFaultOutlivesThePodAndItsBackupStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := newMachine(t, specimen.MI210)
		first := daemon{Monitor: newMonitor(machine, "")}
		first.run(time.Second)
		whileWell := first.backupText(t)
		machine.fail(0, syscall.EPERM)
		first.run(100 * time.Second)
		testenv.Equal(t, "the backup while the card is only suspect", first.backupText(t), whileWell)
		first.run(3 * time.Minute)
		text := first.backupText(t)

		second := newPod(machine, t.TempDir())
		second.SetBackup("it", text)
		second.run(5 * time.Minute)
		testenv.Equal(t, "reasons", second.reasons(), []string{"unresponsive"})
		testenv.Equal(t, "the backup", second.backupText(t), text)
	})
}

func TestABackupThatComesLate(t *testing.T) {
	one := specimen.Machine(specimen.MI210)
	dir := t.TempDir()
	testenv.Equal(t, "before it comes", newPod(one, dir).Pass(time.Now()).Status, health.Unknown)

	restarted := newPod(one, dir)
	testenv.Equal(t, "after a restart", restarted.Pass(time.Now()).Status, health.Unknown)
	if text, ok := restarted.Backup(); ok {
		t.Errorf("it would be replaced by %s", text)
	}
	restarted.SetBackup("it", backupOfTwoCards(t))
	testenv.Equal(t, "once it has come", restarted.Pass(time.Now()).Reason, "missing")
}

func TestACardThatIsLostWhileTheBackupIsAwaited(t *testing.T) {
	pod := newPod(specimen.Machine(specimen.MI210.Times(3)...), t.TempDir())
	pod.Pass(time.Now())
	rediscover(pod.Monitor, specimen.Machine(specimen.MI210.Times(2)...))
	pod.SetBackup("it", backupOfTwoCards(t))
	testenv.Equal(t, "reason", pod.Pass(time.Now()).Reason, "missing")
}

func TestAStateFileNeedsNoBackup(t *testing.T) {
	one := specimen.Machine(specimen.MI210)
	dir := t.TempDir()
	testenv.Must(newMonitor(one, dir).Acknowledge(time.Now()))
	pod := newPod(one, dir)
	testenv.Equal(t, "before it comes", pod.Pass(time.Now()).Status, health.Healthy)
	pod.SetBackup("it", backupOfTwoCards(t))
	testenv.Equal(t, "with one from before the acknowledgement", pod.Pass(time.Now()).Status, health.Healthy)
}

func TestTheBackupOfAnotherMachineIsDropped(t *testing.T) {
	machine := newMachine(t, specimen.MI210)
	machine.setPath("sys/class/dmi/id/product_name", "small")
	pod := newPod(machine, t.TempDir())
	pod.SetBackup("it", `{"schema": 1, "machine": {"boot": "1", "product": "large"},
		"cards": ["0000:05:00.0", "0000:26:00.0"]}`)
	testenv.Equal(t, "summary", pod.Pass(time.Now()).Summary(), "1 of 1 AMD GPU healthy")
}
