package exporter

import (
	"bytes"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/gpu-agent/gpu-agent/internal/printable"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
)

const metricPrefix = "gpu_agent_"

// families builds metric families. Our series are distinct by construction, so they skip the
// sorting and checking of a registry, which would be most of the cost of a scrape.
type families struct {
	all      []*dto.MetricFamily
	byMetric map[*telemetry.Metric]*dto.MetricFamily
}

// add appends a series. It takes a value for each of the metric's labels, and ignores any more.
func (f *families) add(m *telemetry.Metric, value float64, labelValues ...string) {
	series := &dto.Metric{Label: labelPairs(m.Labels, labelValues)}
	if m.Counter {
		series.Counter = &dto.Counter{Value: &value}
	} else {
		series.Gauge = &dto.Gauge{Value: &value}
	}
	family := f.familyOf(m)
	family.Metric = append(family.Metric, series)
}

// familyOf returns a metric's family, which it starts at the first call.
func (f *families) familyOf(m *telemetry.Metric) *dto.MetricFamily {
	if family := f.byMetric[m]; family != nil {
		return family
	}
	kind := dto.MetricType_GAUGE
	if m.Counter {
		kind = dto.MetricType_COUNTER
	}
	family := &dto.MetricFamily{Name: new(metricPrefix + m.Name), Help: &m.Help, Type: &kind}
	if f.byMetric == nil {
		f.byMetric = map[*telemetry.Metric]*dto.MetricFamily{}
	}
	f.byMetric[m] = family
	f.all = append(f.all, family)
	return family
}

// text returns all the series in Prometheus's text format.
func (f *families) text() []byte {
	var text bytes.Buffer
	for _, family := range f.all {
		// It fails only for a family with no name or no series, which add cannot make.
		_, _ = expfmt.MetricFamilyToText(&text, family)
	}
	return text.Bytes()
}

func labelPairs(names, values []string) []*dto.LabelPair {
	// Each pair needs a pointer to it and one to its value. One allocation holds them all.
	storage := make([]struct {
		pair  dto.LabelPair
		value string
	}, len(names))
	pairs := make([]*dto.LabelPair, len(names))
	for i := range storage {
		stored := &storage[i]
		stored.value = printable.Text(values[i])
		stored.pair.Name = &names[i]
		stored.pair.Value = &stored.value
		pairs[i] = &stored.pair
	}
	return pairs
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
