package e2e

import (
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// The chart's pod has only some folders of the host, so a link that is sound there may dangle here.
func TestLinksOutOfTheMountedFoldersAreUnknown(t *testing.T) {
	root := specimen.Tree{
		"opt/rocm":       "-> /mnt/rocm-7.0.0",
		"opt/rocm-6.4.0": "-> /mnt/rocm-6.4.0",
		"opt/venv":       "-> /mnt/venv",
	}.Dir(t)
	out, _ := try(t, testenv.Program(t),
		"labels", "--host", specimen.Fixture("mi210"), "--root", root, "--stack", "torch=/opt/venv")
	mustContain(t, out, "stack.system=unknown", "stack.rocm-6.4.0=unknown", "stack.torch=unknown")
}
