package telemetry

import (
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/topology"
)

func ExampleSampler() {
	root := specimen.Machine(specimen.MI210) // on a real machine, os.DirFS("/")
	host, _ := topology.Discover(root)
	var sampler Sampler
	sampler.SetHost(root, host)
	for _, r := range sampler.Sample()[0].Readings {
		if r.Metric.Name == "gpu_power_watts" {
			fmt.Println(r.Value)
		}
	}
	// Output: 140
}

func samplerOf(root fs.FS) *Sampler {
	s := new(Sampler)
	s.SetHost(root, testenv.Must(topology.Discover(root)))
	return s
}

// bySeries gives readings by their metric and labels, as in "ecc_errors_total umc correctable".
func bySeries(readings []Reading) map[string]float64 {
	values := map[string]float64{}
	for _, r := range readings {
		series := strings.TrimPrefix(r.Metric.Name, "gpu_") + " " + r.Labels[0] + " " + r.Labels[1]
		values[strings.TrimSpace(series)] = r.Value
	}
	return values
}

// changeFile gives a file of a machine's first card new content, or an error if one is given.
func changeFile(t *testing.T, machine *sysfs.Snapshot, file, content string, errno syscall.Errno) {
	t.Helper()
	path := specimen.DeviceDir(0) + "/" + file
	if errno != 0 {
		testenv.Check(t, machine.SetError(path, errno))
	} else {
		testenv.Check(t, machine.SetFile(path, content))
	}
}

// watchedMachine counts the reads of one file. If it has a channel, they hang until that is closed.
type watchedMachine struct {
	*sysfs.Snapshot
	file    string
	release chan struct{}
	reads   atomic.Int32
}

func (m *watchedMachine) ReadFile(name string) ([]byte, error) {
	if strings.HasSuffix(name, m.file) {
		m.reads.Add(1)
		if m.release != nil {
			<-m.release
		}
	}
	return m.Snapshot.ReadFile(name)
}

func TestAHungSensorCostsOnlyItsCard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hung := specimen.Address(1)
		machine := &watchedMachine{
			Snapshot: specimen.Machine(specimen.MI210.Times(3)...),
			file:     hung + "/gpu_busy_percent",
			release:  make(chan struct{}),
		}
		sampler := samplerOf(machine)
		start := time.Now()
		goroutines := runtime.NumGoroutine()
		for range 50 {
			testenv.Equal(t, "cards that answer", len(sampler.Sample()), 2)
		}
		synctest.Wait()
		testenv.Equal(t, "time waited in all", time.Since(start), Deadline)
		testenv.Equal(t, "reads of the hung file", machine.reads.Load(), 1)
		testenv.Equal(t, "response", sampler.Check([]string{hung})[0].Response, health.Slow)
		if extra := runtime.NumGoroutine() - goroutines; extra > 1 {
			t.Errorf("%d goroutines are left", extra)
		}

		close(machine.release)
		synctest.Wait()
		testenv.Equal(t, "cards that answer during the pause", len(sampler.Sample()), 2)
		time.Sleep(FirstPause)
		testenv.Equal(t, "cards that answer afterwards", len(sampler.Sample()), 3)
		testenv.Equal(t, "response afterwards", sampler.Check([]string{hung})[0].Response, health.Answered)
	})
}

func TestUncorrectedErrorsStayInTheSamplesDuringAReset(t *testing.T) {
	machine := specimen.Machine(specimen.MI300X)
	changeFile(t, machine, "ras/umc_err_count", "ue: 1\nce: 2\nde: 130\n", 0)
	sampler := samplerOf(machine)
	sampler.Check([]string{specimen.Address(0)})
	changeFile(t, machine, "ras/umc_err_count", "Query currently inaccessible\n", 0)
	sampler.Check([]string{specimen.Address(0)})

	series := bySeries(sampler.Sample()[0].Readings)
	testenv.Equal(t, "uncorrectable", series["ecc_errors_total umc uncorrectable"], 1)
	testenv.Equal(t, "deferred", series["ecc_errors_total umc deferred"], 130)
}

func TestHowOftenHardwareIsRead(t *testing.T) {
	const (
		temperature = "temp2_input"
		errorCounts = "umc_err_count"
		control     = "power/control"
		status      = "power/runtime_status"
		load        = "gpu_busy_percent"
	)
	for name, c := range map[string]struct {
		watched string
		files   map[string]string
		reads   int32 // in 120 samples a second apart
	}{
		"never sleeps": {watched: temperature, reads: 120},
		"busy":         {watched: temperature, files: map[string]string{control: "auto"}, reads: 120},
		"idle":         {watched: temperature, files: map[string]string{control: "auto", load: "0"}, reads: 12},
		"slow to sleep": {
			watched: temperature,
			files:   map[string]string{control: "auto", load: "0", "power/autosuspend_delay_ms": "30000"},
			reads:   2,
		},
		"asleep":          {watched: temperature, files: map[string]string{status: "suspended"}, reads: 0},
		"error counters":  {watched: errorCounts, reads: 1},
		"counters asleep": {watched: errorCounts, files: map[string]string{status: "suspending"}, reads: 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			machine := &watchedMachine{Snapshot: specimen.Machine(specimen.MI210), file: c.watched}
			for file, content := range c.files {
				changeFile(t, machine.Snapshot, file, content, 0)
			}
			sampler := samplerOf(machine)
			for range 120 {
				if _, ok := bySeries(sampler.Sample()[0].Readings)["memory_used_bytes vram"]; !ok {
					t.Fatal("memory is missing")
				}
				time.Sleep(time.Second)
			}
			testenv.Equal(t, name, machine.reads.Load(), c.reads)
		})
	}
}

func TestANewHostIsSurveyedAtOnce(t *testing.T) {
	machine := specimen.Machine(specimen.MI210)
	sampler := samplerOf(machine)
	sampler.Sample()
	changeFile(t, machine, "hwmon/hwmon2/fan1_input", "700\n", 0)

	sampler.SetHost(machine, testenv.Must(topology.Discover(machine)))
	testenv.Equal(t, "the new fan", bySeries(sampler.Sample()[0].Readings)["fan_rpm"], 700)
}
