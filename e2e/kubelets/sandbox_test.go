// Package kubelets tests the chart on a cluster of real kubelets, with sysfs trees in place of GPUs.
//
// The test builds the image, and then runs itself again inside tools/cluster/sandbox.sh. There it starts
// the control plane and the registries, and each node with node.sh. It needs root and cgroup v1.
package kubelets

import (
	"bufio"
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// workVariable is set only inside the sandbox. It names the folder with what was built for it.
const workVariable = "GPU_AGENT_SANDBOX_WORK"

// newWorkFolder returns a folder for sandbox.sh, which names its cgroups after it.
func newWorkFolder(t *testing.T) string {
	work := testenv.Must(os.MkdirTemp("", "gpu-agent-sandbox"))
	t.Cleanup(func() { testenv.Check(t, os.RemoveAll(work)) })
	return work
}

// sandbox returns a command that runs in the sandbox, and the pipe that keeps the sandbox alive. The
// kernel closes that pipe if this process is killed.
func sandbox(t *testing.T, work string, command ...string) (*exec.Cmd, io.Closer) {
	args := append([]string{testenv.Repo("tools", "cluster", "sandbox.sh"), work, testenv.Repo()}, command...)
	cmd := exec.CommandContext(t.Context(), "bash", args...)
	// In a session of its own, the script is spared by a signal to our process group, and can clean up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline := testenv.Must(cmd.StdinPipe())
	cmd.Cancel = lifeline.Close
	return cmd, lifeline
}

// rerunInSandbox builds what the cluster needs, and runs the calling test again inside the sandbox.
func rerunInSandbox(t *testing.T) {
	work := newWorkFolder(t)
	buildImage(t, work)
	testenv.Run(t, "cp", testenv.Must(os.Executable()), work+"/test")

	cmd, _ := sandbox(t, work, "GPU_AGENT_INTEGRATION=1", workVariable+"="+work,
		work+"/test", "-test.v", "-test.parallel=16", "-test.run", narrowedTo(t))
	cmd.Stdout = t.Output()
	cmd.Stderr = cmd.Stdout
	testenv.Check(t, cmd.Run())
	expectNothingLeft(t, work)
}

// narrowedTo returns a pattern for the calling test, and for those of its subtests that -run names.
func narrowedTo(t *testing.T) string {
	_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	return "^" + t.Name() + "$/" + subtests
}

// buildImage writes the image as deploy/release does, for this architecture alone, to WORK/image.
func buildImage(t *testing.T, work string) {
	binaries := work + "/" + runtime.GOARCH
	testenv.Run(t, "env", "CGO_ENABLED=0", "go", "build", "-C", testenv.Repo(), "-trimpath", "-ldflags=-s -w",
		"-o", binaries+"/", "./cmd/...")
	testenv.Run(t, "go", "run", "-C", testenv.Repo(), "./deploy/mkimage",
		work+"/image", imageTag, runtime.GOARCH+"="+binaries)
}

// expectNothingLeft checks that a sandbox's folder and cgroups are gone. A cgroup that holds a process
// cannot be removed, so its processes are gone too.
func expectNothingLeft(t *testing.T, work string) {
	_, err := os.Stat(work)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is still there: %v", work, err)
	}
	testenv.Equal(t, "cgroups that are left", cgroupsOf(work), nil)
}

func cgroupsOf(work string) []string {
	var found []string
	// Other programs' cgroups come and go during the walk, so its errors mean nothing.
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == filepath.Base(work) {
			found = append(found, path)
		}
		return nil
	})
	return found
}

func TestSandboxIsClosedAndEndsWithItsCaller(t *testing.T) {
	testenv.Integration(t)
	const script = `
		set -e
		mkdir -p "$(dirname "$0")"
		echo inside >"$0"
		echo interfaces that are up: $(ip -brief link show up | cut -d " " -f 1)
		sleep infinity`
	file := specimen.Write(t, t.TempDir()+"/file", "outside")
	work := newWorkFolder(t)
	cmd, lifeline := sandbox(t, work, "sh", "-c", script, file)
	cmd.Stderr = t.Output()
	output := bufio.NewReader(testenv.Must(cmd.StdoutPipe()))
	testenv.Check(t, cmd.Start())

	network, err := output.ReadString('\n')
	testenv.Check(t, err)
	testenv.Equal(t, "the network", network, "interfaces that are up: lo\n")
	testenv.Equal(t, "a file that was written inside", specimen.Read(t, file), "outside")
	if len(cgroupsOf(work)) == 0 {
		t.Error("the sandbox has no cgroups")
	}

	testenv.Check(t, lifeline.Close())
	testenv.Check(t, cmd.Wait())
	expectNothingLeft(t, work)
}
