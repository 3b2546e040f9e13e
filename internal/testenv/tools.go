package testenv

import (
	"strings"
	"testing"
)

// Corpus returns the root of a set of real ROCm packages. tools/corpus names the sets.
func Corpus(t testing.TB, set string) string {
	t.Helper()
	Integration(t)
	return strings.TrimSpace(Run(t, Repo("tools", "corpus"), set))
}

// Wheel returns the path of a real wheel. tools/wheels.tsv names them.
func Wheel(t testing.TB, name string) string {
	t.Helper()
	Integration(t)
	return strings.TrimSpace(Run(t, Repo("tools", "wheels"), name))
}

// Oracle runs tools/oracle/oracle, which questions real ROCm runtimes, and returns its output.
func Oracle(t testing.TB, args ...string) string {
	t.Helper()
	Integration(t)
	return Run(t, Repo("tools", "oracle", "oracle"), args...)
}

// MakeHost writes the sysfs of a machine with tools/mkhost, and returns the folder that holds sys/.
// The arguments are that tool's, as in "mi300x:8".
func MakeHost(t testing.TB, args ...string) string {
	t.Helper()
	dir := t.TempDir()
	Run(t, "python3", append([]string{Repo("tools", "mkhost"), dir}, args...)...)
	return dir
}
