package agent

import (
	"sync/atomic"
	"time"

	"github.com/gpu-agent/gpu-agent/exporter"
)

// publisherTask is the agent's end of an exporter.Publisher.
type publisherTask struct {
	name    string
	tasks   *exporter.Tasks
	wake    chan<- struct{}
	updates chan exporter.Update

	reporting    *lease // renewed by any report
	succeeding   *lease // renewed by a report of success
	hasSucceeded atomic.Bool
	hasWork      bool // it was sent an update. Only the loop uses this.
}

func newPublisherTask(name string, tasks *exporter.Tasks, wake chan<- struct{}) *publisherTask {
	return &publisherTask{
		name:       name,
		tasks:      tasks,
		wake:       wake,
		updates:    make(chan exporter.Update, 1),
		reporting:  newLease(),
		succeeding: newLease(),
	}
}

func (p *publisherTask) send(update exporter.Update) {
	if !p.hasWork {
		p.hasWork = true
		p.reporting.renew(time.Now())
	}
	sendLatest(p.updates, update)
}

func (p *publisherTask) report(err error) {
	p.tasks.Report(p.name, err)
	p.reporting.renew(time.Now())
	if err != nil {
		return
	}
	p.succeeding.renew(time.Now())
	if !p.hasSucceeded.Swap(true) {
		signal(p.wake)
	}
}

// markIfBlocked makes the task fail while the publisher, which has something to publish, says nothing.
func (p *publisherTask) markIfBlocked() {
	p.tasks.SetStale(p.name, "", errorIf(p.hasWork && p.reporting.expired(), errBlocked))
}

// isCurrent reports whether the publisher's output can be believed.
func (p *publisherTask) isCurrent() bool { return p.hasSucceeded.Load() && !p.succeeding.expired() }
