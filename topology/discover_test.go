package topology_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/topology"
)

func discoverCapture(t *testing.T, name string) *topology.Host {
	return testenv.Must(topology.Discover(os.DirFS(testenv.Capture(t, name))))
}

func TestCapturesAgreeWithTheirNotes(t *testing.T) {
	// This is a GPU as the notes of a capture give it.
	type gpu struct {
		Node         *int
		Gfx, BDF     string
		Partition    int
		Wavefront    int
		ComputeUnits int    `json:"compute_units"`
		VRAM         uint64 `json:"vram_bytes"`
		Pool         uint64 `json:"kfd_mem_bytes"`
	}
	for _, name := range testenv.Captures(t) {
		var want struct{ GPUs []gpu }
		notes := specimen.Read(t, testenv.CaptureFile(t, name, "EXPECT.json"))
		testenv.Check(t, json.Unmarshal([]byte(notes), &want))
		var got []gpu
		for _, g := range discoverCapture(t, name).GPUs {
			got = append(got, gpu{
				Node:         g.KFDNode,
				Gfx:          g.Target.Processor,
				BDF:          g.PCI,
				Partition:    g.Partition,
				Wavefront:    g.WavefrontSize,
				ComputeUnits: g.ComputeUnits,
				VRAM:         g.VRAMBytes,
				Pool:         g.ComputePoolBytes,
			})
			testenv.Equal(t, name+" is integrated", g.IsIntegrated(), strings.HasPrefix(name, "apu-"))
		}
		testenv.Equal(t, name, got, want.GPUs)
	}
}

func TestCapturedHives(t *testing.T) {
	cardsByHive := map[int]int{}
	for _, g := range discoverCapture(t, "mi210-x8-two-hives").GPUs {
		cardsByHive[g.Hive]++
		testenv.Equal(t, g.PCI+" links", len(g.Links), 3)
		testenv.Equal(t, g.PCI+" bandwidth", g.Links[0].BytesPerSecond, 50e9)
	}
	testenv.Equal(t, "hives", cardsByHive, map[int]int{1: 4, 2: 4})
}

// device is the part of a GPU that most of these tests compare.
type device struct {
	State  topology.State
	Target string
	CUs    int
	MiB    uint64
}

func (d device) times(n int) []device { return slices.Repeat([]device{d}, n) }

func devicesOf(host *topology.Host) []device {
	var devices []device
	for _, g := range host.GPUs {
		d := device{State: g.State, Target: g.Target.String(), CUs: g.ComputeUnits, MiB: g.VRAMBytes >> 20}
		devices = append(devices, d)
	}
	return devices
}

const (
	mi300xTarget = "gfx942:sramecc+:xnack-"
	mi210Target  = "gfx90a:sramecc+:xnack-"
)

var readyMI210 = device{State: "ready", Target: mi210Target, CUs: 104, MiB: 65520}

func TestFixtures(t *testing.T) {
	for name, want := range map[string][]device{
		"mi300x-x8":        device{State: "ready", Target: mi300xTarget, CUs: 304, MiB: 196592}.times(8),
		"mi300x-x8-cpx":    device{State: "ready", Target: mi300xTarget, CUs: 38, MiB: 24574}.times(64),
		"mi300x-x8-hidden": device{State: "hidden", Target: mi300xTarget, MiB: 196592}.times(8),
		"mi210":            {readyMI210},
		"mi210-old-kernel": {{State: "ready", Target: "gfx90a:xnack-", CUs: 104, MiB: 65520}},
		"mi210-job":        {readyMI210, {State: "hidden", Target: mi210Target, MiB: 65520}},
		"mi210-x4-three-out": {
			readyMI210,
			{State: "no-kfd", Target: "gfx90a", MiB: 65520},
			{State: "passthrough", Target: "gfx90a"},
			{State: "no-driver", Target: "gfx90a"},
		},
		"raphael-rx7900xtx": {
			{State: "ready", Target: "gfx1036", CUs: 2, MiB: 512},
			{State: "ready", Target: "gfx1100", CUs: 96, MiB: 24560},
		},
		"renoir":           {{State: "ready", Target: "gfx90c:xnack+", CUs: 8, MiB: 512}},
		"hd5870":           {{State: "radeon-driver", Target: "cypress"}},
		"newer-than-table": {{State: "ready", Target: "gfx1421", CUs: 128, MiB: 49152}},
		"no-gpu":           nil,
	} {
		machine := testenv.Must(sysfs.Open(specimen.Fixture(name)))
		testenv.Equal(t, name, devicesOf(testenv.Must(topology.Discover(machine))), want)
	}
}

