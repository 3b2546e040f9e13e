package nodelabel_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
	"github.com/gpu-agent/gpu-agent/topology"
)

func ExampleState_Labels() {
	host, _ := topology.ParseGPUs("gfx1100,gfx1036")
	labels := nodelabel.NewState(host, nil, nil, health.OfTopology(host)).Labels(false)
	fmt.Println(labels[nodelabel.KeyTarget])
	// Output: gfx1036_gfx1100
}

// labelsOf returns the labels of a snapshot, or of a folder that holds sys/.
func labelsOf(path string, amd bool) nodelabel.Labels {
	host, err := topology.Discover(testenv.Must(sysfs.Open(path)))
	return nodelabel.NewState(host, err, nil, health.OfTopology(host)).Labels(amd)
}

func TestLabels(t *testing.T) {
	// The keys are without their prefix, and traits are left out.
	for fixture, want := range map[string]map[string]string{
		"mi300x-x8": {
			"class": "gfx942.ecc-on.xnack-off.multi",
			"state": "ready", "source": "kfd", "count": "8", "count.gfx942": "8",
			"target": "gfx942", "family": "cdna3", "generic": "gfx9-4-generic", "sramecc": "on", "xnack": "off",
			"compute-units": "304", "memory-gib": "192", "partition": "spx_nps1",
		},
		"mi300x-x8-cpx": {
			"class": "gfx942.ecc-on.xnack-off.multi",
			"state": "ready", "source": "kfd", "count": "64", "count.gfx942": "64",
			"target": "gfx942", "family": "cdna3", "generic": "gfx9-4-generic", "sramecc": "on", "xnack": "off",
			"compute-units": "38", "memory-gib": "24", "partition": "cpx_nps1",
		},
		"mi300x-x8-hidden": {
			"class": "gfx942.ecc-on.xnack-off.multi",
			"state": "ready", "source": "pci", "count": "8", "count.gfx942": "8",
			"target": "gfx942", "family": "cdna3", "generic": "gfx9-4-generic", "sramecc": "on", "xnack": "off",
			"memory-gib": "192", "partition": "spx_nps1",
		},
		"raphael-rx7900xtx": {
			"class": "gfx1036.apu_gfx1100",
			"state": "ready", "source": "kfd", "count": "2", "count.gfx1036": "1", "count.gfx1100": "1",
			"target":        "gfx1036_gfx1100",
			"compute-units": "2", "memory-gib": "24",
		},
		"renoir": {
			"class": "gfx90c.apu.xnack-on",
			"state": "ready", "source": "kfd", "count": "1", "count.gfx90c": "1",
			"target": "gfx90c", "family": "gcn5", "generic": "gfx9-generic", "xnack": "on",
			"compute-units": "8", "memory-gib": "15",
		},
		"mi210-x4-three-out": {
			"class": "gfx90a.ecc-on.xnack-off",
			"state": "no-kfd", "source": "kfd", "count": "1", "count.gfx90a": "1",
			"target": "gfx90a", "family": "cdna2", "sramecc": "on", "xnack": "off",
			"compute-units": "104", "memory-gib": "64",
		},
		"newer-than-table": {
			"class": "gfx1421",
			"state": "ready", "source": "kfd", "count": "1", "count.gfx1421": "1",
			"target":        "gfx1421",
			"compute-units": "128", "memory-gib": "48",
		},
		"hd5870": {"state": "radeon-driver", "count": "0"},
		"no-gpu": {},
	} {
		got := map[string]string{}
		for key, value := range labelsOf(specimen.Fixture(fixture), false) {
			if name := strings.TrimPrefix(key, "gpu-agent/"); !strings.HasPrefix(name, "trait.") {
				got[name] = value
			}
		}
		testenv.Equal(t, fixture, got, want)
	}
}

func TestATraitHoldsForEveryGPU(t *testing.T) {
	labels := labelsOf(specimen.Fixture("raphael-rx7900xtx"), false)
	testenv.Equal(t, "a trait of both", labels["gpu-agent/trait.dot_i8"], "true")
	testenv.Equal(t, "a trait of one", labels["gpu-agent/trait.wmma"], "")
}

func TestEveryLabelIsValid(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	alphabet := []rune("aZ9-_./ ()[]:+é\n\x00=")
	noise := func() string {
		runes := make([]rune, random.IntN(90))
		for i := range runes {
			runes[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(runes)
	}
	for range 500 {
		host := testenv.Must(topology.Discover(specimen.Machine(specimen.MI300X, specimen.MI210)))
		host.DriverVersion = noise()
		host.GPUs[0].Name = noise()
		host.GPUs[0].ComputePartition = noise()
		host.GPUs = host.GPUs[:1+random.IntN(2)]
		state := nodelabel.NewState(host, nil, []*software.Stack{{Name: noise()}}, health.OfTopology(host))
		for key, value := range state.Labels(true) {
			complaints := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...)
			if len(complaints) > 0 {
				t.Fatalf("%q=%q: %v", key, value, complaints)
			}
			if !nodelabel.Owns(key, true) {
				t.Fatalf("%q would never be removed", key)
			}
		}
	}
}
