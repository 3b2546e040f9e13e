package main

import (
	"bytes"
	"regexp"
	"strings"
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

// replays checks that a machine and its snapshot, also once extracted, give the same results. It
// returns the snapshot.
func replays(t *testing.T, host string) string {
	t.Helper()
	snapshot := output(t, "snapshot", "--host", host)
	savedOnWindows := "\ufeff" + strings.ReplaceAll(snapshot, "\n", "\r\n")
	file := specimen.Write(t, t.TempDir()+"/snapshot", savedOnWindows)
	folder := t.TempDir()
	output(t, "snapshot", "--host", file, "--extract", folder)

	for _, args := range [][]string{
		{"list", "-o", "json"},
		{"labels", "--amd-labels"},
		{"check", "-o", "json", "--runtime", "6.4", specimen.Sample("libplain22.so")},
		{"check", "-o", "json", specimen.Sample("libplain15_v4.so")},
	} {
		want := resultOn(t, host, args)
		testenv.Equal(t, strings.Join(args, " ")+", on the snapshot", resultOn(t, file, args), want)
		testenv.Equal(t, strings.Join(args, " ")+", once extracted", resultOn(t, folder, args), want)
	}
	return snapshot
}

// resultOn returns a command's result on a host, less the host's path and the UUIDs, which a
// snapshot does not keep.
func resultOn(t *testing.T, host string, args []string) outcome {
	uuids := regexp.MustCompile(`\s*"uuid": "[^"]*",|"ROCR_VISIBLE_DEVICES":"[^"]*"`)
	got := try(t, append(args, "--host", host)...)
	return outcome{Status: got.Status, Out: uuids.ReplaceAllString(strings.ReplaceAll(got.Out, host, ""), "")}
}

func TestCapturedMachinesReplay(t *testing.T) {
	realID := regexp.MustCompile(`(unique|hive)_id \d{3}`)
	for _, name := range testenv.Captures(t) {
		t.Run(name, func(t *testing.T) {
			snapshot := replays(t, testenv.Capture(t, name))
			if id := realID.FindString(snapshot); id != "" {
				t.Errorf("the snapshot holds %q", id)
			}
		})
	}
}

func TestASnapshotIsSafeToShare(t *testing.T) {
	machine := specimen.Machine(specimen.MI300X.Times(2)...)
	testenv.Check(t, machine.SetFile(specimen.Procs+"/31337/vram_7001", "4096\n"))
	snapshot := replays(t, specimen.Folder(t, machine))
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
