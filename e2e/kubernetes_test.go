package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

type labels = map[string]string

// awaitLabels waits for labels; an empty value stands for an absent one.
func awaitLabels(t *testing.T, cluster *testenv.Cluster, node string, want labels) {
	t.Helper()
	testenv.Eventually(t, func() error {
		have, _ := cluster.Labels(node)
		for key, value := range want {
			if have[key] != value {
				return fmt.Errorf("%s=%q, want %q", key, have[key], value)
			}
		}
		return nil
	})
}

// installChart applies the chart with everything that writes labels turned on. On the way it has the
// API server validate the plain manifest, and the chart's other settings.
func installChart(t *testing.T, cluster *testenv.Cluster) {
	cluster.Kubectl("apply", "--warnings-as-errors", "-f", testenv.Repo("deploy", "kubernetes.yaml"))
	cluster.Kubectl("apply", "--dry-run=server", "-f", renderChart(t, "labels.via=none"))
	cluster.Kubectl("apply", "--dry-run=server", "-f", renderChart(t, "labels.via=nfd", "workloads.enabled=true",
		"webConfigSecret=web", "software.enabled=true", "software.stacks.a=/opt/a"))
	cluster.Kubectl("apply", "-f", renderChart(t, "kfd.enabled=true", "labels.amd=true", "software.enabled=true"))
}

// podFlags returns the flags of the chart's container, as the kubelet would give them on a node whose
// files lie at root. The listen address is left for the test to choose.
func podFlags(t *testing.T, cluster *testenv.Cluster, node, root string) []string {
	list := cluster.Kubectl("-n", "gpu-agent", "get", "daemonset", "gpu-agent",
		"-o", "jsonpath={.spec.template.spec.containers[0].args}")
	var args []string
	testenv.Check(t, json.Unmarshal([]byte(list), &args))

	kubelet := strings.NewReplacer("$(NODE_NAME)", node, "=/host", "="+root)
	var flags []string
	for _, arg := range args[1:] { // after "serve"
		if !strings.HasPrefix(arg, "--web.listen-address") {
			flags = append(flags, kubelet.Replace(arg))
		}
	}
	return flags
}

// podKubeconfig returns the credentials of the chart's pod on a node.
func podKubeconfig(cluster *testenv.Cluster, node string) string {
	const pod = `{
		"metadata": {"name": %[1]q},
		"spec": {
			"nodeName": %[1]q,
			"serviceAccountName": "gpu-agent",
			"securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
			"containers": [{
				"name": "c",
				"image": "i",
				"securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}
			}]
		}
	}`
	cluster.Do(http.MethodPost, "/api/v1/namespaces/gpu-agent/pods", fmt.Sprintf(pod, node))
	token := cluster.Kubectl("-n", "gpu-agent", "create", "token", "gpu-agent",
		"--bound-object-kind", "Pod", "--bound-object-name", node)
	return cluster.KubeconfigFor(strings.TrimSpace(token))
}

// expectRefusals checks what the credentials of the pod on the node "a" do not allow.
func expectRefusals(t *testing.T, kubeconfig string) {
	for command, refusal := range map[string]string{
		`label node b gpu-agent/target=gfx942 --dry-run=server`:            "only the Node that its pod runs on",
		`label node a team- --dry-run=server`:                              "only its own labels",
		`label node a new=1 --dry-run=server`:                              "only its own labels",
		`patch node a -p {"spec":{"unschedulable":true}} --dry-run=server`: "only labels",
		`annotate node a x=y --dry-run=server`:                             "only the annotation",
		`get nodes`:                                                        "cannot list",
	} {
		args := append(strings.Fields(command), "--kubeconfig", kubeconfig, "--cache-dir", t.TempDir())
		testenv.Eventually(t, func() error { // a new policy takes a moment to apply
			out, _ := try(t, "kubectl", args...)
			return contains(out, refusal)
		})
	}
}

// nodeWrites is all that shows whether a Node was written to.
type nodeWrites struct {
	Labels  labels
	Version string
	Patches string // of any Node, as the API server counts them
}

func writesOf(cluster *testenv.Cluster, node string) nodeWrites {
	const series = `apiserver_request_total{code="200",component="apiserver",dry_run="",group="",` +
		`resource="nodes",scope="resource",subresource="",verb="PATCH"`
	var writes nodeWrites
	writes.Labels, writes.Version = cluster.Labels(node)
	_, rest, _ := strings.Cut(cluster.Kubectl("get", "--raw", "/metrics"), series)
	writes.Patches = strings.Fields(rest)[1] // after the series' last label
	return writes
}

