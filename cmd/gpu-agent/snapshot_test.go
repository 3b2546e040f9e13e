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
		if err := specimen.Machine(cards...).Encode(&whole); err != nil {
			t.Fatal(err)
		}
		testenv.Golden(t, specimen.Fixture(name), output(t, 0, "snapshot", "--host", specimen.Write(t, t.TempDir()+"/whole", whole.Bytes())))
	}
}

// replays checks that a machine and its snapshot, also once extracted, give the same results.
func replays(t *testing.T, host string) string {
	t.Helper()
	text := output(t, 0, "snapshot", "--host", host)
	file, folder := specimen.Write(t, t.TempDir()+"/snapshot", "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), t.TempDir()
	output(t, 0, "snapshot", "--host", file, "--extract", folder)
	uuids := regexp.MustCompile(`\s*"uuid": "[^"]*",|"ROCR_VISIBLE_DEVICES":"[^"]*"`)
	for _, args := range [][]string{
		{"list", "-o", "json"}, {"labels", "--amd-labels"},
		{"check", "-o", "json", "--runtime", "6.4", specimen.Sample("libplain22.so")}, {"check", "-o", "json", specimen.Sample("libplain15_v4.so")},
	} {
		result := func(path string) string {
			return uuids.ReplaceAllString(strings.ReplaceAll(output(t, anyStatus, append(args, "--host", path)...), path, ""), "")
		}
		testenv.Equal(t, strings.Join(args, " "), []string{result(file), result(folder)}, []string{result(host), result(host)})
	}
	return text
}

func TestRealMachinesReplay(t *testing.T) {
	for _, name := range testenv.Captures(t) {
		t.Run(name, func(t *testing.T) {
			if id := regexp.MustCompile(`(unique|hive)_id \d{3}`).FindString(replays(t, testenv.Capture(t, name))); id != "" {
				t.Errorf("the snapshot holds %q", id)
			}
		})
	}
}

func TestASnapshotIsSafeToShare(t *testing.T) {
	machine := specimen.Machine(specimen.MI300X.Times(2)...)
	_ = machine.SetFile(specimen.Procs+"/31337/vram_7001", "4096\n")
	text := replays(t, specimen.Folder(t, machine))
	for _, secret := range []string{"SERIAL", "9c41f0e2d8a37b0", "1125954540", "1627281", "31337", "pcie_bw", "xgmi_error"} {
		if strings.Contains(text, secret) {
			t.Errorf("the snapshot holds %q", secret)
		}
	}
}

// The file must never be written again: it stands for what users have stored.
func TestFormatVersion1StaysReadable(t *testing.T) {
	labels := output(t, 0, "labels", "--host", testenv.Repo("testdata", "sysfs", "format-1.snapshot"))
	for _, want := range []string{"target=gfx942\n", "count=3\n", "partition=", "state=ready\n", "source=pci\n"} {
		if strings.Contains(labels, want) == (want == "partition=") {
			t.Errorf("%q in:\n%s", want, labels)
		}
	}
}
