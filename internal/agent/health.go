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

const (
	taskHealth     = "health"
	taskNodeMemory = "node-annotation"
)

// backupWait is how long a new pod's metrics wait for the memory on its Node.
const backupWait = 5 * time.Second

// checkup is the health of one machine.
type checkup struct {
	machine     *machine
	report      health.Report
	provisional bool // the memory on the Node is still to be read
}

func (c checkup) equal(other checkup) bool {
	return c.machine == other.machine && c.provisional == other.provisional && c.report.Equal(other.report)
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

	memory *exporter.NodeMemory // or nil
	backup *string              // as last sent to the memory
}

func newHealthTask(
	m *monitor.Monitor, memory *exporter.NodeMemory, tasks *exporter.Tasks, wake chan<- struct{},
) *healthTask {
	return &healthTask{
		feed:     newFeed[checkup](wake),
		monitor:  m,
		tasks:    tasks,
		machines: make(chan *machine, 1),
		memory:   memory,
	}
}

func (h *healthTask) run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var found <-chan string
	if h.memory != nil {
		h.monitor.ExpectBackup()
		found = h.memory.Found
	}
	var current *machine
	var last checkup
	var firstPass time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case current = <-h.machines:
			h.monitor.SetHost(current.root, current.host, current.err)
		case text := <-found:
			h.monitor.SetBackup(h.memory.String(), text)
		case <-ticker.C:
		}
		began := time.Now()
		if current == nil {
			h.confirm(began) // it is the hardware's task that is late
			continue
		}
		next := checkup{machine: current, report: h.monitor.Pass(began)}
		next.provisional = h.monitor.AwaitsBackup()
		firstPass = cmp.Or(firstPass, began)
		if next.provisional && began.Sub(firstPass) < backupWait {
			h.confirm(began)
			continue
		}
		h.reportTasks()
		h.backUp()
		// One slow or refused look is no fault, and must not change the labels just because it is the first.
		awaitsSecondLook := last.machine == nil && next.lacksAnAnswer() && began.Sub(firstPass) < grace
		if awaitsSecondLook || next.equal(last) {
			h.confirm(began)
			continue
		}
		last = next
		const failed = false // the monitor has its own patience with a card's errors
		h.put(&next, failed, began)
	}
}

func (h *healthTask) reportTasks() {
	h.tasks.Report(taskHealth, nil)
	h.tasks.Report("error-counters", h.monitor.ReadErr())
	h.tasks.Report("health-state", h.monitor.StateErr())
}

// backUp has the memory written to the Node, if it has changed.
func (h *healthTask) backUp() {
	if h.memory == nil {
		return
	}
	text, ok := h.monitor.Backup()
	if !ok || (h.backup != nil && *h.backup == text) {
		return
	}
	h.backup = new(text)
	sendLatest(h.memory.Wanted, text)
}
