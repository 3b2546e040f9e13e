package node

import (
	"io/fs"
	"regexp"
	"runtime"

	"github.com/gpu-agent/gpu-agent/internal/deviceid"
	"github.com/gpu-agent/gpu-agent/internal/steps"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
	"github.com/gpu-agent/gpu-agent/topology"
)

// Record returns a snapshot of all that gpu-agent reads in a sysfs, but for what tells of processes or
// identifies the machine. The version is gpu-agent's own, for a note.
func Record(root fs.FS, version string) (*sysfs.Snapshot, error) {
	recorder := sysfs.NewRecorder(root)
	host := readEverything(recorder)
	snapshot := recorder.Snapshot()

	// A copy of a snapshot gets no notes, since they would not be about its machine.
	if _, isCopy := root.(*sysfs.Snapshot); isCopy {
		snapshot.Notes = nil
	} else {
		snapshot.Notes = append(originNotes(root, version), snapshot.Notes...)
	}
	// The other device files could identify the machine, so their folder is not recorded.
	if len(host.GPUs) == 0 && steps.IsWSL(root) {
		return snapshot, snapshot.SetFile("dev/dxg", "")
	}
	return snapshot, nil
}

// readEverything reads what discovery, the sockets, health and the metrics do. It drops their errors,
// which are recorded with the rest, and are met again by whoever reads the snapshot.
func readEverything(root fs.FS) *topology.Host {
	host, _ := topology.Discover(root)
	_ = new(deviceid.Table).LearnFrom(root, host)

	var cards []string
	for _, card := range host.Cards() {
		topology.HasPhysicalFunction(root, card.PCI)
		cards = append(cards, card.PCI)
	}
	var sampler telemetry.Sampler
	sampler.SetHost(root, host)
	sampler.Check(cards) // A checkup reads all that a scrape does, and more.
	return host
}

// kernelNumbers matches the start of a kernel's release, as in 6.8.0-45 or 5.14.0-427.13.1.el9_4. The
// rest is free text, which whoever builds a kernel often sets to a name.
const kernelNumbers = `^\d+(\.\d+)+(-(rc)?\d+(\.\d+)*\b)?(\.(el|fc)\d+(_\d+)?)?`

// originNotes says what took the snapshot, and under which kernel.
func originNotes(root fs.FS, version string) []string {
	notes := []string{"taken by: gpu-agent " + version + " for " + runtime.GOARCH}
	release := regexp.MustCompile(kernelNumbers).FindString(attr.Text(root, "proc/sys/kernel/osrelease"))
	if release != "" {
		notes = append(notes, "kernel: "+release)
	}
	return notes
}
