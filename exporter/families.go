package exporter

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/printable"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
)

const metricPrefix = "gpu_agent_"

// families writes series in Prometheus's text format. Ours are distinct by construction, so they
// need none of the sorting, checking and protobuf messages of client_golang, which would be most of
// the cost of a scrape. The tests read the result with Prometheus's own parser.
type families struct {
	all      []*family
	byMetric map[*telemetry.Metric]*family
}

// family is the lines of one metric, which the format wants side by side.
type family struct{ lines []byte }

// add appends a series. It takes a value for each of the metric's labels, and ignores any more.
func (f *families) add(m *telemetry.Metric, value float64, labelValues ...string) {
	family := f.familyOf(m)
	family.lines = appendSeries(family.lines, m, value, labelValues)
}

func appendSeries(line []byte, m *telemetry.Metric, value float64, labelValues []string) []byte {
	line = append(line, metricPrefix...)
	line = append(line, m.Name...)
	line = appendLabels(line, m.Labels, labelValues)
	line = append(line, ' ')
	line = strconv.AppendFloat(line, value, 'g', -1, 64)
	return append(line, '\n')
}

// familyOf returns a metric's family, which it starts at the first call.
func (f *families) familyOf(m *telemetry.Metric) *family {
	if known := f.byMetric[m]; known != nil {
		return known
	}
	kind := "gauge"
	if m.Counter {
		kind = "counter"
	}
	name := metricPrefix + m.Name
	header := "# HELP " + name + " " + m.Help + "\n# TYPE " + name + " " + kind + "\n"
	const usualSize = 1024 // for a series of each of eight cards
	started := &family{lines: append(make([]byte, 0, usualSize), header...)}
	if f.byMetric == nil {
		f.byMetric = map[*telemetry.Metric]*family{}
	}
	f.byMetric[m] = started
	f.all = append(f.all, started)
	return started
}

// text returns all the series.
func (f *families) text() []byte {
	var parts [][]byte
	for _, family := range f.all {
		parts = append(parts, family.lines)
	}
	return bytes.Join(parts, nil)
}

func appendLabels(line []byte, names, values []string) []byte {
	if len(names) == 0 {
		return line
	}
	line = append(line, '{')
	for i, name := range names {
		if i > 0 {
			line = append(line, ',')
		}
		line = append(line, name...)
		line = append(line, `="`...)
		line = append(line, escapeLabelValue(values[i])...)
		line = append(line, '"')
	}
	return append(line, '}')
}

// escapeLabelValue makes any name fit for a label. Prometheus refuses a scrape that is not UTF-8.
func escapeLabelValue(value string) string {
	value = printable.Text(value)
	value = strings.ReplaceAll(value, `\`, `\\`)
	return strings.ReplaceAll(value, `"`, `\"`)
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
