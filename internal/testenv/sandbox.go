package testenv

import (
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// workVariable is set only inside the sandbox. It names the folder with what was built for it.
const workVariable = "GPU_AGENT_SANDBOX_WORK"

// newWorkFolder returns a folder for sandbox.sh, which names its cgroups after it.
func newWorkFolder(t *testing.T) string {
	work := Must(os.MkdirTemp("", "gpu-agent-sandbox"))
	t.Cleanup(func() { Check(t, os.RemoveAll(work)) })
	return work
}

// sandbox returns a command that runs in the sandbox, and the pipe that keeps the sandbox alive. The
// kernel closes that pipe if this process is killed.
func sandbox(t *testing.T, work string, command ...string) (*exec.Cmd, io.Closer) {
	args := append([]string{Repo("tools", "cluster", "sandbox.sh"), work, Repo()}, command...)
	cmd := exec.CommandContext(t.Context(), "bash", args...)
	// In a session of its own, the script is spared by a signal to our process group, and can clean up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline := Must(cmd.StdinPipe())
	cmd.Cancel = lifeline.Close
	return cmd, lifeline
}

// InSandbox runs a test in a throw-away copy of the system, which tools/cluster/sandbox.sh makes. First,
// build puts what the test needs into a folder. Then the calling test is started again inside the
// sandbox, where test gets that folder. It needs root and cgroup v1.
//
// The test must have "Sandbox" in its name, so that "go test -skip Sandbox" runs on other machines.
func InSandbox(t *testing.T, build, test func(t *testing.T, work string)) {
	function, _, _ := strings.Cut(t.Name(), "/")
	if !strings.Contains(function, "Sandbox") {
		t.Fatalf(`%s needs the sandbox, so it must have "Sandbox" in its name`, function)
	}
	Integration(t)
	work := os.Getenv(workVariable)
	if work != "" {
		test(t, work)
		return
	}
	work = newWorkFolder(t)
	build(t, work)
	Run(t, "cp", Must(os.Executable()), work+"/test")

	cmd, _ := sandbox(t, work, "GPU_AGENT_INTEGRATION=1", workVariable+"="+work,
		work+"/test", "-test.v", "-test.parallel=16", "-test.run", narrowedTo(t))
	cmd.Stdout = t.Output()
	cmd.Stderr = cmd.Stdout
	Check(t, cmd.Run())
	expectNothingLeft(t, work)
}

// narrowedTo returns a pattern for the calling test, and for those of its subtests that -run names.
func narrowedTo(t *testing.T) string {
	_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	return "^" + t.Name() + "$/" + subtests
}

// expectNothingLeft checks that a sandbox's folder and cgroups are gone. A cgroup that holds a process
// cannot be removed, so its processes are gone too.
func expectNothingLeft(t *testing.T, work string) {
	_, err := os.Stat(work)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is still there: %v", work, err)
	}
	Equal(t, "cgroups that are left", cgroupsOf(work), nil)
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
