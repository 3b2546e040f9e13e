package telemetry

import (
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/topology"
)

// Deadline is how long a card may take before it counts as slow.
const Deadline = 1500 * time.Millisecond

// A slow card is left alone for a while, and twice as long each time that it is slow again. A
// firmware timeout busy-waits for seconds under the driver's pm.mutex, and is logged (smu_cmn.c).
const (
	FirstPause   = 10 * time.Second
	LongestPause = 5 * time.Minute
)

// Sample is the readings of one card.
type Sample struct {
	PCI      string
	Readings []Reading
	Errors   []error
}

// Sampler reads the cards of a host side by side. A read that hangs in the driver cannot be
// cancelled, so each card has at most one under way, and nobody waits for it past the Deadline.
// The zero value has no cards, and any goroutine may use it.
type Sampler struct {
	mu      sync.Mutex
	root    fs.FS
	workers []*worker // of the cards that can be read now
	// known keeps the workers of cards that have lost their driver too. One that comes back still has
	// its pause, or its read that hangs.
	known map[string]*worker
}

// worker is the Sampler's record of one card. The card itself belongs to the job under way, if there
// is one; the other fields are under the Sampler's lock.
type worker struct {
	pci     string
	card    *card
	current *job          // under way
	changed *topology.GPU // the card's new description, until it is told
	rebound bool          // the driver has taken the card anew since the last read

	pause       time.Duration // 0 unless the last read was slow
	pausedUntil time.Time
}

// purpose says whom a read is for.
type purpose uint8

const (
	forScrape purpose = iota
	forHealth
)

// job is one read of a card. Its sample and response are there once done is closed.
type job struct {
	started  time.Time
	purpose  purpose
	counted  atomic.Pointer[errorCounts] // only for health
	done     chan struct{}
	sample   Sample
	response health.Response
}

// SetHost makes the Sampler follow a host's cards.
func (s *Sampler) SetHost(root fs.FS, host *topology.Host) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[string]*worker{}
	}
	var workers []*worker
	for _, g := range host.Cards() {
		if !health.HasSensors(g) {
			continue
		}
		w := s.known[g.PCI]
		if w == nil {
			w = &worker{pci: g.PCI, card: newCard(g)}
			s.known[g.PCI] = w
		}
		w.changed = g
		w.rebound = w.rebound || !slices.Contains(s.workers, w)
		workers = append(workers, w)
	}
	s.root = root
	s.workers = workers
}

func (s *Sampler) currentWorkers() []*worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.workers
}

// Sample reads every card that is not being left alone, and returns those that answer in time.
func (s *Sampler) Sample() []Sample {
	workers := s.currentWorkers()
	jobs := s.startAll(workers, forScrape)
	samples := make([]Sample, 0, len(jobs))
	for _, j := range jobs {
		if j != nil && j.wait() {
			samples = append(samples, j.sample)
		}
	}
	return samples
}

// Check looks at the cards with some addresses. It leaves out those that cannot be looked at just
// now, which the caller should ask for again.
func (s *Sampler) Check(addresses []string) []Checkup {
	notAsked := func(w *worker) bool { return !slices.Contains(addresses, w.pci) }
	workers := slices.DeleteFunc(slices.Clone(s.currentWorkers()), notAsked)
	jobs := s.startAll(workers, forHealth)
	for i, j := range jobs {
		// The job that was joined may be a scrape's, which reads too little.
		if j != nil && j.purpose == forScrape && j.wait() {
			jobs[i] = s.startOrJoin(workers[i], forHealth)
		}
	}
	var checkups []Checkup
	for i, j := range jobs {
		if j == nil {
			continue
		}
		if checkup, ok := j.checkup(workers[i].pci); ok {
			checkups = append(checkups, checkup)
		}
	}
	return checkups
}

// checkup waits for a job. It is false for that of a scrape which ends in time.
func (j *job) checkup(pci string) (Checkup, bool) {
	checkup := Checkup{PCI: pci}
	switch {
	case !j.wait():
		checkup.Response = health.Slow
	case j.purpose == forHealth:
		checkup.Response = j.response
	default:
		return Checkup{}, false
	}
	if counted := j.counted.Load(); counted != nil {
		checkup.Counts = counted.counts
		checkup.Err = counted.err
	}
	return checkup, true
}

// wait reports whether the job ended in time. One that has ended already counts even after the
// deadline, which may have passed while the caller waited for another card.
func (j *job) wait() bool {
	select {
	case <-j.done:
		return true
	default:
	}
	select {
	case <-j.done:
		return true
	case <-time.After(time.Until(j.started.Add(Deadline))):
		return false
	}
}

func (s *Sampler) startAll(workers []*worker, purpose purpose) []*job {
	jobs := make([]*job, len(workers))
	for i, w := range workers {
		jobs[i] = s.startOrJoin(w, purpose)
	}
	return jobs
}

// startOrJoin returns the job that a card has under way, and starts one if there is none. It returns
// nil for a card that is being left alone.
func (s *Sampler) startOrJoin(w *worker, purpose purpose) *job {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.current != nil {
		return w.current
	}
	now := time.Now()
	// Once a card was slow twice, only health tries it again. Scrapes could otherwise take every turn.
	leftToHealth := purpose == forScrape && w.pause > FirstPause
	if leftToHealth || now.Before(w.pausedUntil) {
		return nil
	}
	w.updateCard(s.root)
	w.current = &job{started: now, purpose: purpose, done: make(chan struct{})}
	go s.run(w, w.current)
	return w.current
}

// updateCard passes on what has changed. No job may be under way.
func (w *worker) updateCard(root fs.FS) {
	if w.changed == nil {
		return
	}
	if w.rebound {
		before := w.card
		w.card = newCard(w.changed)
		w.card.hadUtilization = before.hadUtilization
	}
	w.card.describe(root, w.changed)
	w.changed = nil
	w.rebound = false
}

func (s *Sampler) run(w *worker, j *job) {
	defer close(j.done)
	j.read(w.card)
	slow := time.Since(j.started) >= Deadline
	if sysfs.HungWhenRecorded(w.card.root, topology.DeviceDir(w.pci)) {
		slow = true
		j.sample = Sample{PCI: w.pci} // Nobody got the readings of that card.
	}
	if slow {
		j.response = health.Slow
		w.card.forgetSample()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	w.current = nil
	if !slow {
		w.pause = 0
		return
	}
	w.pause = min(max(2*w.pause, FirstPause), LongestPause)
	w.pausedUntil = time.Now().Add(w.pause)
}

func (j *job) read(c *card) {
	if j.purpose == forScrape {
		j.sample = c.read(j.started)
		return
	}
	counted := c.countForHealth(j.started)
	j.counted.Store(counted)
	j.sample = c.read(j.started)
	j.response = c.response()
	if j.response == health.Answered && counted.damaged {
		j.response = health.Uncounted
	}
}
