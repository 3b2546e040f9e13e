package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestHealthEndsAlthoughAReadBlocks(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"gpu_busy_percent":          "health of 1 of 2 AMD GPUs unknown at " + specimen.Address(1),
		"current_compute_partition": "health of the AMD GPUs unknown",
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			// Opening a pipe that has no writer blocks, as a read in a hung driver does.
			root := specimen.Folder(t, specimen.Machine(specimen.MI300X.Times(2)...))
			path := root + "/" + specimen.DeviceDir(1) + "/" + file
			testenv.Check(t, os.Remove(path))
			testenv.Check(t, syscall.Mkfifo(path, 0o600))

			got := try(t, "health", "--host", root)
			firstLine, _, _ := strings.Cut(got.Out, "\n")
			testenv.Equal(t, "status", got.Status, exitUnknown)
			testenv.Equal(t, "first line", firstLine, want)
		})
	}
}
