package main

import (
	"bytes"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestFixturesAreSnapshotsOfTheirSpecimens(t *testing.T) {
	for name, cards := range specimen.Fixtures {
		var whole bytes.Buffer
		testenv.Check(t, specimen.Machine(cards...).Encode(&whole))
		host := specimen.Write(t, t.TempDir()+"/whole", whole.Bytes())
		testenv.Golden(t, specimen.Fixture(name), output(t, "snapshot", "--host", host))
	}
}

// replays checks that a machine and its snapshot, also once extracted, give the same answers. It
// returns the snapshot's file.
func replays(t *testing.T, host string) string {
	t.Helper()
	file := recordToFile(t, host)
	folder := t.TempDir()
	output(t, "snapshot", "--host", file, "--extract", folder)

	want := answersOn(t, host)
	testenv.Equal(t, "on the snapshot", answersOn(t, file), want)
	testenv.Equal(t, "once extracted", answersOn(t, folder), want)
	return file
}

// recordToFile saves a machine's snapshot as an editor on Windows would.
func recordToFile(t *testing.T, host string) string {
	snapshot := output(t, "snapshot", "--host", host)
	return specimen.Write(t, t.TempDir()+"/snapshot", "\ufeff"+strings.ReplaceAll(snapshot, "\n", "\r\n"))
}

func TestCapturedMachinesReplay(t *testing.T) {
	for _, name := range testenv.Captures(t) {
		t.Run(name, func(t *testing.T) {
			checkInvariants(t, replays(t, testenv.Capture(t, name)))
		})
	}
}

func TestSyntheticMachinesReplay(t *testing.T) {
	for _, args := range []string{"mi300x:2", "mi300x:2 --partition cpx", "raphael rx7900xtx mi250x:2 renoir"} {
		t.Run(args, func(t *testing.T) {
			checkInvariants(t, replays(t, testenv.MakeHost(t, strings.Fields(args)...)))
		})
	}
}

func TestMachinesInTroubleReplay(t *testing.T) {
	second := specimen.DeviceDir(1)
	for name, changes := range map[string]specimen.Tree{
		"a virtual function":     {second + "/physfn": "-> ../../pci0000:05/" + specimen.Address(0)},
		"a card off the bus":     {second + "/current_link_width": "63\n"},
		"an uncorrectable error": {second + "/ras/umc_err_count": "ue: 1\nce: 0\n"},
		"a garbled sensor":       {second + "/gpu_busy_percent": "?\n"},
		"a failed resume":        {second + "/power/runtime_status": "error\n"},
	} {
		t.Run(name, func(t *testing.T) {
			replays(t, changes.In(t, specimen.Folder(t, specimen.Machine(specimen.MI300X.Times(2)...))))
		})
	}
	t.Run("WSL", func(t *testing.T) {
		devices := specimen.Tree{"dev/dxg": "", "dev/alice/x": ""}
		file := replays(t, devices.In(t, specimen.Folder(t, specimen.Machine())))
		testenv.Equal(t, "names another device", strings.Contains(specimen.Read(t, file), "alice"), false)
	})
}

func TestErrorsReplay(t *testing.T) {
	for _, name := range []string{
		specimen.DeviceDir(1) + "/vendor",
		specimen.DeviceDir(1) + "/ras",
		specimen.DeviceDir(1) + "/ras/umc_err_count",
		specimen.DeviceDir(1) + "/gpu_metrics",
		specimen.DeviceDir(1) + "/hwmon",
		specimen.DeviceDir(1) + "/driver",
		specimen.Topology + "/nodes/2/properties",
		specimen.Topology + "/nodes",
		"sys/class/drm",
		"sys/class/drm/renderD128",
	} {
		t.Run(name, func(t *testing.T) {
			machine := specimen.Machine(specimen.MI300X.Times(2)...)
			testenv.Check(t, machine.SetError(name, syscall.EIO))
			var whole bytes.Buffer
			testenv.Check(t, machine.Encode(&whole))
			host := specimen.Write(t, t.TempDir()+"/whole", whole.Bytes())
			testenv.Equal(t, "answers", answersOn(t, recordToFile(t, host)), answersOn(t, host))
		})
	}
}

func TestASnapshotIsSafeToShare(t *testing.T) {
	machine := specimen.Machine(specimen.MI300X.Times(2)...)
	testenv.Check(t, machine.SetFile(specimen.Procs+"/31337/vram_7001", "4096\n"))
	for _, name := range []string{"etc/machine-id", "proc/sys/kernel/random/boot_id", "sys/class/dmi/id/product_name"} {
		testenv.Check(t, machine.SetFile(name, "SERIAL\n"))
	}
	testenv.Check(t, machine.SetFile("proc/sys/kernel/osrelease", "6.12.9-SERIAL\n"))
	snapshot := specimen.Read(t, replays(t, specimen.Folder(t, machine)))
	secrets := []string{"SERIAL", "9c41f0e2d8a37b0", "1125954540", "1627281", "31337", "pcie_bw", "xgmi_error"}
	for _, secret := range secrets {
		if strings.Contains(snapshot, secret) {
			t.Errorf("the snapshot holds %q", secret)
		}
	}
}

// The file must never be written again: it stands for what users have stored.
func TestFormatVersion1StaysReadable(t *testing.T) {
	labels := output(t, "labels", "--host", testenv.Repo("testdata", "sysfs", "format-1.snapshot"))
	for _, want := range []string{"target=gfx942\n", "count=3\n", "state=ready\n", "source=pci\n"} {
		if !strings.Contains(labels, want) {
			t.Errorf("no %q in:\n%s", want, labels)
		}
	}
	if strings.Contains(labels, "partition=") {
		t.Errorf("a partition in:\n%s", labels)
	}
}