func TestLifeOfANode(t *testing.T) {
	gpuAgent := testenv.Program(t)
	cluster := testenv.StartCluster(t)
	installChart(t, cluster)
	foreign := labels{"team": "vision", "amd.com/gpu.reserved-for": "qa", "gpu-agent.example/x": "y"}
	atFirst := labels{
		"gpu-agent/count.gfx908":              "4",
		"beta.amd.com/gpu.firmware.ME.fw.166": "8",
		"amd.com/gpu.vram.32G":                "4",
	}
	maps.Copy(atFirst, foreign)
	cluster.AddNode("a", 8, atFirst)
	cluster.AddNode("b", 8, nil)
	credentials := podKubeconfig(cluster, "a")
	expectRefusals(t, credentials)

	// The agent starts, and replaces the labels that an earlier set of cards left.
	root := newRoot(t, "mi300x-x8", "gfx942", "gfx90a")
	flags := append(podFlags(t, cluster, "a", root), "--kubeconfig", credentials)
	agent := testenv.Serve(t, gpuAgent, flags...)
	awaitLabels(t, cluster, "a", labels{
		"gpu-agent/target":                    "gfx942",
		"gpu-agent/count":                     "8",
		"gpu-agent/stack.system":              "loads",
		"amd.com/gpu.vram":                    "192G",
		"gpu-agent/count.gfx908":              "",
		"beta.amd.com/gpu.firmware.ME.fw.166": "",
		"amd.com/gpu.vram.32G":                "",
	})

	// The cards are partitioned.
	replaceGPUs(t, root, "mi300x-x8-cpx")
	awaitLabels(t, cluster, "a", labels{
		"gpu-agent/count":            "64",
		"gpu-agent/partition":        "cpx_nps1",
		"beta.amd.com/gpu.vram.24G":  "64",
		"beta.amd.com/gpu.vram.192G": "",
	})

	// An upgrade drops their target.
	replaceRocBLAS(t, root, "gfx90a")
	awaitLabels(t, cluster, "a", labels{"gpu-agent/stack.system": "fails"})

	// Somebody edits the labels.
	cluster.Kubectl("label", "node", "a", "--overwrite", "gpu-agent/target-", "gpu-agent/count=1")
	awaitLabels(t, cluster, "a", labels{"gpu-agent/target": "gfx942", "gpu-agent/count": "64"})

	// The software is mended while the API server is down.
	cluster.StopAPI()
	replaceRocBLAS(t, root, "gfx942")
	awaitMetrics(t, agent, `task_failing{task="node-labels"} 1`, `verdict="loads"} 1`)
	cluster.StartAPI()
	awaitLabels(t, cluster, "a", labels{"gpu-agent/stack.system": "loads"})

	// Neither a crash nor a restart writes to the Node.
	before := writesOf(cluster, "a")
	agent.Stop(syscall.SIGKILL)
	agent = testenv.Serve(t, gpuAgent, flags...)
	testenv.Equal(t, "exit status", agent.Stop(syscall.SIGTERM), 0)
	testenv.Equal(t, "after restarts", writesOf(cluster, "a"), before)

	// The agent is uninstalled.
	testenv.Run(t, gpuAgent,
		"labels", "--remove", "--amd-labels", "--node-name", "a", "--kubeconfig", cluster.Kubeconfig)
	left, _ := cluster.Labels("a")
	testenv.Equal(t, "what is left", left, foreign)
}

// serveNode starts an agent that labels a Node with the GPUs of a fixture.
func serveNode(t *testing.T, cluster *testenv.Cluster, node, fixture string) *testenv.Agent {
	return testenv.Serve(t, testenv.Program(t),
		"--host", specimen.Fixture(fixture), "--node-name", node, "--kubeconfig", cluster.Kubeconfig)
}

func TestTwoAgentsThatDisagreeSlowDown(t *testing.T) {
	cluster := testenv.StartCluster(t)
	cluster.AddNode("a", 8, nil)
	one := serveNode(t, cluster, "a", "mi300x-x8")
	other := serveNode(t, cluster, "a", "mi300x-x8-hidden")
	testenv.Eventually(t, func() error {
		return contains(scrape(one)+scrape(other), `task_failing{task="node-labels"} 1`)
	})
}
