package testenv

import (
	"runtime"
	"strings"
	"testing"
)

// OwnWheel builds this tree's wheel for this machine into a folder, and returns its path.
func OwnWheel(t testing.TB, dir string) string {
	t.Helper()
	out := Run(t, "go", "run", "-C", Repo(), "./deploy/mkwheel", dir, "1.2.3-rc.1", runtime.GOARCH, Program(t))
	return strings.TrimSpace(out)
}
