package testenv

import (
	"bufio"
	"os"
	"testing"
)

func TestSandboxIsClosedAndEndsWithItsCaller(t *testing.T) {
	Integration(t)
	const script = `
		set -e
		mkdir -p "$(dirname "$0")"
		echo inside >"$0"
		echo interfaces that are up: $(ip -brief link show up | cut -d " " -f 1)
		sleep infinity`
	file := t.TempDir() + "/file"
	Check(t, os.WriteFile(file, []byte("outside"), 0o600))
	work := newWorkFolder(t)
	cmd, lifeline := sandbox(t, work, "sh", "-c", script, file)
	cmd.Stderr = t.Output()
	output := bufio.NewReader(Must(cmd.StdoutPipe()))
	Check(t, cmd.Start())

	network, err := output.ReadString('\n')
	Check(t, err)
	Equal(t, "the network", network, "interfaces that are up: lo\n")
	Equal(t, "a file that was written inside", string(Must(os.ReadFile(file))), "outside")
	if len(cgroupsOf(work)) == 0 {
		t.Error("the sandbox has no cgroups")
	}

	Check(t, lifeline.Close())
	Check(t, cmd.Wait())
	expectNothingLeft(t, work)
}
