package monitor

import (
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/topology"
)

func hang(m *machine)     { m.fail(forever, 0) }
func slowDown(m *machine) { m.fail(3*time.Second, 0) }
func refuse(m *machine)   { m.fail(0, syscall.EOPNOTSUPP) }

func setting(file, content string) func(*machine) {
	return func(m *machine) { m.set(file, content) }
}

func TestLastingFaults(t *testing.T) {
	virtualFunction := specimen.MI300X.With(func(c *specimen.Card) { c.DeviceID = 0x74b5 })
	for name, c := range map[string]struct {
		card      specimen.Card
		fault     func(*machine)
		fromStart bool
		want      []string      // each reason that the node has, in order
		within    time.Duration // as docs/health.md promises
	}{
		"every sensor fails from the start": {
			card: specimen.MI300X, fault: refuse, fromStart: true,
			want: []string{"unknown", "unresponsive"}, within: 4 * time.Minute,
		},
		"link width 63 from the start": {
			card: specimen.MI300X, fault: setting(linkWidth, "63"), fromStart: true,
			want: []string{"unknown", "unresponsive"}, within: 4 * time.Minute,
		},
		"an APU that never had sensors": {
			card: specimen.Renoir, fault: refuse, fromStart: true, want: []string{"ok"},
		},
		"an APU that loses its sensors": {
			card: specimen.Renoir, fault: refuse, want: []string{"ok", "unresponsive"}, within: 4 * time.Minute,
		},
		"a virtual function that never had sensors": {
			card: virtualFunction, fault: refuse, fromStart: true, want: []string{"ok"},
		},
		"a virtual function with link width 63": {
			card: virtualFunction, fault: setting(linkWidth, "63"), fromStart: true, want: []string{"ok"},
		},
		"a virtual function of an MI308X with link width 63": {
			card:  specimen.MI300X.With(func(c *specimen.Card) { c.DeviceID = 0x74bc }),
			fault: setting(linkWidth, "63"), fromStart: true, want: []string{"ok"},
		},
		"a reset that does not end": {
			card: specimen.MI210, fault: func(m *machine) { m.fail(0, syscall.EPERM) },
			want: []string{"ok", "unresponsive"}, within: 4 * time.Minute,
		},
		"a sensor hangs": {
			card: specimen.MI210, fault: hang, want: []string{"ok", "sensor-hang"}, within: 3 * time.Minute,
		},
		"a sensor answers in 3 s": {
			card: specimen.MI210, fault: slowDown, want: []string{"ok", "sensor-hang"}, within: 4 * time.Minute,
		},
		"errors on a card that hangs": {
			card: specimen.MI210, fault: func(m *machine) { hang(m); m.set(errorCounts, "ue: 1") }, fromStart: true,
			want: []string{"uncorrectable-errors"}, within: 2 * time.Second,
		},
		"errors counted by ACA": {
			card: specimen.MI300X, fault: setting("ras/aca_mmhub", "ue: 5\nce: 0\nde: 0"),
			want: []string{"ok", "uncorrectable-errors"}, within: time.Minute,
		},
		"deferred errors": {
			card: specimen.MI300X, fault: setting(errorCounts, "ue: 0\nce: 0\nde: 130"),
			want: []string{"ok", "deferred-errors"}, within: time.Minute,
		},
		"corrected errors": {
			card: specimen.MI300X, fault: setting(errorCounts, "ue: 0\nce: 900"), want: []string{"ok"},
		},
		"a page that could not be retired": {
			card: specimen.MI300X, fault: setting(badPages, "0x000003f1 : 0x00001000 : F"),
			want: []string{"ok", "unretired-pages"}, within: time.Minute,
		},
		"a page that waits to be retired": {
			card: specimen.MI300X, fault: setting(badPages, "0x000003f1 : 0x00001000 : P"), want: []string{"ok"},
		},
		"garbled counters": {
			card: specimen.MI300X, fault: setting(errorCounts, "?"),
			want: []string{"ok", "unknown"}, within: 4 * time.Minute,
		},
		"a failed resume": {
			card: specimen.MI210, fault: setting(powerStatus, "error"),
			want: []string{"ok", "unresponsive"}, within: time.Minute,
		},
		"a resume that does not end": {
			card: specimen.MI210, fault: setting(powerStatus, "resuming"),
			want: []string{"ok", "unresponsive"}, within: 4 * time.Minute,
		},
		"a suspend that does not end": {
			card: specimen.MI210, fault: setting(powerStatus, "suspending"), fromStart: true,
			want: []string{"ok", "unresponsive"}, within: 4 * time.Minute,
		},
		"sleep": {card: specimen.MI210, fault: setting(powerStatus, "suspended"), want: []string{"ok"}},
	} {
		t.Run(name, func(t *testing.T) {
			delay := func(scraped bool) (took time.Duration) {
				synctest.Test(t, func(t *testing.T) {
					machine := newMachine(t, c.card)
					d := daemon{Monitor: newMonitor(machine, ""), scraped: scraped}
					if !c.fromStart {
						d.run(5 * time.Second)
					}
					began := time.Now()
					c.fault(machine)
					d.run(12 * time.Minute)
					testenv.Equal(t, "reasons", d.reasons(), c.want)
					took = max(d.verdicts[len(d.verdicts)-1].at.Sub(began), 0)
				})
				return took
			}
			alone := delay(false)
			scraped := delay(true)
			// A pass that waits for a slow card is late by up to the deadline.
			if scraped < alone-2*telemetry.Deadline || max(alone, scraped) > c.within {
				t.Errorf("it took %v, and %v with scrapes; the bound is %v", alone, scraped, c.within)
			}
		})
	}
}

