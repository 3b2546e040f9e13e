package monitor

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestLostCards(t *testing.T) {
	const (
		machineID = "etc/machine-id"
		product   = "sys/class/dmi/id/product_name"
	)
	type files = map[string]string
	card := specimen.MI300X
	changed := func(change func(*specimen.Card)) []specimen.Card { return append(card.Times(3), card.With(change)) }
	lostOne := "1 of 4 AMD GPUs unhealthy: missing at " + specimen.Address(3)
	for name, c := range map[string]struct {
		cards  []specimen.Card // after a start with four
		files  files
		errors []string // files that cannot be read
		expect int
		want   string
	}{
		"one is gone":           {cards: card.Times(3), want: lostOne},
		"gone after a reboot":   {cards: card.Times(3), files: files{bootIDFile: "2"}, want: lostOne},
		"all are gone":          {want: "4 of 4 AMD GPUs unhealthy: missing at " + specimen.Address(0)},
		"fewer are expected":    {cards: card.Times(3), expect: 2, want: lostOne},
		"more are expected":     {cards: card.Times(4), expect: 6, want: "2 of 6 AMD GPUs unhealthy: missing"},
		"one more is installed": {cards: card.Times(5), want: "5 of 5 AMD GPUs healthy"},
		"handed to vfio": {
			cards: changed(func(c *specimen.Card) { c.Driver = "vfio-pci" }), want: "4 of 4 AMD GPUs healthy",
		},
		"partitioned": {cards: changed(func(c *specimen.Card) { c.Mode = "CPX" }), want: "4 of 4 AMD GPUs healthy"},
		"an unused integrated GPU makes up for none": {
			cards:  append(card.Times(4), specimen.Raphael.With(func(c *specimen.Card) { c.Driver = "none" })),
			expect: 5, want: "1 of 5 AMD GPUs unhealthy: missing",
		},
		"cloned, with a new machine id": {
			cards: card.Times(1), files: files{bootIDFile: "2", machineID: "b"}, want: "1 of 1 AMD GPU healthy",
		},
		"cloned to another kind of server": {
			files: files{bootIDFile: "2", product: "small"}, want: "no AMD GPU to check, and none expected",
		},
		"unreadable is not gone": {
			cards: card.Times(3), errors: []string{"sys/devices/pci0000:00/0000:00:00.0/vendor"},
			want: "health of 1 of 4 AMD GPUs unknown at " + specimen.Address(3),
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			boot := func(cards []specimen.Card, changes files) *machine {
				m := newMachine(t, cards...)
				for _, files := range []files{{bootIDFile: "1", machineID: "a", product: "large"}, changes} {
					for path, content := range files {
						m.setPath(path, content)
					}
				}
				return m
			}
			newMonitor(boot(card.Times(4), nil), dir).Once(time.Now())
			after := boot(c.cards, c.files)
			for _, path := range c.errors {
				testenv.Check(t, after.SetError(path, syscall.EIO))
			}
			// The second run shows that the first did not take the loss as the new normal.
			for range 2 {
				m := newMonitor(after, dir)
				m.ExpectGPUs = c.expect
				rediscover(m, after)
				testenv.Equal(t, name, m.Once(time.Now()).Summary(), c.want)
			}
		})
	}
}

func TestAcknowledging(t *testing.T) {
	const twoPages = "0x1 : 0x1000 : F\n0x2 : 0x1000 : F"
	reboot := func(m *machine) { m.setPath(bootIDFile, "2") }
	for name, c := range map[string]struct {
		steps []func(*machine) // a minute apart, after ue: 3 and two bad pages were acknowledged
		want  []string
	}{
		"nothing new":  {want: []string{"ok"}},
		"a new error":  {steps: steps(setting(errorCounts, "ue: 4")), want: []string{"ok", "uncorrectable-errors"}},
		"another kind": {steps: steps(setting(errorCounts, "ue: 3\nde: 1")), want: []string{"ok", "deferred-errors"}},
		"fewer errors, counted anew": {
			steps: steps(setting(errorCounts, "ue: 1")), want: []string{"ok", "uncorrectable-errors"},
		},
		"as many errors, counted anew": {
			steps: steps(setting(errorCounts, "ue: 0"), setting(errorCounts, "ue: 3")),
			want:  []string{"ok", "uncorrectable-errors"},
		},
		"as many errors after a reboot": {steps: steps(reboot), want: []string{"ok", "uncorrectable-errors"}},
		"the same pages after a reboot": {steps: steps(setting(errorCounts, "ue: 0"), reboot), want: []string{"ok"}},
		"pages are retired, and others fail": {
			steps: steps(setting(badPages, "0x1 : 0x1000 : R"), setting(badPages, "0x3 : 0x1000 : F")),
			want:  []string{"ok", "unretired-pages"},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			machine := newMachine(t, specimen.MI300X)
			machine.setPath(bootIDFile, "1")
			machine.set(errorCounts, "ue: 1")
			machine.set(badPages, twoPages)
			d := daemon{Monitor: newMonitor(machine, dir)}
			d.run(5 * time.Second)

			// The operator sees more errors than the daemon has, whose older look must not undo this.
			machine.set(errorCounts, "ue: 3")
			testenv.Must(newMonitor(machine, dir).Acknowledge(time.Now()))
			d.run(time.Second)
			testenv.Equal(t, name+": a second later", d.reason(), "ok")
			d.run(time.Minute)
			for _, step := range c.steps {
				step(machine)
				d.Monitor = newMonitor(machine, dir)
				d.run(time.Minute)
			}
			testenv.Equal(t, name, d.reasons()[1:], c.want)
		})
	}
}

