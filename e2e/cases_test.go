package e2e

import (
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// TestReferenceCases runs the cases of the reference data: input that is easily passed over, stand-ins
// for real stacks, and the wheels that AMD and others publish.
func TestReferenceCases(t *testing.T) {
	for _, folder := range []string{"silent", "stacks", "wheels"} {
		t.Run(folder, func(t *testing.T) {
			program := testenv.Program(t)
			runner := "testdata/cases/run"
			out, status := try(t, "bash", runner, program, "testdata/cases/"+folder)
			if status != 0 {
				t.Error(out)
			}
		})
	}
}