func TestPassingTroubleIsNoFault(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(*machine)
		lasts time.Duration
	}{
		"one slow read":  {fault: slowDown, lasts: 8 * time.Second},
		"a short hang":   {fault: hang, lasts: 25 * time.Second},
		"a reset of 90s": {fault: refuse, lasts: 90 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			machine := newMachine(t, specimen.MI300X)
			d := daemon{Monitor: newMonitor(machine, "")}
			d.run(58 * time.Second)
			c.fault(machine)
			d.run(c.lasts)
			machine.fail(0, 0)
			d.run(5 * time.Minute)
			testenv.Equal(t, name, d.reasons(), []string{"ok"})
		})
	}
}

func TestASlowCardIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := newMachine(t, specimen.MI210)
		slowDown(machine)
		d := daemon{Monitor: newMonitor(machine, ""), scraped: true}
		d.run(30 * time.Minute)
		// The pauses are 10, 20, 40, 80 and 160 s, and then 300 s four times.
		testenv.Equal(t, "reads in 1,800 scrapes", len(machine.loadReads()), 10)
	})
}

func TestThePassIsPassive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asleep := newMachine(t, specimen.RX7900XTX.With(func(c *specimen.Card) { c.Asleep = true }))
		(&daemon{Monitor: newMonitor(asleep, "")}).run(10 * time.Minute)
		testenv.Equal(t, "reads of a card that sleeps", len(asleep.loadReads()), 0)

		idle := newMachine(t, specimen.RX7900XTX)
		idle.set(load, "0")
		idle.set("power/control", "auto")
		idle.set("power/autosuspend_delay_ms", "120000")
		(&daemon{Monitor: newMonitor(idle, "")}).run(10 * time.Minute)
		testenv.Equal(t, "reads of a card that sleeps after two idle minutes", len(idle.loadReads()), 3)
	})
}

func TestACardThatChangesItsPowerIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := newMachine(t, specimen.RX7900XTX.With(func(c *specimen.Card) { c.Asleep = true }))
		d := daemon{Monitor: newMonitor(machine, ""), scraped: true}
		for range 5 {
			for _, status := range []string{"suspending", "suspended", "resuming", "suspended"} {
				machine.set(powerStatus, status)
				d.run(70 * time.Second)
			}
		}
		testenv.Equal(t, "while it passes through", d.reasons(), []string{"ok"})

		machine.set(powerStatus, "resuming")
		d.run(10 * time.Minute)
		machine.set(powerStatus, "suspended")
		d.run(3 * time.Minute)
		testenv.Equal(t, "once it was stuck", d.reasons(), []string{"ok", "unresponsive", "ok"})
		testenv.Equal(t, "reads that would wake it", len(machine.loadReads()), 0)
	})
}

func TestAFaultOutlivesARebindAndARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		machine := newMachine(t, specimen.MI210)
		d := daemon{Monitor: newMonitor(machine, dir)}
		refuse(machine)
		d.run(3 * time.Minute)

		rediscover(d.Monitor, specimen.Machine(specimen.MI210.With(func(c *specimen.Card) { c.Driver = "none" })))
		d.run(5 * time.Second)
		machine.fail(0, 0)
		rediscover(d.Monitor, machine)
		d.run(20 * time.Second)

		d.Monitor = newMonitor(machine, dir)
		d.run(20 * time.Second)
		testenv.Equal(t, "after 40 good seconds", d.reason(), "unresponsive")
		d.run(30 * time.Second)
		testenv.Equal(t, "reasons", d.reasons(), []string{"unknown", "unresponsive", "no-driver", "unresponsive", "ok"})
	})
}

func TestErrorsOutliveAReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := newMachine(t, specimen.MI300X)
		machine.set(errorCounts, "ue: 0\nde: 2")
		m := newMonitor(machine, "")
		first := m.Pass(time.Now())
		machine.set(errorCounts, "Query currently inaccessible")
		time.Sleep(time.Minute)
		testenv.Equal(t, "the report, with its time", m.Pass(time.Now()), first)
	})
}

func TestSingleRunsAddUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		machine := newMachine(t, specimen.MI210)
		var reasons []string
		run := func(times int, pause time.Duration) {
			for range times {
				reasons = append(reasons, newMonitor(machine, dir).Once(time.Now()).Reason)
				time.Sleep(pause)
			}
		}
		hang(machine)
		run(5, time.Minute)
		testenv.Equal(t, "reads, since a hung card is left alone", len(machine.loadReads()), 3)
		machine.fail(0, 0)
		time.Sleep(5 * time.Minute)
		run(2, time.Minute)
		const hung = "sensor-hang"
		testenv.Equal(t, "reasons", reasons, []string{"unknown", "unknown", hung, hung, hung, hung, "ok"})
	})
}

// Whatever a card does, a verdict lasts a while, and one that is earned comes within its bound.
func TestDrawnFaults(t *testing.T) {
	const (
		// The longest pause, and then the longest wait for a verdict.
		bound = 8 * time.Minute
		// A fault needs 30 s of bad looks, of which the first and last can each be 1.5 s late.
		shortestHealthy = 27 * time.Second
		shortestFault   = 57 * time.Second
	)
	heal := func(m *machine) { m.fail(0, 0) }
	timeOut := func(m *machine) { m.fail(2*time.Second, syscall.EOPNOTSUPP) }
	faults := []func(*machine){hang, slowDown, refuse, timeOut}
	durations := []time.Duration{time.Second, 5 * time.Second, 20 * time.Second, 70 * time.Second, bound}
	for seed := range uint64(25) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			machine := newMachine(t, specimen.MI210)
			d := daemon{Monitor: newMonitor(machine, "")}
			d.run(time.Second)
			for range 20 {
				faulty := random.IntN(2) == 0
				if faulty {
					faults[random.IntN(len(faults))](machine)
				} else {
					heal(machine)
				}
				d.scraped = random.IntN(4) == 0
				duration := durations[random.IntN(len(durations))]
				d.run(duration)
				if duration == bound && faulty == (d.reason() == "ok") {
					t.Errorf("seed %d: %s after %v with faulty=%v", seed, d.reason(), bound, faulty)
				}
			}
			for i, next := range d.verdicts[1:] {
				before := d.verdicts[i]
				shortest := shortestFault
				if before.reason == "ok" {
					shortest = shortestHealthy
				}
				if next.at.Sub(before.at) < shortest || (before.reason == "ok") == (next.reason == "ok") {
					t.Errorf("seed %d: %v was followed by %v", seed, before, next)
				}
			}
		})
	}
}

// Many captures lack KFD's files. Their cards are taken as ready, so that their sensors are judged.
func TestCapturedMachinesAreHealthy(t *testing.T) {
	for _, name := range testenv.Captures(t) {
		root := os.DirFS(testenv.Capture(t, name))
		host := testenv.Must(topology.Discover(root))
		for i := range host.GPUs {
			host.GPUs[i].State = topology.Ready
		}
		m := &Monitor{Sampler: new(telemetry.Sampler)}
		m.SetHost(root, host, nil)
		synctest.Test(t, func(t *testing.T) {
			testenv.Equal(t, name, m.Once(time.Now()).Status, health.Healthy)
		})
	}
}
