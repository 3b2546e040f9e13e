package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// placePlain returns what placement prints for a library with code for gfx90a, gfx942 and gfx1100.
func placePlain(t *testing.T, flags ...string) string {
	args := slices.Concat([]string{"placement", "--runtime", "6.4", specimen.Sample("libplain22.so")}, flags)
	return runAgent(t, args...)
}

func TestADeviceClassGetsOnlyTheGPUsThatLoad(t *testing.T) {
	const resources = "/apis/resource.k8s.io/v1"
	cluster := testenv.StartCluster(t)
	cluster.AddNode("a", 0, labels{"name": "a"})
	cluster.Do(http.MethodPost, resources+"/deviceclasses", placePlain(t, "--device-class", "plain", "-o", "json"))
	const slice = `{
		"metadata": {"name": %[1]q},
		"spec": {
			"driver": %[1]q, "nodeName": "a", "pool": {"name": "a", "generation": 1, "resourceSliceCount": 1},
			"devices": [%s]
		}
	}`
	cluster.Do(http.MethodPost, resources+"/resourceslices", fmt.Sprintf(slice, "gpu.amd.com", `
		{"name": "raphael", "attributes": {"deviceID": {"string": "0x164e"}}},
		{"name": "no-id"},
		{"name": "rx7900xtx", "attributes": {"deviceID": {"string": "0x744c"}}},
		{"name": "mi210", "attributes": {"deviceID": {"string": "0x740f"}}}`))
	cluster.Do(http.MethodPost, resources+"/resourceslices", fmt.Sprintf(slice, "nic.example.com",
		`{"name": "nic", "attributes": {"gpu.amd.com/deviceID": {"string": "0x740f"}}}`))
	const claims = resources + "/namespaces/default/resourceclaims"
	cluster.Do(http.MethodPost, claims, `{
		"metadata": {"name": "all"},
		"spec": {"devices": {"requests": [
			{"name": "gpus", "exactly": {"deviceClassName": "plain", "allocationMode": "All"}}
		]}}
	}`)
	startScheduler(t, cluster)
	addPod(t, cluster, "job", "resourceClaims: [{name: gpus, resourceClaimName: all}]", "a")

	var claim struct {
		Status struct {
			Allocation struct {
				Devices struct{ Results []struct{ Device string } }
			}
		}
	}
	var given []string
	testenv.Eventually(t, func() error {
		testenv.Check(t, cluster.Call(http.MethodGet, claims+"/all", "", &claim))
		for _, result := range claim.Status.Allocation.Devices.Results {
			given = append(given, result.Device)
		}
		if len(given) == 0 {
			return fmt.Errorf("the claim has no devices: %s", cluster.Kubectl("get", "events"))
		}
		return nil
	})
	slices.Sort(given)
	testenv.Equal(t, "devices", given, []string{"mi210", "rx7900xtx"})
}

func TestAJobStaysOnOneKindOfGPU(t *testing.T) {
	cluster := testenv.StartCluster(t)
	startScheduler(t, cluster)
	addNode := func(name, target, class string) {
		nodeLabels := labels{"name": name, "gpu-agent/target": target}
		if class != "" {
			nodeLabels["gpu-agent/class"] = class
		}
		cluster.AddNode(name, 1, nodeLabels)
	}
	// tryNodes gives a job a pod for each node in turn, and returns the nodes that took theirs.
	tryNodes := func(job string, nodes ...string) []string {
		affinity := placePlain(t, "--cluster", "--kubeconfig", cluster.Kubeconfig,
			"--one-kind", "--job-label", "job="+job)
		var taken []string
		for _, node := range nodes {
			addJobPod(t, cluster, job, affinity, node)
			if slices.Contains(awaitBoundPods(t, cluster), job+"-"+node) {
				taken = append(taken, node)
			}
		}
		return taken
	}
	addNode("a", "gfx90a", "gfx90a.ecc-on.xnack-off")
	addNode("b", "gfx90a", "gfx90a.ecc-on.xnack-off")
	addNode("xnack", "gfx90a", "gfx90a.ecc-on.xnack-on")
	addNode("radeon", "gfx1100", "gfx1100")
	testenv.Equal(t, "by class", tryNodes("first", "a", "radeon", "xnack", "b"), []string{"a", "b"})

	addNode("older-agent", "gfx90a", "")
	got := tryNodes("second", "older-agent", "radeon", "a")
	testenv.Equal(t, "by target", got, []string{"older-agent", "a"})
}

// addJobPod makes a pod of a job that has the output of placement in its spec, and may run on one node.
func addJobPod(t *testing.T, cluster *testenv.Cluster, job, placement, node string) {
	var spec map[string]any
	testenv.Check(t, yaml.Unmarshal([]byte(placement), &spec))
	spec["nodeSelector"] = labels{"name": node}
	spec["containers"] = []map[string]string{{"name": "c", "image": "i"}}
	metadata := map[string]any{"name": job + "-" + node, "labels": labels{"job": job}}
	pod := map[string]any{"metadata": metadata, "spec": spec}
	cluster.Do(http.MethodPost, podsPath, string(testenv.Must(json.Marshal(pod))))
}
