package exporter

import (
	"fmt"
	"net/http"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/telemetry"
)

// sampleLife is how long scrapes share a sample.
const sampleLife = time.Second

// textFormat is the one format of metrics that is served. It is not compressed, since a compressor
// for each scrape would take more memory than the rest of the agent.
const textFormat = "text/plain; version=0.0.4; charset=utf-8"

func (s *Server) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	current := s.current.Load()
	sample := s.sample.get(bodySource{state: current}, sampleLife, func() []byte { return s.takeSample(current) })
	// The sample may have taken a while, and the state have changed meanwhile.
	respond(w, textFormat, s.current.Load().series, sample)
}

// takeSample reads the series that can change at any moment. It waits for no read past telemetry.Deadline.
func (s *Server) takeSample(current *published) []byte {
	s.processes.start(current)

	var f families
	var errs []error
	for _, sample := range s.Sampler.Sample() {
		errs = append(errs, sample.Errors...)
		for _, reading := range sample.Readings {
			f.add(reading.Metric, reading.Value, sample.PCI, reading.Labels[0], reading.Labels[1])
		}
	}
	s.Tasks.Report("telemetry", errs...)

	processes := s.processes.await()
	s.Tasks.Report("processes", processes.err)
	f.addUsage(processes.users)

	f.addAllocations(s.allocations())
	f.addTasks(s.Tasks)
	f.addProcess()
	if s.DroppedLogLines != nil {
		f.add(droppedLogLines, float64(s.DroppedLogLines()))
	}
	return f.text()
}

var errProcessesBlocked = fmt.Errorf("reading who holds GPU memory has taken over %s", telemetry.Deadline)

// processReader finds who holds GPU memory. That reads KFD and /proc, either of which can block on a
// process that is stuck in the driver, so at most one read is under way. One goroutine uses it at a time.
type processReader struct {
	read *processRead // the latest
}

// processRead is one read. Its list is there once done is closed.
type processRead struct {
	started time.Time
	done    chan struct{}
	list    processList
}

func (r *processRead) hasEnded() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

type processList struct {
	users []telemetry.Usage
	err   error
}

// start begins a read, unless an earlier one is still blocked.
func (r *processReader) start(current *published) {
	if r.read != nil && !r.read.hasEnded() {
		return
	}
	read := &processRead{started: time.Now(), done: make(chan struct{})}
	r.read = read
	go func() {
		defer close(read.done)
		read.list.users, read.list.err = telemetry.Users(current.root, current.Host)
	}()
}

// await returns the result of the read, if that is there by its deadline.
func (r *processReader) await() processList {
	select {
	case <-r.read.done:
	case <-time.After(time.Until(r.read.started.Add(telemetry.Deadline))):
	}
	// A read that has ended counts even after its deadline, which may have passed during another wait.
	if !r.read.hasEnded() {
		return processList{err: errProcessesBlocked}
	}
	return r.read.list
}
