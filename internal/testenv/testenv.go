// Package testenv finds what tests need from outside the repository: the shared reference
// data, real ROCm libraries, and programs.
//
// A plain "go test" needs none of it. With GPU_AGENT_INTEGRATION=1, as .ci/run sets it, the
// slow tests run too, and anything that is missing fails the test instead of skipping it.
package testenv

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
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

func missing(t testing.TB, err error) {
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

// Shared returns a path in the reference data: $GPU_AGENT_SHARED, or ../shared.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	path := filepath.Join(cmp.Or(os.Getenv("GPU_AGENT_SHARED"), Repo("..", "shared")), filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		missing(t, err)
	}
	return path
}

// Tool returns the path of a program.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, err)
	}
	return path
}

// Run runs a program, which must succeed, and returns its standard output.
func Run(t testing.TB, name string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), Tool(t, name), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// Corpus returns the root of a set of real ROCm packages: debian12, debian13 or sid.
func Corpus(t testing.TB, set string) string {
	t.Helper()
	Integration(t)
	return strings.TrimSpace(Run(t, "bash", Shared(t, "tools", "corpus"), set))
}

// Capture unpacks the sysfs capture of a real machine and returns the folder that holds sys/.
func Capture(t testing.TB, name string) string {
	t.Helper()
	dir := t.TempDir()
	Run(t, "tar", "-C", dir, "-xzf", Shared(t, "captures", name, "sys.tar.gz"))
	return dir
}

// Captures returns the names of the captures that hold a sysfs tree.
func Captures(t testing.TB) []string {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(Shared(t, "captures"), "*", "sys.tar.gz"))
	if len(names) == 0 {
		t.Fatal("no captures")
	}
	for i, name := range names {
		names[i] = filepath.Base(filepath.Dir(name))
	}
	return names
}

// Scratch is a folder that lasts for as long as Main runs.
var Scratch string

// Main is the TestMain of a package that uses Scratch or Program.
func Main(m *testing.M) {
	Scratch = Must(os.MkdirTemp("", "gpu-agent-test"))
	m.Run()
	_ = os.RemoveAll(Scratch)
}

var build sync.Once

// Program builds gpu-agent once, as it is released, and returns its path.
func Program(t testing.TB) string {
	t.Helper()
	Integration(t)
	path := filepath.Join(Scratch, "gpu-agent")
	build.Do(func() {
		Run(t, "env", "CGO_ENABLED=0", "go", "build", "-C", Repo(), "-trimpath", "-ldflags=-s -w", "-o", path, "./cmd/gpu-agent")
	})
	return path
}

// Table reads a tab-separated file with a header line. It has no quoting; # starts a comment.
func Table(t testing.TB, path string) []map[string]string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var header []string
	var rows []map[string]string
	for line := range strings.Lines(string(data)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		switch {
		case strings.HasPrefix(line, "#"):
		case header == nil:
			header = fields
		default:
			row := map[string]string{}
			for i, field := range fields {
				row[header[i]] = field
			}
			rows = append(rows, row)
		}
	}
	if len(rows) == 0 {
		t.Fatalf("%s has no rows", path)
	}
	return rows
}
