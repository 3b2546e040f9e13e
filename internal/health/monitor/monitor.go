// Package monitor reads a machine's sysfs for package health, which judges the readings. It keeps what
// must outlive the process, such as the list of cards, in a state folder.
package monitor

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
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
	ReadOnly   bool               // the state folder is read, and never written

	root     fs.FS
	facts    health.Facts
	owed     map[string]bool  // the cards that were not looked at since the host changed
	readErrs map[string]error // of the last look at each card
	store    store
	report   health.Report

	expectsBackup bool
	backup        backup
	hasPassed     bool
}

// SetHost gives the Monitor and its Sampler the result of a discovery.
func (m *Monitor) SetHost(root fs.FS, host *topology.Host, err error) {
	m.Sampler.SetHost(root, host)
	m.root = root
	m.store.dir = m.StateDir
	m.store.readOnly = m.ReadOnly
	m.facts.Host = host
	m.facts.HostErr = err
	m.facts.Expect = m.ExpectGPUs
	m.facts.Machine = identify(root, host)
	m.facts.Incidental = incidentalCards(root, host)
	m.readErrs = map[string]error{}
	m.owed = map[string]bool{}
	for _, card := range host.Cards() {
		m.owed[card.PCI] = true
	}
}

// Pass reads the cards that are due, and returns the node's health. Most passes read no card. One
// that does waits for at most telemetry.Deadline, after as long for a scrape under way.
func (m *Monitor) Pass(now time.Time) health.Report {
	m.look(m.dueCards(now), now)
	m.restore(now)
	report := m.judge(now)
	// The report's cards are its own, so they may be stamped.
	for i, card := range report.Cards {
		report.Cards[i].Since = now
		if before := m.report.Card(card.PCI); before.Reason == card.Reason && !before.Since.IsZero() {
			report.Cards[i].Since = before.Since
		}
	}
	m.report = report
	return report
}

// Once is Pass for a process that looks a single time.
func (m *Monitor) Once(now time.Time) health.Report {
	m.lookUnlessHung(now)
	report := m.judge(now)
	// A user who may only read the folder loses nothing while the daemon keeps the file current.
	mayOnlyRead := errors.Is(m.store.saveErr, fs.ErrPermission) || errors.Is(m.store.saveErr, syscall.EROFS)
	if mayOnlyRead && m.store.isCurrent() {
		m.store.saveErr = nil
	}
	// If the cards cannot be written down, no run can tell that one has gone since the last.
	known := max(m.store.cardsOnDisk, m.ExpectGPUs)
	if m.store.saveErr != nil && known < len(m.store.memory.Cards) {
		return m.facts.Judge(m.store.memory, m.store.saveErr)
	}
	return report
}

// Acknowledge is Once, but first accepts today's error counts and cards. It replaces a damaged
// state file.
func (m *Monitor) Acknowledge(now time.Time) (health.Report, error) {
	if m.facts.HostErr != nil {
		return health.Report{}, fmt.Errorf("the GPUs could not all be read: %w", m.facts.HostErr)
	}
	m.lookUnlessHung(now)
	err := m.store.replace(func(memory health.Memory) health.Memory { return m.facts.Acknowledge(memory, now) })
	if err != nil {
		return health.Report{}, err
	}
	return m.facts.Judge(m.store.memory, nil), nil
}

// ReadErr returns what went wrong when each card's error counters were last read, or nil. It is the
// result of the task "error-counters".
func (m *Monitor) ReadErr() error {
	var errs []error
	for _, card := range m.facts.Host.Cards() {
		errs = append(errs, m.readErrs[card.PCI])
	}
	return errors.Join(errs...)
}

// StateErr returns why the last pass could not read or write the state folder, or nil. It is the
// result of the task "health-state".
func (m *Monitor) StateErr() error { return errors.Join(m.memoryErr(), m.store.saveErr) }

func (m *Monitor) judge(now time.Time) health.Report {
	m.store.update(func(memory health.Memory) health.Memory { return m.facts.Update(memory, now) })
	return m.facts.Judge(m.store.memory, m.memoryErr())
}

func (m *Monitor) dueCards(now time.Time) []string {
	var due []string
	for _, card := range m.facts.Host.Cards() {
		if m.owed[card.PCI] || m.facts.IsDue(card.PCI, m.store.memory, now) {
			due = append(due, card.PCI)
		}
	}
	return due
}

// lookUnlessHung leaves alone the cards that another process has just found hung. A read that hangs
// in the kernel cannot be cancelled, and can even keep a process from ending.
func (m *Monitor) lookUnlessHung(now time.Time) {
	m.store.load()
	memory := m.facts.Update(m.store.memory, now)
	justFoundHung := func(pci string) bool {
		record := memory.Records[pci]
		hung := record.Trouble.Confirmed && record.Trouble.Response == health.Slow && record.Trouble.GoodSince.IsZero()
		return hung && now.Sub(record.At).Abs() < telemetry.LongestPause
	}
	m.look(slices.DeleteFunc(m.dueCards(now), justFoundHung), now)
}

func (m *Monitor) look(cards []string, now time.Time) {
	for _, checkup := range m.Sampler.Check(cards) {
		// Other processes read this time from the state file, so it must be the wall clock's.
		checkup.At = now.Round(0)
		checkup.DriverLoad = driverLoad(m.root, checkup.PCI)
		m.facts.Observe(checkup.PCI, checkup.Observation)
		m.readErrs[checkup.PCI] = checkup.Err
		delete(m.owed, checkup.PCI)
	}
}
