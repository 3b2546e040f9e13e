package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// The nodes are named after their GPUs, of which each has two.
const (
	slurmMI210  = "mi210"
	slurmMI300X = "mi300x"
)

// slurm is a controller and its nodes. It holds the folder above each node's /sys.
type slurm map[string]string

// TestSlurmPageInSandbox runs docs/slurm.md, whose commands it takes from the page.
func TestSlurmPageInSandbox(t *testing.T) {
	build := func(t *testing.T, work string) {
		packages := filepath.Join(testenv.Must(os.UserCacheDir()), "gpu-agent", "slurm") // from .ci/setup
		testenv.Run(t, "cp", "-r", packages, testenv.Program(t), work)
	}
	testenv.InSandbox(t, build, func(t *testing.T, work string) {
		s := startSlurm(t, work)
		t.Run("constraints", s.testConstraints)
		t.Run("one kind", s.testOneKind)
		t.Run("inside a job", s.testInsideAJob)
		t.Run("health", s.testHealth)
	})
}

func shell(t *testing.T, script string, args ...string) string {
	t.Helper()
	command := append([]string{"--chdir", testenv.Repo(), "sh", "-ec", script, "sh"}, args...)
	return strings.TrimSpace(testenv.Run(t, "env", command...))
}

// exampleIn returns the first command that a section of the page shows with its output.
func exampleIn(t *testing.T, heading string) string {
	line, _, _ := strings.Cut(testenv.CodeBlocks(t, "slurm.md", heading)[0], "\n")
	return strings.TrimPrefix(line, "$ ")
}

func startSlurm(t *testing.T, work string) slurm {
	script := testenv.Repo("tools", "cluster", "slurm.sh")
	testenv.Run(t, "install", work+"/gpu-agent", "/usr/bin")
	testenv.Run(t, "bash", script, "install", work+"/slurm")

	healthCheck := testenv.CodeBlocks(t, "slurm.md", "Drain a node whose GPU is unhealthy")
	testenv.Check(t, os.Chmod(specimen.Write(t, "/etc/slurm/gpu-health", healthCheck[0]), 0o755))
	// With a check every second, the controller never gets to ping a node that has been undrained.
	config := specimen.Read(t, "/etc/slurm/slurm.conf") + strings.Replace(healthCheck[1], "=60", "=3", 1)

	s := slurm{
		slurmMI210:  specimen.Folder(t, specimen.Machine(specimen.MI210.Times(2)...)),
		slurmMI300X: specimen.Folder(t, specimen.Machine(specimen.MI300X.Times(2)...)),
	}
	names := []string{slurmMI210, slurmMI300X}
	labelsCommand, _, _ := strings.Cut(exampleIn(t, "Give the nodes features"), " --host")
	for i, name := range names {
		features := shell(t, labelsCommand+" --host "+s[name])
		config += fmt.Sprintf("NodeName=%s NodeAddr=10.1.%d.2 CPUs=1 Gres=gpu:2 Features=%s\n", name, i+1, features)
	}
	specimen.Write(t, "/etc/slurm/slurm.conf", config)

	testenv.Start(t, "slurmctld", "-D")
	for i, name := range names {
		testenv.Start(t, "bash", script, "node", name, strconv.Itoa(i+1), s[name]+"/sys")
	}
	for _, name := range names {
		awaitSlurmNode(t, name, "idle: none")
	}
	return s
}

// slurmNode returns a node's state and the reason for it.
func slurmNode(t *testing.T, name string) string {
	out, _ := try(t, "sinfo", "--noheader", "--nodes", name, "--format", "%T: %E")
	return strings.TrimSpace(out)
}

func awaitSlurmNode(t *testing.T, name string, want ...string) {
	t.Helper()
	testenv.Eventually(t, func() error { return contains(slurmNode(t, name), want...) })
}

// nodesOfJob runs a job, and returns the nodes that it ran on.
func nodesOfJob(t *testing.T, options ...string) []string {
	return slices.Sorted(strings.FieldsSeq(testenv.Run(t, "srun", append(options, "hostname")...)))
}

