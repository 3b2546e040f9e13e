package topology_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/topology"
)

// discoverTwice discovers a machine, and checks that a snapshot of it gives the same.
func discoverTwice(t *testing.T, machine fs.FS) ([]topology.GPU, error) {
	t.Helper()
	recorder := sysfs.NewRecorder(machine)
	host, err := topology.Discover(recorder)
	recorded, recordedErr := topology.Discover(recorder.Snapshot())
	testenv.Equal(t, "the snapshot's error", fmt.Sprint(recordedErr), fmt.Sprint(err))
	testenv.Equal(t, "the snapshot's GPUs", devicesOf(recorded), devicesOf(host))
	for i := range min(len(host.GPUs), len(recorded.GPUs)) {
		testenv.Equal(t, "the snapshot's reason", recorded.GPUs[i].Reason, host.GPUs[i].Reason)
	}
	return host.GPUs, err
}

// standing is what is said of a card that cannot compute.
type standing struct {
	State              topology.State
	Faulty, LoadAdvice bool
}

func standingOf(g topology.GPU) standing {
	return standing{State: g.State, Faulty: g.Faulty(), LoadAdvice: strings.Contains(g.Reason, "load amdgpu")}
}

func withDriver(card specimen.Card, driver string) specimen.Card {
	return card.With(func(c *specimen.Card) { c.Driver = driver })
}

func withoutNode(card specimen.Card) specimen.Card {
	return card.With(func(c *specimen.Card) { c.NoNode = true })
}

func TestWhichUnusedGPUsAreFaults(t *testing.T) {
	mi300a := specimen.MI300X.With(func(c *specimen.Card) { c.DeviceID = 0x74a0 })
	needsDriver := standing{State: "no-driver", Faulty: true, LoadAdvice: true}
	for name, c := range map[string]struct {
		card specimen.Card
		want standing
	}{
		"a Ryzen":                {card: withDriver(specimen.Raphael, "none"), want: standing{State: "no-driver"}},
		"a Ryzen that KFD skips": {card: withoutNode(specimen.Renoir), want: standing{State: "no-kfd"}},
		"Strix Halo":             {card: withDriver(specimen.StrixHalo, "none"), want: needsDriver},
		"MI300A":                 {card: withDriver(mi300a, "none"), want: needsDriver},
		"a Radeon":               {card: withDriver(specimen.RX7900XTX, "none"), want: needsDriver},
		"a card under gim":       {card: withDriver(specimen.MI300X, "gim"), want: standing{State: "passthrough"}},
	} {
		alone := testenv.Must(discoverTwice(t, specimen.Machine(c.card)))
		testenv.Equal(t, name+" alone", standingOf(alone[0]), c.want)
		beside := testenv.Must(discoverTwice(t, specimen.Machine(c.card, specimen.MI210)))
		testenv.Equal(t, name+" beside a working card", standingOf(beside[1]), c.want)
	}
}

func TestAnIdleVirtualFunction(t *testing.T) {
	idle := standing{State: "passthrough"}
	for name, c := range map[string]struct {
		address string
		physfn  bool
		want    standing
	}{
		"on a host":            {address: "0000:06:02.0", physfn: true, want: idle},
		"in an older snapshot": {address: "0000:05:02.0", want: idle},
		"of no card here": {
			address: "0000:06:02.0",
			want:    standing{State: "no-driver", Faulty: true, LoadAdvice: true},
		},
	} {
		machine := specimen.Machine(withDriver(specimen.MI300X, "gim"))
		dir := topology.DeviceDir(c.address)
		for file, value := range map[string]string{"vendor": "0x1002", "class": "0x120000", "device": "0x74b5"} {
			testenv.Check(t, machine.SetFile(dir+"/"+file, value))
		}
		if c.physfn {
			testenv.Check(t, machine.SetLink(dir+"/physfn", "../"+specimen.Address(0)))
		}
		testenv.Equal(t, name, standingOf(testenv.Must(discoverTwice(t, machine))[1]), c.want)
	}
}

