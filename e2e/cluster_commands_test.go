package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// mi210Labels returns the labels of a node with four MI210, and a label that is not ours.
func mi210Labels(state string) labels {
	return labels{
		"gpu-agent/state":        state,
		"gpu-agent/target":       "gfx90a",
		"gpu-agent/class":        "gfx90a.ecc-on.xnack-off.multi",
		"gpu-agent/count.gfx90a": "4",
		"amd.com/gpu.vram":       "64G",
		"zone":                   "a",
	}
}

// TestCommandsOnACluster has steps that share a cluster, and must run in their order.
func TestCommandsOnACluster(t *testing.T) {
	cluster := testenv.StartCluster(t)
	now := time.Now().UTC().Format(time.RFC3339)
	ready := conditionJSON("Ready", "True", "KubeletReady", "", now)
	for node, condition := range map[string]string{
		"fine":    conditionJSON("AMDGPUHealthy", "True", "ok", "", now),
		"hung":    conditionJSON("AMDGPUHealthy", "False", "sensor-hang", "1 of 4 AMD GPUs unhealthy", now),
		"stopped": conditionJSON("AMDGPUHealthy", "True", "ok", "", longAgo),
	} {
		cluster.AddNode(node, 1, mi210Labels("ready"))
		setConditions(cluster, node, ready, condition)
	}
	cluster.AddNode("labelled", 1, mi210Labels("uncorrectable-errors"))
	cluster.AddNode("cpu", 0, labels{"zone": "a"})

	t.Run("check shows health", func(t *testing.T) { expectHealthInCheck(t, cluster) })
	t.Run("check outlasts a 429", func(t *testing.T) { expectCheckToRetry(t, cluster) })
	t.Run("serve sets the condition alone", func(t *testing.T) { expectConditionAlone(t, cluster) })
	t.Run("remove without the right to the status", func(t *testing.T) { expectPartialRemoval(t, cluster) })
	t.Run("remove from all nodes", func(t *testing.T) { expectRemovalFromAll(t, cluster) })
}

// checkCluster judges software that loads on every node, so the command must succeed whatever their health.
func checkCluster(t *testing.T, kubeconfig, format string) string {
	root := newRoot(t, "mi210", "gfx90a")
	return runAgent(t, "check", "--cluster", "--kubeconfig", kubeconfig, "--root", root, "-o", format)
}

func expectHealthInCheck(t *testing.T, cluster *testenv.Cluster) {
	type node struct{ Name, Status, Reason string }
	type clusterHealth struct {
		Healthy, Unhealthy, Unknown int
		Nodes                       []node
	}
	var got struct {
		Health clusterHealth
		Hosts  []struct{ GPUs []any }
	}
	testenv.Check(t, json.Unmarshal([]byte(checkCluster(t, cluster.Kubeconfig, "json")), &got))
	testenv.Equal(t, "the health", got.Health, clusterHealth{Healthy: 1, Unhealthy: 2, Unknown: 1, Nodes: []node{
		{Name: "hung", Status: "unhealthy", Reason: "sensor-hang"},
		{Name: "labelled", Status: "unhealthy", Reason: "uncorrectable-errors"},
		{Name: "stopped", Status: "unknown", Reason: "agent-stopped"},
	}})
	testenv.Equal(t, "the kinds of GPU of a node", len(got.Hosts[0].GPUs), 1)
	for _, format := range []string{"table", "markdown"} {
		out := checkCluster(t, cluster.Kubeconfig, format)
		for _, want := range []string{
			"4 x gfx90a", "2 unhealthy and 1 unknown, of 4 nodes", "hung: 1 of 4", "Drain the node",
		} {
			testenv.Check(t, contains(out, want))
		}
	}
}

func expectCheckToRetry(t *testing.T, cluster *testenv.Cluster) {
	var requests atomic.Int32
	kubeconfig := cluster.KubeconfigThrough(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch requests.Add(1) {
		case 1: // as the API server refuses
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		case 3: // as a proxy may, here at the second page
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			query := r.URL.Query()
			query.Set("limit", "2")
			r.URL.RawQuery = query.Encode()
			server.ServeHTTP(w, r)
		}
	})
	testenv.Check(t, contains(checkCluster(t, kubeconfig, "table"), "it loads on 4 of 4 nodes"))
}

func expectConditionAlone(t *testing.T, cluster *testenv.Cluster) {
	node := testNode{T: t, cluster: cluster, name: "served"}
	cluster.AddNode(node.name, 1, labels{"zone": "a"})
	flags := []string{
		"--host", specimen.Fixture("mi210"), "--node-name", node.name, "--kubeconfig", cluster.Kubeconfig,
		"--node-condition", "--no-node-labels",
	}
	for range 2 { // Neither the first start nor a restart is a change.
		agent := testenv.Serve(t, testenv.Program(t), flags...)
		testenv.Equal(t, "the message", node.awaitCondition("ok").Message, "1 of 1 AMD GPU healthy")
		agent.Stop(syscall.SIGTERM)
	}
	node.awaitEvents()
	have, _ := cluster.Labels(node.name)
	testenv.Equal(t, "the labels", have, labels{"zone": "a"})
}

func expectPartialRemoval(t *testing.T, cluster *testenv.Cluster) {
	kubeconfig := cluster.KubeconfigThrough(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/hung/status") {
			refuse(w, r)
			return
		}
		server.ServeHTTP(w, r)
	})
	out, status := try(t, testenv.Program(t), "labels", "--remove", "--node-name", "hung", "--kubeconfig", kubeconfig)
	testenv.Check(t, contains(out, "the condition AMDGPUHealthy stays"))
	testenv.Equal(t, "the exit status for one node", status, 0)
	left, _ := cluster.Labels("hung")
	testenv.Equal(t, "the labels", left, labels{"amd.com/gpu.vram": "64G", "zone": "a"})

	out, status = try(t, testenv.Program(t), "labels", "--remove", "--all-nodes", "--kubeconfig", kubeconfig)
	testenv.Check(t, contains(out, "1 of 6 nodes could not be cleaned; the first is hung"))
	testenv.Equal(t, "the exit status for all nodes", status, 3)
	ofLaterNode := conditionsOf(cluster, "stopped")["AMDGPUHealthy"]
	testenv.Equal(t, "the condition of a later node", ofLaterNode, nodeCondition{})
}

func expectRemovalFromAll(t *testing.T, cluster *testenv.Cluster) {
	for range 2 {
		out := testenv.Run(t, testenv.Program(t),
			"labels", "--remove", "--all-nodes", "--amd-labels", "--kubeconfig", cluster.Kubeconfig)
		testenv.Equal(t, "the output", out, "")
	}
	for _, node := range []string{"fine", "hung", "stopped", "labelled", "cpu", "served"} {
		left, _ := cluster.Labels(node)
		testenv.Equal(t, "the labels of "+node, left, labels{"zone": "a"})
		testenv.Equal(t, "the condition of "+node, conditionsOf(cluster, node)["AMDGPUHealthy"], nodeCondition{})
	}
	testenv.Equal(t, "the kubelet's condition", conditionsOf(cluster, "hung")["Ready"].Status, "True")
}