func steps(all ...func(*machine)) []func(*machine) { return all }

func TestAReloadOfTheDriverEndsAnAcknowledgement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		machine := newMachine(t, specimen.MI210)
		machine.set(errorCounts, "ue: 1")
		root := specimen.Folder(t, machine.Snapshot)
		testenv.Must(newMonitor(sysfs.Dir(root), dir).Acknowledge(time.Now()))
		time.Sleep(time.Second)
		testenv.Equal(t, "before", newMonitor(sysfs.Dir(root), dir).Once(time.Now()).Reason, "ok")
		specimen.Install(t, root, machine.Snapshot)
		time.Sleep(time.Second)
		testenv.Equal(t, "after", newMonitor(sysfs.Dir(root), dir).Once(time.Now()).Reason, "uncorrectable-errors")
	})
}

func TestARunningDaemonForgetsAnAcknowledgedLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		d := daemon{Monitor: newMonitor(specimen.Machine(specimen.MI210.Times(2)...), dir)}
		d.run(time.Second)
		rediscover(d.Monitor, specimen.Machine(specimen.MI210))
		d.run(2 * time.Minute)
		testenv.Must(newMonitor(specimen.Machine(specimen.MI210), dir).Acknowledge(time.Now()))
		d.run(time.Second)
		testenv.Equal(t, "reasons", d.reasons(), []string{"ok", "missing", "ok"})
	})
}

func TestADamagedStateFile(t *testing.T) {
	for _, content := range []string{
		"", "null", "{}", `{"schema": 1, "cards": ["0000:05`, `{"schema": 2}`, `{"schema": 1, "cards": ["\u001b"]}`,
		`{"schema": 1, "records": {"0000:05:00.0": {"trouble": {"confirmed": true}}}}`,
	} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, stateFile)
			testenv.Check(t, os.WriteFile(path, []byte(content), 0o600))
			m := newMonitor(specimen.Machine(specimen.MI210), dir)
			report := m.Pass(time.Now())
			testenv.Equal(t, content, report.Status, health.Unknown)
			if !strings.Contains(report.Detail, path) || m.StateErr() == nil {
				t.Errorf("%s: the detail is %q, and the error %v", content, report.Detail, m.StateErr())
			}
			testenv.Equal(t, "the file", specimen.Read(t, path), content)

			testenv.Must(newMonitor(specimen.Machine(specimen.MI210), dir).Acknowledge(time.Now()))
			testenv.Equal(t, content+" once replaced", m.Pass(time.Now()).Status, health.Healthy)
		})
	}
}

// Even root cannot write to a folder while another process holds its lock.
func TestAStateFolderThatCannotBeWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		defer testenv.Must(lock(dir)).Close()
		two := specimen.Machine(specimen.MI210.Times(2)...)
		testenv.Equal(t, "a single run", newMonitor(two, dir).Once(time.Now()).Status, health.Unknown)
		if _, err := newMonitor(two, dir).Acknowledge(time.Now()); err == nil {
			t.Error("an acknowledgement was lost in silence")
		}

		d := daemon{Monitor: newMonitor(two, dir)}
		d.run(time.Second)
		rediscover(d.Monitor, specimen.Machine(specimen.MI210))
		d.run(time.Second)
		testenv.Equal(t, "a daemon, which remembers by itself", d.reasons(), []string{"ok", "missing"})
		if d.StateErr() == nil {
			t.Error("the daemon has no error")
		}
	})
}

func TestWritersLoseNothing(t *testing.T) {
	const writers = 8
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		var running sync.WaitGroup
		for i := range writers {
			running.Go(func() {
				s := store{dir: dir}
				err := s.replace(func(memory health.Memory) health.Memory {
					time.Sleep(time.Millisecond) // the others try meanwhile
					memory.Cards = append(memory.Cards, fmt.Sprint(i))
					return memory
				})
				if err != nil {
					t.Error(err)
				}
			})
		}
		running.Wait()
		s := store{dir: dir}
		s.load()
		testenv.Equal(t, "changes", len(s.memory.Cards), writers)
	})
}

func FuzzState(f *testing.F) {
	f.Add([]byte(`{"schema": 1, "cards": ["0000:05:00.0", "0000:06:00.0"], "records": {"0000:05:00.0": {
		"counts": {"umc/deferred": 2}, "trouble": {"response": "slow", "strikes": 3, "confirmed": true}}}}`))
	m := newMonitor(specimen.Machine(specimen.MI210), "")
	m.Once(time.Now())
	f.Fuzz(func(t *testing.T, data []byte) {
		memory, err := decode(data)
		if err != nil {
			return
		}
		memory = m.facts.Update(memory, time.Now())
		testenv.Must(decode(encode(memory)))
		if summary := m.facts.Judge(memory, nil).Summary(); len(summary) > 80 {
			t.Errorf("the summary is too long: %s", summary)
		}
	})
}
