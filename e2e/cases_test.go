package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// TestCases runs the scripts of testdata/cases. Each lays out some software and states its verdict.
func TestCases(t *testing.T) {
	const folder = "testdata/cases/"
	program := testenv.Program(t)
	scripts := testenv.Must(filepath.Glob(folder + "*/*.sh"))
	if len(scripts) == 0 {
		t.Fatal("no cases in " + folder)
	}
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(strings.TrimPrefix(script, folder), ".sh"), func(t *testing.T) {
			out, status := try(t, "env", "GPU_AGENT="+program, "bash", script)
			t.Log(out)
			testenv.Equal(t, "exit status", status, 0)
		})
	}
}
