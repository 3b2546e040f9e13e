package nodelabel_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestAMDLabelsAgreeWithAMDsLabeller(t *testing.T) {
	// Each case is a heading with the arguments that make a machine, then the labeller's output.
	truth := specimen.Read(t, testenv.Repo("testdata", "truth", "amd-labeller.txt"))
	cases := strings.Split(truth, "\n## ")[1:]
	testenv.Equal(t, "cases", len(cases), 4)
	for _, c := range cases {
		machine, output, _ := strings.Cut(c, "\n")
		want := nodelabel.Labels{}
		for line := range strings.FieldsSeq(output) {
			// The labeller writes a slash of a product's name, which Kubernetes refuses.
			key, value, _ := strings.Cut(strings.ReplaceAll(line, "_/_", "_-_"), "=")
			want[key] = value
		}

		got := labelsOf(testenv.MakeHost(t, strings.Fields(machine)...), true)
		// The labeller asks the device for its family, so its output for these machines has none.
		testenv.Equal(t, "family", got["amd.com/gpu.family"], "AI")
		maps.DeleteFunc(got, func(key, _ string) bool {
			return strings.HasPrefix(key, nodelabel.Prefix) || strings.Contains(key, "gpu.family")
		})
		testenv.Equal(t, machine, got, want)
	}
}
