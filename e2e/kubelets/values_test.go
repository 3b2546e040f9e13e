package kubelets

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// allAtOnce spares the tests the wait for one node after another.
const allAtOnce = "updateStrategy.rollingUpdate.maxUnavailable=100%"

func (c *cluster) agents(t *testing.T) []corev1.Pod {
	options := metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=gpu-agent"}
	return testenv.Must(c.client.CoreV1().Pods(chartNamespace).List(t.Context(), options)).Items
}

func (c *cluster) agentOn(t *testing.T, node string) corev1.Pod {
	for _, pod := range c.agents(t) {
		if pod.Spec.NodeName == node {
			return pod
		}
	}
	t.Fatalf("%s has no agent", node)
	return corev1.Pod{}
}

func (c *cluster) awaitLabel(t *testing.T, node, key, want string) {
	t.Helper()
	await(t, key+" on "+node, func() string {
		labels, _ := c.Labels(node)
		return labels[key]
	}, want)
}

// awaitMetric waits until the agent of a node has a line of metrics that holds all the parts.
func (c *cluster) awaitMetric(t *testing.T, node string, parts ...string) {
	t.Helper()
	url := "http://" + net.JoinHostPort(c.agentOn(t, node).Status.PodIP, "9942") + "/metrics"
	testenv.Eventually(t, func() error {
		metrics, err := testenv.Get(url)
		if err != nil {
			return err
		}
		for line := range strings.Lines(metrics) {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
				return nil
			}
		}
		return fmt.Errorf("no metric has %q", parts)
	})
}

func (c *cluster) testForbiddenValues(t *testing.T) {
	args := append(c.installArgs("workloads.enabled=true"), "--kubeconfig", c.Kubeconfig, "--namespace", chartNamespace)
	out, _ := exec.CommandContext(t.Context(), "helm", args...).CombinedOutput()
	const want = "enforces Pod Security restricted, and privileged is needed for workloads.enabled"
	if !strings.Contains(string(out), want) {
		t.Errorf("helm said: %s", out)
	}
}

// testEverything turns on each value that reaches into the host.
func (c *cluster) testEverything(t *testing.T) {
	c.explainFailure(t, chartNamespace)
	specimen.Write(t, c.nodes[mi210].path("/srv/a.whl"), specimen.ROCm("a/lib", "6.4", "gfx90a").Zip())
	c.helm(t, c.installArgs(allAtOnce, "kfd.enabled=true", "labels.amd=true", "hostSys.enabled=true",
		"workloads.enabled=true", "podResources.enabled=true", "health.socket=true",
		"software.enabled=true", "software.hostPaths={/srv}",
		"software.stacks.late=/srv/late", "software.stacks.wheel=/srv/a.whl")...)
	startDevicePlugin(t, c.nodes[mi210], specimen.Address(2))

	t.Run("privileged only beside a GPU", c.testPrivilegeOnlyBesideGPUs)
	t.Run("a GPU's pod", c.testPodNames)
	t.Run("the health socket", c.testHealthSocket)
	t.Run("a wheel", func(t *testing.T) { c.awaitLabel(t, mi210, "gpu-agent/stack.wheel", "loads") })
	t.Run("a later mount", c.testLaterMount)
	t.Run("AMD's labels are turned off", c.testAMDLabelsOff)

	c.helm(t, "upgrade", release, chart, "--reuse-values", "--set", "labels.amd=true")
	c.awaitLabel(t, mi300x, amdLabel, "192G")
	c.uninstall(t)
	c.expectUninstalled(t)
	c.expectUnshared(t, healthFolder)
}

const (
	amdLabel     = "amd.com/gpu.vram"
	healthFolder = "/var/lib/amd-metrics-exporter"
	nfdFolder    = "/etc/kubernetes/node-feature-discovery/features.d"
)

func (c *cluster) testPrivilegeOnlyBesideGPUs(t *testing.T) {
	type agent struct{ Privileged, Ready bool }
	await(t, "agents", func() map[string][]agent {
		found := map[string][]agent{}
		for _, pod := range c.agents(t) {
			statuses := pod.Status.ContainerStatuses
			found[pod.Spec.NodeName] = append(found[pod.Spec.NodeName], agent{
				Privileged: *pod.Spec.Containers[0].SecurityContext.Privileged,
				Ready:      len(statuses) > 0 && statuses[0].Ready,
			})
		}
		return found
	}, map[string][]agent{
		mi300x: {{Privileged: true, Ready: true}},
		mi210:  {{Privileged: true, Ready: true}},
		noGPU:  {{Ready: true}},
	})

	// The kernel's own account: privileged or not, no agent has a capability.
	var capabilities []string
	for _, file := range testenv.Must(filepath.Glob("/proc/[0-9]*/status")) {
		status, _ := os.ReadFile(file) // a process that has ended is no agent
		if strings.HasPrefix(string(status), "Name:\tgpu-agent\n") {
			_, rest, _ := strings.Cut(string(status), "CapPrm:")
			capabilities = append(capabilities, strings.Fields(rest)[0])
		}
	}
	testenv.Equal(t, "capabilities", capabilities, slices.Repeat([]string{"0000000000000000"}, len(c.nodes)))
}

