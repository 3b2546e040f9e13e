package telemetry

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// sensorFiles says which series some files of a card should give. A # in the series stands for the
// label of the file's channel.
type sensorFiles struct {
	pattern, series string
	perUnit         float64
}

// valuesOfFiles reads a real card's files without the code under test.
func valuesOfFiles(t *testing.T, device string, apu bool) map[string]float64 {
	powerFile := "hwmon/*/power1_average"
	if apu {
		powerFile = "hwmon/*/power1_input"
	}
	values := map[string]float64{}
	for _, files := range []sensorFiles{
		{pattern: "hwmon/*/temp?_input", series: "temperature_celsius #", perUnit: 1000},
		{pattern: "hwmon/*/temp?_crit", series: "temperature_limit_celsius # critical", perUnit: 1000},
		{pattern: "hwmon/*/freq?_input", series: "clock_hertz #", perUnit: 1},
		{pattern: "hwmon/*/in?_input", series: "voltage_volts #", perUnit: 1000},
		{pattern: "hwmon/*/power1_cap", series: "power_cap_watts current", perUnit: 1e6},
		{pattern: powerFile, series: "power_watts", perUnit: 1e6},
		{pattern: "hwmon/*/fan1_input", series: "fan_rpm", perUnit: 1},
		{pattern: "hwmon/*/pwm1", series: "fan_duty_ratio", perUnit: 255},
		{pattern: "gpu_busy_percent", series: "utilization_ratio gfx", perUnit: 100},
		{pattern: "mem_info_vram_used", series: "memory_used_bytes vram", perUnit: 1},
		{pattern: "mem_info_gtt_total", series: "memory_size_bytes gtt", perUnit: 1},
	} {
		for _, file := range testenv.Must(filepath.Glob(device + "/" + files.pattern)) {
			series, named := seriesOfFile(file, files.series)
			raw, err := strconv.ParseFloat(strings.TrimSpace(specimen.Read(t, file)), 64)
			if named && err == nil {
				values[series] = raw / files.perUnit
			}
		}
	}
	return values
}

// seriesOfFile puts the label of a file's channel in a series. It returns false if there is none.
func seriesOfFile(file, series string) (string, bool) {
	if !strings.Contains(series, "#") {
		return series, true
	}
	channel := file[:strings.LastIndex(file, "_")]
	label, err := os.ReadFile(channel + "_label")
	return strings.Replace(series, "#", strings.TrimSpace(string(label)), 1), err == nil
}

func TestCapturedCardsAgreeWithTheirFiles(t *testing.T) {
	compared := 0
	for _, name := range testenv.Captures(t) {
		root := testenv.Capture(t, name)
		for _, device := range testenv.Must(filepath.Glob(root + "/sys/bus/pci/devices/*")) {
			sample := samplerOf(sysfs.Dir(root)).Sample()[0]
			testenv.Check(t, errors.Join(sample.Errors...))
			got := bySeries(sample.Readings)
			testenv.Equal(t, name+" distinct series", len(got), len(sample.Readings))
			for series, want := range valuesOfFiles(t, device, strings.HasPrefix(name, "apu")) {
				compared++
				if value, ok := got[series]; !ok || value != want {
					t.Errorf("%s %s: got %v (present: %t), want %v", name, series, value, ok, want)
				}
			}

			// The binary table was captured at another moment, so it agrees only roughly.
			if table, err := os.ReadFile(device + "/gpu_metrics"); err == nil {
				const edge = "temperature_celsius edge"
				if inTable := tableValues(t, string(table), false)[edge]; math.Abs(inTable-got[edge]) > 3 {
					t.Errorf("%s: the table says %v degrees and hwmon %v", name, inTable, got[edge])
				}
			}
		}
	}
	if compared < 150 {
		t.Errorf("only %d values were compared", compared)
	}
}

func TestSoundFilesGiveTheirSeries(t *testing.T) {
	got := bySeries(samplerOf(specimen.Machine(specimen.MI300X)).Sample()[0].Readings)
	for series, want := range map[string]float64{
		"energy_joules_total":              5000,
		"ecc_errors_total umc correctable": 2,
		"retired_pages retired":            1,
		"xgmi_bytes_total 1 read":          1024000,
	} {
		testenv.Equal(t, series, got[series], want)
	}
}