func (s slurm) testConstraints(t *testing.T) {
	const heading = "Send jobs where they load"
	either := shell(t, exampleIn(t, heading))
	testenv.Equal(t, "a job on two nodes", nodesOfJob(t, either, "--nodes=2"), []string{slurmMI210, slurmMI300X})

	submit := `cd "$1"; ` + testenv.CodeBlocks(t, "slurm.md", heading)[1]
	for code, node := range map[string]string{"v6_gfx942.hsaco": slurmMI300X, "v6_gfx90a.xnack_off.hsaco": slurmMI210} {
		folder := specimen.Tree{
			"a.snapshot": specimen.Read(t, specimen.Fixture("mi210")),
			"b.snapshot": specimen.Read(t, specimen.Fixture("mi300x-x8")),
			"solver":     specimen.Read(t, testenv.Repo("testdata", "code", code)),
			"job.sh":     "#!/bin/sh\nhostname >node\n",
		}.Dir(t)
		shell(t, "export SBATCH_WAIT=1; "+submit, folder)
		testenv.Equal(t, "the node for "+code, specimen.Read(t, folder+"/node"), node+"\n")
	}
}

func (s slurm) testOneKind(t *testing.T) {
	oneKind := shell(t, exampleIn(t, "Keep a job on one kind of GPU"))
	testenv.Equal(t, "nodes of a job on one", len(nodesOfJob(t, oneKind)), 1)
	// There is only one node of each kind.
	out, status := try(t, "srun", oneKind, "--nodes=2", "--immediate", "hostname")
	if status == 0 {
		t.Errorf("a job got both kinds: %s", out)
	}
	mustContain(t, out, "Unable to allocate resources")
}

func (s slurm) testInsideAJob(t *testing.T) {
	job := []string{"--nodelist", slurmMI210, "--gres=gpu:1"}
	check := []string{"gpu-agent", "check", "--runtime=6.4", testenv.Repo("testdata", "code", "libplain22.so")}
	mustContain(t, testenv.Run(t, "srun", slices.Concat(job, check)...), "loads: ")

	out, _ := try(t, "srun", slices.Concat(job, []string{"env", "HIP_VISIBLE_DEVICES=1"}, check)...)
	mustContain(t, out, "fails: no GPU is visible", "unset HIP_VISIBLE_DEVICES")
}

func (s slurm) testHealth(t *testing.T) {
	const node = slurmMI210
	setErrors := func(count int) {
		file := s[node] + "/" + specimen.DeviceDir(1) + "/ras/umc_err_count"
		specimen.Write(t, file, fmt.Sprintf("ue: %d\nce: 2\nde: 0\n", count))
	}
	setErrors(3)
	awaitSlurmNode(t, node, "drained: gpu-agent: 1 of 2 AMD GPUs unhealthy", specimen.Address(1))
	testenv.Equal(t, "the other node", slurmNode(t, slurmMI300X), "idle: none")
	setErrors(0)
	awaitSlurmNode(t, node, "idle: none")

	// That nothing happens cannot be waited for. So Slurm stops checking, and the test runs the script
	// with a gpu-agent that gives each status.
	config := specimen.Read(t, "/etc/slurm/slurm.conf")
	specimen.Write(t, "/etc/slurm/slurm.conf", strings.Replace(config, "HealthCheckProgram", "#", 1))
	testenv.Run(t, "scontrol", "reconfigure")
	for _, test := range []struct {
		reason string // for which the node is drained at first
		status int
		want   string
	}{
		{status: exitUnknown, want: "idle: none"},
		{reason: "gpu-agent: earlier", status: exitUnknown, want: "drained: gpu-agent: earlier"},
		{reason: "gpu-agent: earlier", status: exitFails, want: "drained: gpu-agent: summary"},
		{reason: "new fans", status: exitFails, want: "drained: new fans"},
		{reason: "new fans", status: 0, want: "drained: new fans"},
	} {
		if test.reason != "" {
			testenv.Run(t, "scontrol", "update", "NodeName="+node, "State=DRAIN", "Reason="+test.reason)
		}
		standIn := fmt.Sprintf("#!/bin/sh\necho summary\necho detail\nexit %d\n", test.status)
		testenv.Check(t, os.Chmod(specimen.Write(t, "/usr/bin/gpu-agent", standIn), 0o755))
		testenv.Run(t, "env", "SLURMD_NODENAME="+node, "/etc/slurm/gpu-health")
		testenv.Equal(t, fmt.Sprintf("after %+v", test), slurmNode(t, node), test.want)
	}
}