func (c *cluster) testPodNames(t *testing.T) {
	// Earlier tests' pods would hold the one card that the plugin offers.
	c.kubectl(t, "delete", "pods", "--all-namespaces", "--field-selector",
		"spec.nodeName="+mi210+",metadata.namespace!="+chartNamespace, "--force", "--wait=false")
	team := c.newTeam(t, nil)
	pod := gpuPod(c.public.push(t, "holder:1", sleepingImage(t)))
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: mi210}
	pod = team.create(pod)
	team.awaitRunning(pod)
	c.awaitMetric(t, mi210, "gpu_agent_gpu_allocation_info{", `pci="`+specimen.Address(2)+`"`,
		`namespace="`+team.namespace+`"`, `pod="`+pod.Name+`"`, `container="main"`)
}

func (c *cluster) testHealthSocket(t *testing.T) {
	c.awaitMetric(t, mi210, `gpu_agent_task_failing{task="health-socket"} 0`)
	socket := c.nodes[mi210].path(healthFolder + "/amdgpu_device_metrics_exporter_grpc.socket")
	connection, err := new(net.Dialer).DialContext(t.Context(), "unix", socket)
	testenv.Check(t, err)
	testenv.Check(t, connection.Close())
}

func (c *cluster) testLaterMount(t *testing.T) {
	software := specimen.ROCm("lib", "6.4", "gfx90a").In(t, t.TempDir())
	// A mount is no event in a folder, so the link that follows it is what the agent notices.
	const script = `chmod -R a+rX "$0"; mkdir /srv/disk; mount --bind "$0" /srv/disk; ln -s disk /srv/late`
	testenv.Run(t, "nsenter", "--mount", "--target", c.nodes[mi210].pid, "sh", "-ec", script, software)
	c.awaitLabel(t, mi210, "gpu-agent/stack.late", "loads")
}

func (c *cluster) testAMDLabelsOff(t *testing.T) {
	c.awaitLabel(t, mi300x, amdLabel, "192G")
	c.helm(t, "upgrade", release, chart, "--reuse-values", "--set", "labels.amd=false")
	await(t, "AMD's labels", func() (keys []string) {
		labels, _ := c.Labels(mi300x)
		for key := range labels {
			if strings.Contains(key, "amd.com/") {
				keys = append(keys, key)
			}
		}
		return keys
	}, nil)
}

// expectUnshared checks that a folder is empty on each node with GPUs, and that only root may write it.
func (c *cluster) expectUnshared(t *testing.T, folder string) {
	for _, name := range []string{mi300x, mi210} {
		path := c.nodes[name].path(folder)
		testenv.Equal(t, "files in "+folder+" on "+name, testenv.Must(fs.Glob(os.DirFS(path), "*")), nil)
		testenv.Equal(t, "the mode of "+folder+" on "+name, testenv.Must(os.Stat(path)).Mode().Perm(), 0o755)
	}
}

// testThroughNFD plays the part of Node Feature Discovery, which turns the file's lines into labels.
func (c *cluster) testThroughNFD(t *testing.T) {
	c.explainFailure(t, chartNamespace)
	copyLabels := func(awaited string) {
		var text []byte
		await(t, awaited+" is in the feature file", func() bool {
			text, _ = os.ReadFile(c.nodes[mi210].path(nfdFolder + "/gpu-agent")) // it may not be there yet
			return strings.Contains(string(text), awaited+"=")
		}, true)
		_, labels, _ := strings.Cut(string(text), "\n") // after the time of expiry
		c.kubectl(t, append([]string{"label", "node", mi210, "--overwrite"}, strings.Fields(labels)...)...)
	}

	c.helm(t, c.installArgs(allAtOnce, "labels.via=nfd", "kfd.enabled=true", "labels.amd=true")...)
	copyLabels("gpu-agent/state") // from the scout
	copyLabels(amdLabel)          // from the privileged agent
	c.kubectl(t, "wait", "node", mi300x, "--for=condition="+healthCondition+"=True", "--timeout=90s")
	c.awaitLabel(t, mi300x, "gpu-agent/state", "") // the agent itself writes none

	c.uninstall(t)
	c.expectUninstalled(t)
	c.expectUnshared(t, nfdFolder)
}
