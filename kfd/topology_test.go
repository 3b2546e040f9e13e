package kfd_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/kfd"
)

func ExampleNodes() {
	nodes, _ := kfd.Nodes(specimen.Machine(specimen.MI210)) // on a real machine, os.DirFS("/")
	for _, n := range nodes {
		fmt.Println(n.ID, n.IsGPU(), n.GFXTargetVersion)
	}
	// Output:
	// 0 false 0
	// 1 true 90010
}

// shifting shows another machine after each read of a certain file.
type shifting struct {
	*sysfs.Snapshot
	after string
	next  func() *sysfs.Snapshot
}

func (s *shifting) ReadFile(name string) ([]byte, error) {
	data, err := s.Snapshot.ReadFile(name)
	if strings.HasSuffix(name, s.after) {
		s.Snapshot = s.next()
	}
	return data, err
}

func TestATopologyThatChangesDuringTheRead(t *testing.T) {
	whole, split := specimen.Machine(specimen.Fixtures["mi300x-x8"]...), specimen.Machine(specimen.Fixtures["mi300x-x8-cpx"]...)
	unfinished := specimen.Machine(specimen.Fixtures["mi300x-x8"]...)
	_ = unfinished.SetFile(specimen.Topology+"/nodes/3/properties", "simd_count 1216\nvendor_id 0\n")
	for name, c := range map[string]struct {
		from, to *sysfs.Snapshot
		nodes    int
	}{"split": {whole, split, 65}, "joined": {split, whole, 9}, "filled in late": {unfinished, whole, 9}} {
		nodes := testenv.Must(kfd.Nodes(&shifting{c.from, "nodes/3/properties", func() *sysfs.Snapshot { return c.to }}))
		testenv.Equal(t, name, len(nodes), c.nodes)
		for _, n := range nodes[1:] {
			testenv.Equal(t, name, []any{n.IsGPU(), int(n.SIMDCount)}, []any{true, 8 * 1216 / (c.nodes - 1)})
		}
	}
	_, err := kfd.Nodes(&shifting{whole, "nodes/3/properties", func() *sysfs.Snapshot {
		whole, split = split, whole
		return whole
	}})
	testenv.Equal(t, "never settles", errors.Is(err, kfd.ErrChanging), true)
}

func TestWithoutKFD(t *testing.T) {
	_, err := kfd.Nodes(specimen.Machine())
	testenv.Equal(t, "not there", errors.Is(err, fs.ErrNotExist), true)
}

func FuzzProperties(f *testing.F) {
	f.Add("simd_count 416\nvendor_id 4098\nmem_banks_count 1\nhive_id 18446744073709551615\n")
	f.Fuzz(func(t *testing.T, text string) {
		machine := sysfs.NewSnapshot()
		_ = machine.SetFile("sys/class/kfd/kfd/topology/nodes/0/properties", text)
		if n := testenv.Must(kfd.Nodes(machine))[0]; n.IsGPU() && !strings.Contains(text, "4098") {
			t.Errorf("a GPU out of %q", text)
		}
	})
}