func TestBadFilesGiveAbsentSeries(t *testing.T) {
	const (
		load      = "utilization_ratio gfx"
		joules    = "energy_joules_total"
		corrected = "ecc_errors_total umc correctable"
	)
	for _, c := range []struct {
		file, content string
		errno         syscall.Errno
		absent        string
		errors        int
	}{
		{file: "gpu_busy_percent", content: "", absent: load},
		{file: "gpu_busy_percent", content: "busy\n", absent: load, errors: 1},
		{file: "gpu_busy_percent", errno: 524, absent: load}, // ENOTSUPP
		{file: "hwmon/hwmon2/power1_cap", content: "\n", absent: "power_cap_watts current"},
		{file: "hwmon/hwmon2/power1_cap_max", content: "\n", absent: "power_cap_watts max"},
		{file: "ras/umc_err_count", content: "", absent: corrected},
		{file: "gpu_busy_percent", errno: syscall.EBUSY, absent: load},
		{file: "hwmon/hwmon2/power1_input", content: "NaN\n", absent: "power_watts", errors: 1},
		{file: "hwmon/hwmon2/temp2_crit", content: "0\n", absent: "temperature_limit_celsius junction critical"},
		{file: "gpu_metrics", content: "", absent: joules},
		{file: "gpu_metrics", content: "\x04\x00\x01\x63", absent: joules, errors: 1}, // version 1.99
		{file: "gpu_metrics", content: "\xa0\x08\x01\x07short", absent: joules, errors: 1},
		{file: "gpu_metrics", content: taggedTable(energyID)[:25], absent: joules, errors: 1},
		{file: "ras/umc_err_count", content: "junk", absent: corrected, errors: 1},
		{file: "ras/umc_err_count", content: "Query currently inaccessible\n", absent: corrected},
	} {
		machine := specimen.Machine(specimen.MI300X)
		changeFile(t, machine, c.file, c.content, c.errno)
		sample := samplerOf(machine).Sample()[0]
		got := bySeries(sample.Readings)

		what := fmt.Sprintf("%s with %q: ", c.file, c.content)
		_, present := got[c.absent]
		testenv.Equal(t, what+c.absent, present, false)
		testenv.Equal(t, what+"errors", len(sample.Errors), c.errors)
		testenv.Equal(t, what+"another sensor", got["temperature_celsius junction"], 47)
	}
}

func TestReplaysComeFromTheFileOnlyWhereItCounts(t *testing.T) {
	const replaysID = 25 // pcie_replay_count_acc, in version 1.9
	for name, c := range map[string]struct {
		card        specimen.Card
		file, table string
		want        []float64
	}{
		"MI210": {card: specimen.MI210, file: "3\n", want: []float64{3}},
		"MI300X": {
			card:  specimen.MI300X,
			file:  "0\n",
			table: taggedTable(replaysID),
			want:  []float64{rawValue},
		},
		"MI300X with no table": {card: specimen.MI300X, file: "0\n"},
		"RDNA":                 {card: specimen.RX7900XTX, file: "0\n"},
	} {
		machine := specimen.Machine(c.card)
		changeFile(t, machine, "pcie_replay_count", c.file, 0)
		changeFile(t, machine, "gpu_metrics", c.table, 0)
		var got []float64
		for _, reading := range samplerOf(machine).Sample()[0].Readings {
			if reading.Metric == pcieReplays {
				got = append(got, reading.Value)
			}
		}
		testenv.Equal(t, name, got, c.want)
	}
}

func FuzzCard(f *testing.F) {
	fixedTable := testenv.Must(specimen.Machine(specimen.MI300X).ReadFile(specimen.DeviceDir(0) + "/gpu_metrics"))
	f.Add(taggedTable(energyID), "ue: 1\nce: 2\n", "0::/slurm/job_1")
	f.Add(string(fixedTable), "16.0 GT/s", "pod")
	f.Fuzz(func(t *testing.T, table, text, cgroup string) {
		c := collectorOf(t, map[string]string{
			"gpu_metrics":        table,
			"ras/umc_err_count":  text,
			"current_link_speed": text,
		})
		c.readGPUMetrics(true)
		c.readErrorCounters()
		c.readSensors(linkSensors)
		testenv.Equal(t, "distinct series", len(bySeries(c.readings)), len(c.readings))

		owner := ownerOf([]procfs.Cgroup{{Path: cgroup}})
		if owner.Kind == "" || (owner.Kind == "unknown" && owner.ID != "") {
			t.Errorf("owner %v", owner)
		}
	})
}
