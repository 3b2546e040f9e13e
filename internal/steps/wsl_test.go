package steps

import (
	"testing"
	"testing/fstest"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
)

func TestGPUsCannotBeSeenOnWSL(t *testing.T) {
	for device, want := range map[string]compat.Verdict{"dev/dxg": compat.Unknown, "dev/null": compat.NoGPU} {
		machine := ReadSysfs(ThisMachine, fstest.MapFS{"sys/kernel/notes": {}, device: {}})
		testenv.Equal(t, device, compat.Check(machine, &software.Stack{}).Verdict, want)
	}
}
