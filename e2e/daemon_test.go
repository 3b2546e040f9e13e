package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// programBehind returns a script that runs gpu-agent behind a command, such as setpriv.
func programBehind(t *testing.T, command string) string {
	script := "#!/bin/sh\nexec " + command + " " + testenv.Program(t) + ` "$@"` + "\n"
	path := specimen.Write(t, filepath.Join(testenv.Scratch, t.Name()), script)
	testenv.Check(t, os.Chmod(path, 0o755))
	return path
}

func TestTooFewWatches(t *testing.T) {
	// The limit is that of a user namespace of its own, and the machine's stays as it is.
	gpuAgent := programBehind(t, `unshare -Ur sh -ec 'echo 1 > /proc/sys/user/max_inotify_watches; exec "$0" "$@"'`)
	root := newRoot(t, "mi210", "gfx90a")
	agent := testenv.Serve(t, gpuAgent, "--host", root)
	awaitMetrics(t, agent, `task_failing{task="watch-software"} 1`, `verdict="loads"} 1`)
	time.Sleep(2 * time.Second) // past the second pass that follows any new watch
	replaceRocBLAS(t, root, "gfx942")
	awaitMetrics(t, agent, `verdict="fails"} 1`)
}

func TestAHungSensor(t *testing.T) {
	// Opening a pipe that has no writer blocks, as a read in a hung driver does.
	root := newRoot(t, "mi300x-x8", "gfx942")
	sensor := root + "/" + specimen.DeviceDir(3) + "/gpu_busy_percent"
	testenv.Check(t, os.Remove(sensor))
	testenv.Check(t, syscall.Mkfifo(sensor, 0o600))

	agent := testenv.Serve(t, testenv.Program(t), "--host", root)
	awaitMetrics(t, agent,
		`healthy{pci="`+specimen.Address(3)+`",reason="sensor-hang"} 0`,
		`power_watts{pci="`+specimen.Address(4))
	testenv.Eventually(t, func() error {
		return contains(testenv.Must(testenv.Get(agent.URL)), "gpu-agent/state=sensor-hang")
	})
	testenv.Equal(t, "exit status", agent.Stop(syscall.SIGTERM), 0)
}

func TestALogThatNobodyReads(t *testing.T) {
	for name, spoil := range map[string]func(reader, writer *os.File){
		"its reader has gone": func(reader, _ *os.File) { testenv.Check(t, reader.Close()) },
		"its pipe is full": func(_, writer *os.File) {
			size := testenv.Must(unix.FcntlInt(writer.Fd(), unix.F_GETPIPE_SZ, 0))
			testenv.Must(writer.Write(make([]byte, size)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			reader, writer, err := os.Pipe()
			testenv.Check(t, err)
			defer reader.Close()
			defer writer.Close()
			spoil(reader, writer)

			root := newRoot(t, "mi210", "gfx90a")
			file := t.TempDir() + "/labels"
			cmd := exec.CommandContext(t.Context(), testenv.Program(t),
				"serve", "--host", root, "--nfd-file", file, "--web.listen-address", testenv.Address(t))
			cmd.Stderr = writer
			testenv.Check(t, cmd.Start())
			awaitVerdict := func(verdict string) {
				testenv.Eventually(t, func() error {
					data, _ := os.ReadFile(file) // it is not there at first
					return contains(string(data), "stack.system="+verdict)
				})
			}
			awaitVerdict("loads")
			replaceRocBLAS(t, root, "gfx942")
			awaitVerdict("fails")
			testenv.Check(t, cmd.Process.Signal(syscall.SIGTERM))
			testenv.Check(t, cmd.Wait())
		})
	}
}

func TestSlowClientsLockNobodyOut(t *testing.T) {
	agent := testenv.Serve(t, testenv.Program(t), "--host", newRoot(t, "mi300x-x8-cpx", "gfx942"))
	defer testenv.SlowClients(t, 256, agent.URL, "/metrics", "/status.json", "/")()
	openFiles := func() int {
		return len(testenv.Must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", agent.Process.Process.Pid))))
	}
	const connections = 48 // docs/limits.md
	testenv.Eventually(t, func() error {
		if openFiles() < connections {
			return errors.New("the slow clients have not all come")
		}
		return nil
	})
	for _, path := range []string{"/metrics", "/healthz", "/readyz"} {
		http.DefaultClient.CloseIdleConnections()
		testenv.Must(testenv.Get(agent.URL + path))
	}
	const otherFiles = 40
	if count := openFiles(); count > connections+otherFiles {
		t.Errorf("%d files are open", count)
	}
}
