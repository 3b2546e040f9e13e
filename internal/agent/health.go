package agent

import (
	"context"
	"time"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/health/monitor"
)

const taskHealth = "health"

// checkup is the health of one machine.
type checkup struct {
	machine *machine
	report  health.Report
}

// healthTask follows the health of the cards, whether or not anyone scrapes.
type healthTask struct {
	*feed[checkup]
	monitor  *monitor.Monitor
	tasks    *exporter.Tasks
	machines chan *machine // from the loop, at each change
}

func newHealthTask(m *monitor.Monitor, tasks *exporter.Tasks, wake chan<- struct{}) *healthTask {
	return &healthTask{feed: newFeed[checkup](wake), monitor: m, tasks: tasks, machines: make(chan *machine, 1)}
}

func (h *healthTask) run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var current *machine
	var last checkup
	for {
		select {
		case <-ctx.Done():
			return
		case current = <-h.machines:
			h.monitor.SetHost(current.root, current.host, current.err)
		case <-ticker.C:
		}
		began := time.Now()
		if current == nil {
			h.confirm(began) // it is the hardware's task that is late
			continue
		}
		next := checkup{machine: current, report: h.pass(began)}
		if next.machine == last.machine && next.report.Equal(last.report) {
			h.confirm(began)
			continue
		}
		last = next
		const failed = false // the monitor has its own patience with a card's errors
		h.put(&next, failed, began)
	}
}

func (h *healthTask) pass(now time.Time) health.Report {
	report := h.monitor.Pass(now)
	h.tasks.Report(taskHealth, nil)
	h.tasks.Report("error-counters", h.monitor.ReadErr())
	h.tasks.Report("health-state", h.monitor.StateErr())
	return report
}