func TestOddMachines(t *testing.T) {
	for _, c := range []struct {
		name  string
		cards []specimen.Card
		files map[string]string
		want  []device
	}{
		{
			name:  "hidden partitions",
			cards: hiddenCPX.Times(2),
			want:  device{State: "hidden", Target: mi300xTarget, MiB: 24574}.times(16),
		},
		{
			name:  "hidden, with four dies",
			cards: hiddenCPX.With(func(c *specimen.Card) { c.Dies = 4 }).Times(2),
			want:  device{State: "hidden", Target: mi300xTarget, MiB: 49148}.times(8),
		},
		{
			name:  "an id that only ip_discovery explains",
			cards: []specimen.Card{hiddenSPX.With(func(c *specimen.Card) { c.DeviceID = 0x7ff0 })},
			want:  []device{{State: "hidden", Target: mi300xTarget, MiB: 196592}},
		},
		{
			name:  "ROCr's name for Renoir",
			cards: []specimen.Card{specimen.Renoir.With(func(c *specimen.Card) { c.Version = 90002 })},
			want:  []device{{State: "ready", Target: "gfx90c:xnack+", CUs: 8, MiB: 512}},
		},
		{
			name:  "RDNA turns xnack off",
			cards: []specimen.Card{specimen.Renoir, specimen.RX6700XT},
			want: []device{
				{State: "ready", Target: "gfx90c:xnack-", CUs: 8, MiB: 512},
				{State: "ready", Target: "gfx1031", CUs: 40, MiB: 12272},
			},
		},
		{
			name:  "noretry=0",
			cards: []specimen.Card{specimen.MI210},
			files: map[string]string{"sys/module/amdgpu/parameters/noretry": "0\n"},
			want:  []device{{State: "ready", Target: "gfx90a:sramecc+:xnack+", CUs: 104, MiB: 65520}},
		},
		{
			name:  "an audio function",
			cards: []specimen.Card{specimen.HD5870},
			files: map[string]string{specimen.DeviceDir(0) + "/class": "0x040300\n"},
			want:  nil,
		},
	} {
		machine := specimen.Machine(c.cards...)
		for name, data := range c.files {
			testenv.Check(t, machine.SetFile(name, data))
		}
		testenv.Equal(t, c.name, devicesOf(testenv.Must(topology.Discover(machine))), c.want)
	}
}

func TestOneBadNodeHidesNoOther(t *testing.T) {
	machine := specimen.Machine(specimen.MI210.Times(2)...)
	testenv.Check(t, machine.SetError(specimen.Topology+"/nodes/1/properties", syscall.EIO))
	host, err := topology.Discover(machine)
	want := []device{readyMI210, {State: "unreadable", Target: "gfx90a", MiB: 65520}}
	testenv.Equal(t, "GPUs", devicesOf(host), want)
	if err == nil || !strings.Contains(err.Error(), "nodes/1/properties") {
		t.Errorf("the error does not name the file: %v", err)
	}
}

func TestAMachineWithoutSysfsIsAnError(t *testing.T) {
	if _, err := topology.Discover(sysfs.NewSnapshot()); err == nil {
		t.Error("it reads as having no GPU")
	}
}

func TestPCIIDsAgreeWithROCr(t *testing.T) {
	for _, row := range testenv.Table(t, "testdata/rocr_device_ids.tsv") {
		for id := range strings.FieldsSeq(row["device_ids"]) {
			machine := specimen.Machine(specimen.Card{Driver: "none"})
			testenv.Check(t, machine.SetFile(specimen.DeviceDir(0)+"/device", "0x"+id))
			host := testenv.Must(topology.Discover(machine))
			testenv.Equal(t, id, host.GPUs[0].Target.Processor, row["target"])
		}
	}
}

func FuzzDiscover(f *testing.F) {
	for _, name := range []string{"mi210-job", "renoir"} {
		f.Add(specimen.Read(f, specimen.Fixture(name)))
	}
	f.Fuzz(func(t *testing.T, text string) {
		machine, err := sysfs.Decode(strings.NewReader(text))
		if err != nil {
			return
		}
		host, _ := topology.Discover(machine)
		for _, g := range host.GPUs {
			if (g.State == topology.Ready) != (g.Reason == "") {
				t.Errorf("state %q with reason %q", g.State, g.Reason)
			}
		}
	})
}
