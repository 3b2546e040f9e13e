package agent

import (
	"syscall"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// imageLabels returns each value that the label of the stack "image" has had, on a Node where an earlier
// agent had left it as loads.
func (s *simulation) imageLabels() []string {
	const key = nodelabel.Prefix + "stack.image"
	values := []string{"loads"}
	for _, update := range s.published() {
		last := values[len(values)-1]
		onNode := map[string]string{nodelabel.ClassKey: update.Labels[nodelabel.ClassKey], key: last}
		if next := update.Unread.Inherit(onNode, update.Labels)[key]; next != last {
			values = append(values, next)
		}
	}
	return values
}

func TestALongFirstReadChangesNoLabel(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.slowFor.Store(int64(2 * time.Minute))
		s.start()
		s.wait(3 * time.Minute)
		s.expect("after the read", allWell)
		testenv.Equal(t, "labels", s.imageLabels(), []string{"loads"})
	})
}

func TestAnEarlierVerdictEndsWithAFirstReadThatIsOverdue(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.slowFor.Store(int64(time.Hour))
		s.start()
		s.wait(5 * time.Minute)
		testenv.Equal(t, "labels", s.imageLabels(), []string{"loads", "unknown"})
	})
}

func TestAnEarlierVerdictEndsWithAFirstReadThatIsBlocked(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.faults.block(registry)
		s.start()
		s.wait(pastGrace)
		testenv.Equal(t, "labels", s.imageLabels(), []string{"loads", "unknown"})
	})
}

func TestOneBadLookAtTheStartChangesNoLabel(t *testing.T) {
	for name, apply := range map[string]func(*faults){
		"slow":  func(f *faults) { f.delay("gpu_busy_percent", 2*time.Second) },
		"reset": failSensors,
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *simulation) {
				apply(&s.faults)
				s.start()
				s.faults.clear()
				s.wait(time.Minute)
				s.expect("after the second look", allWell)
				testenv.Equal(t, "updates", len(s.published()), 1)
			})
		})
	}
}

func failSensors(f *faults) {
	for _, file := range []string{
		"gpu_busy_percent", "gpu_metrics", "temp1_input", "temp2_input", "temp3_input",
		"freq1_input", "freq2_input", "power1_input", "power1_average",
	} {
		f.fail(file, syscall.EPERM)
	}
}

func TestACardThatNeverAnswersIsUnknownAfterTheGracePeriod(t *testing.T) {
	simulate(t, func(_ *testing.T, s *simulation) {
		s.faults.block("gpu_busy_percent")
		s.start()
		s.wait(pastGrace)
		want := allWell
		want.State = "unknown"
		want.Health = "unknown"
		s.expect("past the grace period", want)
	})
}

func TestRepartitioningIsNoFault(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.start()
		specimen.Install(t, s.root, specimen.Machine(specimen.MI300X, skippedCard))
		s.wait(3 * time.Second)
		specimen.Install(t, s.root, twoCards())
		s.wait(time.Minute)
		s.expect("afterwards", allWell)
		testenv.Equal(t, "updates", len(s.published()), 1)
	})
}
