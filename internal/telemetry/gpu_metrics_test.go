package telemetry

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// collectorOf returns a collector for a card that has only the given files.
func collectorOf(t *testing.T, files map[string]string) *collector {
	root := sysfs.NewSnapshot()
	for name, content := range files {
		testenv.Check(t, root.SetFile("card/"+name, content))
	}
	return &collector{root: root, dir: "card"}
}

// tableValues returns the series of a gpu_metrics table.
func tableValues(t *testing.T, table string, instinct bool) map[string]float64 {
	c := collectorOf(t, map[string]string{"gpu_metrics": table})
	c.readGPUMetrics(instinct)
	return bySeries(c.readings)
}

func TestCapturedTablesAgreeWithTheirNotes(t *testing.T) {
	for file, want := range map[string]map[string]float64{
		"v1_3_dgpu.bin": {
			"utilization_ratio gfx":    0.64,
			"power_watts":              33,
			"clock_hertz sclk":         2165e6,
			"clock_hertz mclk":         1000e6,
			"temperature_celsius edge": 36,
		},
		"v2_2_apu.bin": {
			"power_domain_watts gfx":   6.161,
			"power_domain_watts cpu":   9.235,
			"clock_hertz sclk":         1040e6,
			"clock_hertz mclk":         687e6,
			"temperature_celsius edge": 81,
			"temperature_celsius soc":  71,
		},
	} {
		got := tableValues(t, specimen.Read(t, testenv.CaptureFile(t, "blobs-gpu-metrics", file)), false)
		for series, value := range want {
			if strings.HasPrefix(series, "temperature") { // the notes give whole degrees
				got[series] = math.Trunc(got[series])
			}
			testenv.Equal(t, file+" "+series, got[series], value)
		}
	}
}

// rawValue is what the tests put in a field.
const rawValue = 200

// seriesOfField gives, by the kernel's name of a field, what it should become when it holds rawValue.
var seriesOfField = map[string]map[string]float64{
	"temperature_hotspot":        {"temperature_celsius junction": 200},
	"temperature_gfx":            {"temperature_celsius edge": 2},
	"temperature_hbm":            {"temperature_celsius hbm0": 200},
	"curr_socket_power":          {"power_watts": 200},
	"average_gfx_power":          {"power_domain_watts gfx": 0.2},
	"current_uclk":               {"clock_hertz mclk": 200e6},
	"pcie_link_speed":            {"pcie_link_transfers_per_second": 20e9},
	"pcie_link_width":            {"pcie_link_lanes": 200},
	"pcie_replay_count_acc":      {"pcie_replays_total": 200},
	"pcie_nak_sent_count_acc":    {"pcie_events_total nak_sent": 200},
	"xgmi_write_data_acc":        {"xgmi_bytes_total 0 write": 200 << 10},
	"accumulation_counter":       {"firmware_ticks_total": 200},
	"ppt_residency_acc":          {"throttled_ticks_total power": 200},
	"throttle_residency_prochot": {"throttled_ticks_total prochot": 200},
	"indep_throttle_status": {
		"throttled power": 1, "throttled current": 0, "throttled temperature": 0, "throttled other": 0,
	},
}

func column(row map[string]string, name string) int { return testenv.Must(strconv.Atoi(row[name])) }

func TestEveryLayoutAgreesWithTheKernels(t *testing.T) {
	versions := map[string]bool{}
	for _, row := range testenv.Table(t, "testdata/gpu_metrics_offsets.tsv") {
		want, tested := seriesOfField[row["field"]]
		if !tested {
			continue
		}
		version := row["version"]
		versions[version] = true

		// Make a table in which only this field has a value.
		table := bytes.Repeat([]byte{0xff}, column(row, "table_bytes"))
		binary.LittleEndian.PutUint16(table, uint16(len(table)))
		format, content, _ := strings.Cut(version, ".")
		table[2] = byte(testenv.Must(strconv.Atoi(format)))
		table[3] = byte(testenv.Must(strconv.Atoi(content)))
		value := binary.LittleEndian.AppendUint64(nil, rawValue)[:column(row, "element_bytes")]
		copy(table[column(row, "offset"):], value)

		testenv.Equal(t, version+" "+row["field"], tableValues(t, string(table), true), want)
	}
	testenv.Equal(t, "versions", len(versions), 15)
}

func TestTaggedIDsAgreeWithTheKernels(t *testing.T) {
	for _, row := range testenv.Table(t, "testdata/gpu_metrics_ids.tsv") {
		if want, tested := seriesOfField[row["name"]]; tested {
			testenv.Equal(t, row["name"], tableValues(t, taggedTable(column(row, "id")), true), want)
		}
	}
}

// energyID is that of energy_accumulator in version 1.9.
const energyID = 7

// taggedTable returns a table of version 1.9 with two entries: three bytes under an id that we do
// not use, then rawValue under the given id.
func taggedTable(id int) string {
	const typeU8, typeU32 = 0, 4
	tag := func(valueType, id, count int) uint64 { return uint64(valueType<<20 | id<<10 | count) }
	le := binary.LittleEndian
	table := []byte{0, 0, 1, 9}
	table = le.AppendUint32(table, 2)
	table = le.AppendUint64(table, tag(typeU8, 1000, 3))
	table = append(table, 1, 2, 3)
	table = le.AppendUint64(table, tag(typeU32, id, 1))
	table = le.AppendUint32(table, rawValue)
	return string(table)
}
