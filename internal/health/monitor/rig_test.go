package monitor

import (
	"io/fs"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/topology"
)

const (
	load        = "gpu_busy_percent"
	errorCounts = "ras/umc_err_count"
	badPages    = "ras/gpu_vram_bad_pages"
	linkWidth   = "current_link_width"
	powerStatus = "power/runtime_status"

	forever = 24 * time.Hour
)

// machine is a sysfs whose first card can be made to fail. It is for tests under synctest.
type machine struct {
	*sysfs.Snapshot
	t *testing.T

	mu      sync.Mutex
	delay   time.Duration // of each read of the card's load
	refusal syscall.Errno // of each read of a sensor
	reads   []time.Time   // of the card's load
	wake    chan struct{} // ends the delays under way
}

func newMachine(t *testing.T, cards ...specimen.Card) *machine {
	m := &machine{Snapshot: specimen.Machine(cards...), t: t, wake: make(chan struct{})}
	t.Cleanup(func() { m.fail(0, 0) })
	return m
}

// fail sets how the first card answers from now on.
func (m *machine) fail(delay time.Duration, refusal syscall.Errno) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.delay, m.refusal = delay, refusal
	close(m.wake)
	m.wake = make(chan struct{})
}

func (m *machine) ReadFile(name string) ([]byte, error) {
	file, ofFirstCard := strings.CutPrefix(name, topology.DeviceDir(specimen.Address(0))+"/")
	m.mu.Lock()
	delay, refusal, wake := m.delay, m.refusal, m.wake
	if file == load {
		m.reads = append(m.reads, time.Now())
	}
	m.mu.Unlock()
	if file == load && delay > 0 {
		select {
		case <-time.After(delay):
		case <-wake:
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	data, err := m.Snapshot.ReadFile(name)
	isSensor := strings.HasSuffix(file, "_percent") || strings.HasSuffix(file, "_input") || file == "gpu_metrics"
	if err == nil && ofFirstCard && isSensor && refusal != 0 {
		return nil, &fs.PathError{Op: "read", Path: name, Err: refusal}
	}
	return data, err
}

// set changes a file of the first card.
func (m *machine) set(file, content string) { m.setPath(specimen.DeviceDir(0)+"/"+file, content) }

func (m *machine) setPath(path, content string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	testenv.Check(m.t, m.SetFile(path, content+"\n"))
}

func (m *machine) loadReads() []time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.reads
}

// newMonitor returns a monitor that has discovered a machine.
func newMonitor(root fs.FS, stateDir string) *Monitor {
	m := &Monitor{Sampler: new(telemetry.Sampler), StateDir: stateDir}
	rediscover(m, root)
	return m
}

func rediscover(m *Monitor, root fs.FS) {
	host, err := topology.Discover(root)
	m.SetHost(root, host, err)
}

// verdict is a node's reason from some moment on.
type verdict struct {
	reason string
	at     time.Time
}

// daemon runs a monitor as the agent does, and keeps each change of the node's reason.
type daemon struct {
	*Monitor
	scraped  bool
	verdicts []verdict
}

// run makes a pass each second, with a scrape beside it if the daemon is scraped.
func (d *daemon) run(duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(time.Second) {
		if d.scraped {
			go d.Sampler.Sample()
		}
		reason := d.Pass(time.Now()).Reason
		if reason != d.reason() {
			d.verdicts = append(d.verdicts, verdict{reason: reason, at: time.Now()})
		}
	}
}

func (d *daemon) reason() string {
	if len(d.verdicts) == 0 {
		return ""
	}
	return d.verdicts[len(d.verdicts)-1].reason
}

func (d *daemon) reasons() []string {
	var reasons []string
	for _, v := range d.verdicts {
		reasons = append(reasons, v.reason)
	}
	return reasons
}
