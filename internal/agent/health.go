package agent

import (
	"cmp"
	"context"
	"slices"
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

// lacksAnAnswer reports whether the health is unknown for want of a good look at a card, which the next
// may be. A snapshot would only answer the same again.
func (c checkup) lacksAnAnswer() bool {
	if c.machine.err != nil || c.machine.isRecorded() {
		return false
	}
	isUnknown := func(card health.Card) bool { return card.Status == health.Unknown }
	return c.report.Status == health.Unknown && slices.ContainsFunc(c.report.Cards, isUnknown)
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
	var firstPass time.Time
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
		firstPass = cmp.Or(firstPass, began)
		// One slow or refused look is no fault, and must not change the labels just because it is the first.
		awaitsSecondLook := last.machine == nil && next.lacksAnAnswer() && began.Sub(firstPass) < grace
		unchanged := next.machine == last.machine && next.report.Equal(last.report)
		if awaitsSecondLook || unchanged {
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
