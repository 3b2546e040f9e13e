// Package testenv finds what tests need from outside the repository: programs, real ROCm
// libraries, and the captures of real machines.
//
// A plain "go test" needs none of it. With GPU_AGENT_INTEGRATION=1, as .ci/run sets it, the
// slow tests run too, and anything that is missing fails the test instead of skipping it.
package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func integration() bool { return os.Getenv("GPU_AGENT_INTEGRATION") == "1" }

// Integration skips the test unless the slow tests were asked for.
func Integration(t testing.TB) {
	t.Helper()
	if !integration() {
		t.Skip("needs servers or downloads: set GPU_AGENT_INTEGRATION=1")
	}
}

// skipOrFail ends a test that lacks something from outside the repository.
func skipOrFail(t testing.TB, err error) {
	t.Helper()
	if integration() {
		t.Fatal(err)
	}
	t.Skip(err)
}

// Repo returns the absolute path of a file of the repository.
func Repo(elem ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", filepath.Join(elem...))
}
