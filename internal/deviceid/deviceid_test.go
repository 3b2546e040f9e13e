package deviceid_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/deviceid"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/topology"
)

func learn(t *testing.T, table *deviceid.Table, machine string) {
	t.Helper()
	host, err := topology.Discover(testenv.Must(sysfs.Open(machine)))
	testenv.Check(t, err)
	testenv.Check(t, table.Learn(machine, host))
}

// save writes a machine as a snapshot, which unlike a folder can hide KFD's nodes.
func save(t *testing.T, machine *sysfs.Snapshot) string {
	var text bytes.Buffer
	testenv.Check(t, machine.Encode(&text))
	return specimen.Write(t, t.TempDir()+"/snapshot", text.Bytes())
}

func machineOf(t *testing.T, cards ...specimen.Card) string {
	return save(t, specimen.Machine(cards...))
}

func cpx(hidden bool) specimen.Card {
	return specimen.MI300X.With(func(c *specimen.Card) {
		c.Mode = "CPX"
		c.Hidden = hidden
	})
}

// found returns the devices of those names that have one.
func found(find func(string) (deviceid.Device, bool), names ...string) map[string]deviceid.Device {
	devices := map[string]deviceid.Device{}
	for _, name := range names {
		device, known := find(name)
		if known {
			devices[name] = device
		}
	}
	return devices
}

func TestNamesWithAndWithoutKFD(t *testing.T) {
	for _, hidden := range []bool{false, true} {
		t.Run(fmt.Sprint("hidden=", hidden), func(t *testing.T) {
			var table deviceid.Table
			learn(t, &table, machineOf(t, cpx(hidden).Times(2)...))

			got := found(table.ByPluginID,
				"0000:25:00.0", "amdgpu_xcp_6", "amdgpu_xcp_7", "amdgpu_xcp_14", "0000:00:00.0", "")
			testenv.Equal(t, "the plugin's ids", got, map[string]deviceid.Device{
				"0000:25:00.0": {PCI: "0000:25:00.0"},
				"amdgpu_xcp_6": {PCI: "0000:05:00.0", Partition: 7},
				"amdgpu_xcp_7": {PCI: "0000:25:00.0", Partition: 1},
			})
			got = found(table.ByDRAName, "gpu-1-128", "gpu-12-139", "gpu-17-144", "gpu-128", "gpu-1-128-vf", "")
			testenv.Equal(t, "the DRA driver's names", got, map[string]deviceid.Device{
				"gpu-1-128":  {PCI: "0000:05:00.0"},
				"gpu-12-139": {PCI: "0000:25:00.0", Partition: 3},
			})
		})
	}
}

func TestAnotherVendorsNodeEndsACardsPartitions(t *testing.T) {
	machine := specimen.Machine(cpx(true).With(func(c *specimen.Card) { c.Dies = 2 }))
	parents := map[string]string{"renderD130": "pci0000:70/0000:70:00.0", "renderD131": "platform/amdgpu_xcp_9"}
	for node, parent := range parents {
		testenv.Check(t, machine.SetLink("sys/class/drm/"+node, "../../devices/"+parent+"/drm/"+node))
	}
	var table deviceid.Table
	learn(t, &table, save(t, machine))
	testenv.Equal(t, "ids", table.PluginIDs("0000:05:00.0"), []string{"0000:05:00.0", "amdgpu_xcp_0"})
}

func TestALostCardKeepsItsNames(t *testing.T) {
	dpx := specimen.MI300X.With(func(c *specimen.Card) { c.Mode = "DPX" })
	var table deviceid.Table
	learn(t, &table, machineOf(t, dpx, dpx))
	learn(t, &table, machineOf(t, dpx))
	testenv.Equal(t, "ids", table.PluginIDs("0000:25:00.0"), []string{"0000:25:00.0", "amdgpu_xcp_7"})
	testenv.Equal(t, "names", found(table.ByDRAName, "gpu-10-137"), map[string]deviceid.Device{
		"gpu-10-137": {PCI: "0000:25:00.0", Partition: 1},
	})
}
