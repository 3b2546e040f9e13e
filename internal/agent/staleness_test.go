package agent

import (
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// docs/systemd.md promises 15 seconds. These lie on either side, by what the ticks can add or take.
const (
	withinGrace = 12 * time.Second
	pastGrace   = 17 * time.Second
)

var hardwareUnknown = shown{
	State: "unreadable", System: "unknown", App: "unknown", Image: "unknown", Health: "unknown", Failing: "discover",
}

func imageUnknown() shown {
	want := allWell
	want.Image = "unknown"
	want.Failing = "inventory/image"
	return want
}

func TestABlockedReadOfTheHardware(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.start()
		s.expect("at first", allWell)

		s.faults.block("generation_id")
		s.wait(withinGrace)
		s.expect("within the grace period", allWell)
		s.wait(pastGrace - withinGrace)
		s.expect("past it", hardwareUnknown)

		fed := s.alive.Load()
		s.wait(10 * time.Minute)
		s.expect("much later", hardwareUnknown)
		testenv.Equal(t, "calls of Alive", s.alive.Load()-fed, 600)

		s.faults.clear()
		s.wait(3 * time.Second)
		s.expect("released", allWell)
		testenv.Equal(t, "updates", len(s.published()), 3)
	})
}

func TestABlockedReadOfTheHardwareAtTheStart(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.faults.block("current_compute_partition")
		s.start()
		s.expect("at first", shown{NotReady: true})
		s.wait(pastGrace)
		s.expect("past the grace period", hardwareUnknown)
		testenv.Equal(t, "calls of Settled", s.settled.Load(), 1)

		s.faults.clear()
		s.wait(3 * time.Second)
		s.expect("released", allWell)
	})
}

func TestAnErrorKeepsTheLastGoodHostForTheGracePeriod(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.start()
		s.faults.fail("properties", errInjected)
		s.reload <- struct{}{}
		s.wait(withinGrace)
		held := allWell
		held.Failing = "discover"
		s.expect("within the grace period", held)

		s.faults.clear()
		s.wait(2 * time.Second)
		testenv.Equal(t, "updates after a short error", len(s.published()), 1)

		s.faults.fail("properties", errInjected)
		s.reload <- struct{}{}
		s.wait(pastGrace)
		testenv.Equal(t, "state", s.shown().State, "unreadable")
		testenv.Equal(t, "verdict", s.shown().App, "unknown")
		testenv.Equal(t, "updates after a long error", len(s.published()), 2)
	})
}

func TestAnErrorAtTheStartIsNotHeldBack(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.faults.fail("properties", errInjected)
		s.start()
		testenv.Equal(t, "state", s.shown().State, "unreadable")
	})
}

func TestABlockedHealthTaskLeavesTheVerdicts(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.start()
		// The monitor reads this file for each new machine.
		s.faults.block("machine-id")
		specimen.Install(t, s.root, specimen.Machine(specimen.MI300X.Times(3)...))
		s.wait(withinGrace)
		s.expect("within the grace period", allWell)
		s.wait(pastGrace - withinGrace)
		want := allWell
		want.State = "unknown"
		want.Health = "unknown"
		want.Failing = "health"
		s.expect("past it", want)

		s.faults.clear()
		s.wait(3 * time.Second)
		s.expect("released", allWell)
	})
}

func TestAStalledStackTakesNoOtherWithIt(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.start()
		s.faults.block(registry)
		s.reload <- struct{}{}
		s.wait(withinGrace)
		s.expect("within the grace period", allWell)
		s.wait(pastGrace - withinGrace)
		want := imageUnknown()
		s.expect("past it", want)
		testenv.Equal(t, "calls of Settled", s.settled.Load(), 2)

		specimen.Write(t, s.root+appLibrary, specimen.Lib("", "gfx90a"))
		s.wait(3 * time.Second)
		want.App = "fails"
		s.expect("another stack has changed", want)
	})
}

func TestAFailingStackIsTriedLessAndLess(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.start()
		s.faults.fail(registry, errInjected)
		s.reload <- struct{}{}
		s.wait(withinGrace)
		testenv.Equal(t, "within the grace period", s.shown().Image, "loads")
		s.wait(pastGrace - withinGrace)
		s.expect("past it", imageUnknown())

		s.wait(10 * time.Minute)
		s.faults.clear()
		s.wait(time.Minute)
		s.expect("before the next try", imageUnknown())
		s.wait(4 * time.Minute)
		s.expect("after it", allWell)
		testenv.Equal(t, "updates", len(s.published()), 3)
	})
}

func TestALongPassIsNoHang(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.start()
		s.slowFor.Store(int64(2 * time.Minute))
		s.reload <- struct{}{}
		s.wait(time.Minute)
		s.expect("with no change", allWell)

		specimen.Write(t, s.root+"/srv/image/libk.so", specimen.Lib("", "gfx90a"))
		s.wait(pastGrace)
		s.expect("after a change that it has missed", imageUnknown())

		s.wait(3 * time.Minute)
		testenv.Equal(t, "after the next pass", s.shown().Image, "fails")
		testenv.Equal(t, "updates", len(s.published()), 3)
	})
}

func TestALongFirstPassHoldsBackOnlyReadiness(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.slowFor.Store(int64(time.Minute))
		s.start()
		s.wait(pastGrace)
		want := imageUnknown()
		want.NotReady = true
		s.expect("past the grace period", want)
		testenv.Equal(t, "calls of Settled", s.settled.Load(), 0)

		s.wait(time.Minute)
		s.expect("after the pass", allWell)
		testenv.Equal(t, "calls of Settled", s.settled.Load(), 1)
	})
}

func TestFoldersThatNeverFallQuiet(t *testing.T) {
	for name, c := range map[string]struct {
		pass        time.Duration
		want        shown
		wantUpdates int
	}{
		"short passes keep up":    {pass: 5 * time.Second, want: allWell, wantUpdates: 1},
		"long passes do not flap": {pass: 10 * time.Second, want: imageUnknown(), wantUpdates: 2},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *simulation) {
				s.start()
				s.slowFor.Store(int64(c.pass))
				for range 200 {
					specimen.Write(t, s.root+"/srv/image/libk.so", specimen.Lib("", "gfx942"))
					s.wait(pollInterval)
				}
				s.expect("after two minutes", c.want)
				testenv.Equal(t, "updates", len(s.published()), c.wantUpdates)
			})
		})
	}
}

func TestAPublisherThatIsBlockedOrFails(t *testing.T) {
	for name, apply := range map[string]func(*faults){
		"blocked": func(f *faults) { f.block(publisher) },
		"fails":   func(f *faults) { f.fail(publisher, errInjected) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(_ *testing.T, s *simulation) {
				s.start()
				apply(&s.faults)
				s.wait(pastGrace)
				want := allWell
				want.Failing = "test"
				want.NotReady = true
				s.expect("past the grace period", want)

				s.faults.clear()
				s.wait(withinGrace)
				s.expect("mended", allWell)
			})
		})
	}
}
