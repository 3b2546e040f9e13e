package nodelabel_test

import (
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestOnlyVerdictsOnUnreadSoftwareAreInherited(t *testing.T) {
	const (
		class = "gpu-agent/class"
		big   = "gpu-agent/stack.big"
		small = "gpu-agent/stack.small"
		rocm  = "gpu-agent/stack.rocm-6.4"
	)
	have := map[string]string{class: "a", big: "loads", small: "loads", rocm: "fails", "gpu-agent/count": "8"}
	for name, c := range map[string]struct {
		unread    nodelabel.Unread
		own, want nodelabel.Labels
	}{
		"a named stack": {
			unread: nodelabel.Unread{Stacks: []string{"big"}},
			own:    nodelabel.Labels{class: "a", big: "unknown", small: "unknown"},
			want:   nodelabel.Labels{class: "a", big: "loads", small: "unknown"},
		},
		"what is installed": {
			unread: nodelabel.Unread{Installed: true},
			own:    nodelabel.Labels{class: "a", big: "fails", small: "unknown"},
			want:   nodelabel.Labels{class: "a", big: "fails", small: "unknown", rocm: "fails"},
		},
		"other GPUs": {
			unread: nodelabel.Unread{Stacks: []string{"big"}, Installed: true},
			own:    nodelabel.Labels{class: "b", big: "unknown"},
			want:   nodelabel.Labels{class: "b", big: "unknown"},
		},
	} {
		testenv.Equal(t, name, c.unread.Inherit(have, c.own), c.want)
	}
}

func FuzzParseLines(f *testing.F) {
	f.Add("# +expiry-time=2000-01-01T00:30:00Z\ngpu-agent/stack.big=loads\nzone=a\n")
	f.Fuzz(func(t *testing.T, text string) {
		labels := nodelabel.ParseLines(text)
		for key, value := range nodelabel.ParseLines(labels.Lines()) {
			testenv.Equal(t, key+", written and read again", value, labels[key])
		}
	})
}