func TestWhyKFDSkipsACard(t *testing.T) {
	const (
		atomics   = "needs PCIe atomics, which"
		oldKernel = "kernel is probably too old"
		either    = "no PCIe atomics, or a chip newer than the kernel"
	)
	for name, c := range map[string]struct {
		deviceID int
		firmware string
		want     string
	}{
		"RX 580":                    {deviceID: 0x67df, firmware: "0x000002da", want: atomics},
		"R9 290":                    {deviceID: 0x67b1, want: "exp_hw_support"},
		"Carrizo":                   {deviceID: 0x9874, want: "IOMMU"},
		"MI355X":                    {deviceID: 0x75a3, want: oldKernel},
		"Krackan Point 2":           {deviceID: 0x1902, want: oldKernel},
		"RX 5700, firmware 144":     {deviceID: 0x731f, firmware: "0x00000090", want: atomics},
		"RX 6700 XT, firmware 91":   {deviceID: 0x73df, firmware: "0x0000005b", want: atomics},
		"RX 6700 XT, firmware 92":   {deviceID: 0x73df, firmware: "0x0000005c", want: oldKernel},
		"RX 7900, firmware 508":     {deviceID: 0x744c, firmware: "0x000001fc", want: atomics},
		"RX 9070, firmware 2090":    {deviceID: 0x7550, firmware: "0x0000082a", want: oldKernel},
		"RX 9070, unknown firmware": {deviceID: 0x7550, want: either},
		"an unknown chip":           {deviceID: 0x7fff, firmware: "0x00000001", want: either},
		"an MI210 beside another":   {deviceID: 0x740f, want: "setting it up failed"},
	} {
		machine := specimen.Machine(specimen.Card{DeviceID: c.deviceID, NoNode: true}, specimen.MI210)
		testenv.Check(t, machine.SetFile(specimen.DeviceDir(0)+"/fw_version/mec_fw_version", c.firmware))
		reason := testenv.Must(discoverTwice(t, machine))[1].Reason
		if !strings.Contains(reason, c.want) {
			t.Errorf("%s: want %q in %q", name, c.want, reason)
		}
	}
}

func TestAHalfInitialisedNode(t *testing.T) {
	hidden := specimen.MI210.With(func(c *specimen.Card) { c.Hidden = true })
	unreadable := device{State: "unreadable", Target: "gfx90a", MiB: 65520}
	for name, c := range map[string]struct {
		cards []specimen.Card
		want  []device // nil for an error
	}{
		"beside a good GPU": {
			cards: []specimen.Card{specimen.MI210, withoutNode(specimen.MI210)},
			want:  []device{readyMI210, unreadable},
		},
		"beside its like, hidden": {
			cards: []specimen.Card{hidden, withoutNode(specimen.MI210)},
			want:  []device{{State: "hidden", Target: mi210Target, MiB: 65520}, unreadable},
		},
		"beside another kind, hidden": {cards: []specimen.Card{withoutNode(specimen.RX6700XT), hidden}},
		"of no card":                  {cards: []specimen.Card{specimen.MI210}},
	} {
		machine := specimen.Machine(c.cards...)
		const properties = "cpu_cores_count 0\nsimd_count 416\nvendor_id 0\ndevice_id 0\ndrm_render_minor 0\n"
		testenv.Check(t, machine.SetFile(specimen.Topology+"/nodes/2/properties", properties))
		host, err := topology.Discover(machine)
		testenv.Equal(t, name+" is an error", err != nil, c.want == nil)
		if err == nil {
			testenv.Equal(t, name, devicesOf(host), c.want)
		}
	}
}

func TestLinksThatLeadNowhereAreAnError(t *testing.T) {
	for _, c := range []struct {
		card    specimen.Card
		removed string
	}{
		{card: specimen.MI210, removed: "sys/devices"},
		{card: specimen.MI210, removed: "sys/devices/virtual"},
		{card: specimen.HD5870, removed: "sys/devices"},
	} {
		root := specimen.Folder(t, specimen.Machine(c.card))
		testenv.Check(t, os.RemoveAll(filepath.Join(root, c.removed)))
		_, err := discoverTwice(t, sysfs.Dir(root))
		if err == nil || !strings.Contains(err.Error(), "lead nowhere") {
			t.Errorf("without %s: %v", c.removed, err)
		}
	}
}

func TestACardThatIsBeingUnpluggedIsNoError(t *testing.T) {
	root := specimen.Folder(t, specimen.Machine(specimen.HD5870.Times(2)...))
	testenv.Check(t, os.RemoveAll(filepath.Join(root, specimen.DeviceDir(1))))
	testenv.Equal(t, "cards", len(testenv.Must(discoverTwice(t, sysfs.Dir(root)))), 1)
}

func TestLinksAreKnownOnlyIfAllWereRead(t *testing.T) {
	const links = specimen.Topology + "/nodes/1/io_links"
	for file, want := range map[string]bool{
		"sys/unrelated":         true,
		links:                   false,
		links + "/2/properties": false,
		specimen.Topology + "/nodes/3/properties": false, // a peer is hidden
	} {
		machine := specimen.Machine(specimen.MI300X.Times(3)...)
		testenv.Check(t, machine.SetError(file, syscall.EPERM))
		testenv.Equal(t, file, testenv.Must(topology.Discover(machine)).GPUs[0].AllLinksKnown, want)
	}
}
