package main

import (
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestVersionsTakePythonsNormalForm(t *testing.T) {
	for version, want := range map[string]string{
		"0.1.0":         "0.1.0",
		"1.20.3-rc.1":   "1.20.3rc1",
		"1.2.3-rc2":     "1.2.3rc2",
		"1.2.3-alpha.4": "1.2.3a4",
		"1.2.3-beta.10": "1.2.3b10",
	} {
		testenv.Equal(t, version, testenv.Must(pythonVersion(version)), want)
	}
}

func TestWhatAWheelCannotStateIsRefused(t *testing.T) {
	// Python would take 1.2.3-1 for a release after 1.2.3, and not for one before it.
	for _, version := range []string{"", "1.2", "1.2.3-1", "1.2.3-nightly", "1.2.3+abc"} {
		if _, err := newRelease(version, "amd64"); err == nil {
			t.Errorf("the version %q is accepted", version)
		}
	}
	if _, err := newRelease("1.2.3", "riscv64"); err == nil {
		t.Error("riscv64 is accepted")
	}
}
