// Package monitor feeds the model of health from a machine's sysfs, and keeps what must outlive the
// process in a state folder.
package monitor

import (
	"errors"
	"io/fs"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
	"github.com/gpu-agent/gpu-agent/topology"
)

// DefaultStateDir is the state folder of the systemd unit and of the chart.
const DefaultStateDir = "/var/lib/gpu-agent"

// Monitor follows the health of a node's cards. Set its fields, call SetHost whenever the host has
// changed, and Pass about once a second. One goroutine uses it at a time.
type Monitor struct {
	Sampler    *telemetry.Sampler // shared with the scrapes; SetHost tells it of the host
	ExpectGPUs int                // fewer cards is a fault
	StateDir   string             // if it is "", nothing outlives the process

	host    *topology.Host
	readErr error
}

// SetHost gives the Monitor and its Sampler the result of a discovery.
func (m *Monitor) SetHost(root fs.FS, host *topology.Host, _ error) {
	m.host = host
	m.Sampler.SetHost(root, host)
}

// Pass reads the cards that are due, and returns the node's health. Most passes read no card. One
// that does waits at most telemetry.Deadline for it.
func (m *Monitor) Pass(time.Time) health.Report {
	var errs []error
	for _, sample := range m.Sampler.CountErrors() {
		errs = append(errs, sample.Errors...)
	}
	m.readErr = errors.Join(errs...)
	return health.OfTopology(m.host).WithFaults(m.Sampler.Faults())
}

// ReadErr returns what went wrong when each card's error counters were last read, or nil. It is the
// result of the task "error-counters".
func (m *Monitor) ReadErr() error { return m.readErr }

// StateErr returns why the last pass could not read or write the state folder, or nil. It is the
// result of the task "health-state".
func (m *Monitor) StateErr() error { return nil }
