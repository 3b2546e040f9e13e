package node_test

import (
	"io/fs"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health/monitor"
	"github.com/gpu-agent/gpu-agent/internal/node"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/topology"
)

const takenBy = "taken by: gpu-agent 1.2.3 for " + runtime.GOARCH

// liveMachine is a sysfs that is not taken for a snapshot. Some of its files are slow.
type liveMachine struct {
	*sysfs.Snapshot
	delays map[string]time.Duration
}

func (m liveMachine) ReadFile(name string) ([]byte, error) {
	time.Sleep(m.delays[name])
	return m.Snapshot.ReadFile(name)
}

func TestOnlyTheNumbersOfTheKernelAreNoted(t *testing.T) {
	for release, want := range map[string]string{
		"6.8.0-45-generic":             "6.8.0-45",
		"5.14.0-427.13.1.el9_4.x86_64": "5.14.0-427.13.1.el9_4",
		"6.15.0-rc3-alice":             "6.15.0-rc3",
		"6.12.9-alices-laptop":         "6.12.9",
		"6.12.9-42nd-street":           "6.12.9",
	} {
		synctest.Test(t, func(t *testing.T) {
			machine := liveMachine{Snapshot: specimen.Machine(specimen.MI210)}
			testenv.Check(t, machine.SetFile("proc/sys/kernel/osrelease", release+"\n"))
			snapshot := testenv.Must(node.Record(machine, "1.2.3"))
			testenv.Equal(t, release, snapshot.Notes, []string{takenBy, "kernel: " + want})
		})
	}
}

// reasons returns the health of each card.
func reasons(root fs.FS) (all []string) {
	host, err := topology.Discover(root)
	m := monitor.Monitor{Sampler: new(telemetry.Sampler)}
	m.SetHost(root, host, err)
	for _, card := range m.Once(time.Now()).Cards {
		all = append(all, card.Reason)
	}
	return all
}

func TestACardThatHangsDoesSoInItsSnapshot(t *testing.T) {
	for _, file := range []string{"gpu_busy_percent", "ras/umc_err_count", "hwmon/hwmon3/temp2_label"} {
		synctest.Test(t, func(t *testing.T) {
			defer time.Sleep(time.Hour) // The reads that hang must end before the test does.
			slow := topology.DeviceDir(specimen.Address(0)) + "/mem_busy_percent"
			hung := topology.DeviceDir(specimen.Address(1)) + "/" + file
			machine := liveMachine{
				Snapshot: specimen.Machine(specimen.MI210.Times(2)...),
				delays:   map[string]time.Duration{slow: 300 * time.Millisecond, hung: time.Minute},
			}
			snapshot := testenv.Must(node.Record(machine, "1.2.3"))
			testenv.Equal(t, "notes", snapshot.Notes, []string{
				takenBy,
				"slow: " + slow + " took 300 ms",
				"slow: " + hung + " had not answered after 1500 ms",
			})

			var text strings.Builder
			testenv.Check(t, snapshot.Encode(&text))
			replayed := reasons(testenv.Must(sysfs.Decode(strings.NewReader(text.String()))))
			testenv.Equal(t, "health with "+file, replayed, reasons(machine))
			testenv.Equal(t, "the cards differ", replayed[0] != replayed[1], true)
		})
	}
}

// closedMachine has a folder that may not be entered.
type closedMachine struct {
	*sysfs.Snapshot
	folder string
}

func (m closedMachine) ReadFile(name string) ([]byte, error) {
	if strings.Contains(name, m.folder) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.EACCES}
	}
	return m.Snapshot.ReadFile(name)
}

func (m closedMachine) Lstat(name string) (fs.FileInfo, error) {
	if strings.Contains(name, m.folder) {
		return nil, &fs.PathError{Op: "lstat", Path: name, Err: syscall.EACCES}
	}
	return m.Snapshot.Lstat(name)
}

func TestAClosedFolderIsNotRecordedAsEmpty(t *testing.T) {
	machine := closedMachine{Snapshot: specimen.Machine(specimen.MI210), folder: "/power/"}
	snapshot := testenv.Must(node.Record(machine, "1.2.3"))
	// With no such file, the card would count as awake.
	testenv.Equal(t, "power", topology.PowerOf(snapshot, specimen.Address(0)), topology.Asleep)
}
