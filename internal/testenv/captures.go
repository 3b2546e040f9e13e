package testenv

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// CaptureFile returns the path of a file among the captures, which are recordings of real machines.
// They are other people's data, so they lie outside the repository: in the folder "captures" of
// $GPU_AGENT_SHARED, or else of ../shared.
//
// The test must have "Capture" in its name, so that "go test -skip Capture" runs without them.
func CaptureFile(t testing.TB, elem ...string) string {
	t.Helper()
	Check(t, checkCaptureTestName(t.Name()))
	root := cmp.Or(os.Getenv("GPU_AGENT_SHARED"), Repo("..", "shared"))
	path := filepath.Join(root, "captures", filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		skipOrFail(t, err)
	}
	return path
}

// checkCaptureTestName looks only at the name of the test function, as -run and -skip do.
func checkCaptureTestName(name string) error {
	function, _, _ := strings.Cut(name, "/")
	if !strings.Contains(function, "Capture") {
		return fmt.Errorf(`%s reads the captures, so it must have "Capture" in its name`, function)
	}
	return nil
}

// Capture unpacks the sysfs capture of a real machine and returns the folder that holds sys/.
func Capture(t testing.TB, name string) string {
	t.Helper()
	dir := t.TempDir()
	Run(t, "tar", "-C", dir, "-xzf", CaptureFile(t, name, "sys.tar.gz"))
	return dir
}

// Captures returns the names of the captures that hold a sysfs tree.
func Captures(t testing.TB) []string {
	t.Helper()
	var names []string
	for _, archive := range Must(filepath.Glob(filepath.Join(CaptureFile(t), "*", "sys.tar.gz"))) {
		names = append(names, filepath.Base(filepath.Dir(archive)))
	}
	if len(names) == 0 {
		t.Fatal("no captures")
	}
	return names
}
