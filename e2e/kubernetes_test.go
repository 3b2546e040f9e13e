package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func helm(values ...string) []string {
	args := []string{"template", "gpu-agent", testenv.Repo("deploy", "helm", "gpu-agent"), "--namespace", "gpu-agent", "--kube-version", "1.34.0"}
	for _, v := range values {
		args = append(args, "--set", v)
	}
	return args
}

func TestManifestIsTheChart(t *testing.T) {
	testenv.Integration(t)
	var documents []string
	for document := range strings.SplitSeq(testenv.Run(t, "helm", helm()...), "---\n") {
		if document = strings.TrimSpace(document); document != "" {
			documents = append(documents, document+"\n")
		}
	}
	testenv.Golden(t, testenv.Repo("deploy", "kubernetes.yaml"), "# Generated from the Helm chart with its default values.\n"+
		"apiVersion: v1\nkind: Namespace\nmetadata:\n  name: gpu-agent\n  labels:\n"+
		"    pod-security.kubernetes.io/enforce: privileged # baseline refuses any hostPath, /sys included\n---\n"+strings.Join(documents, "---\n"))
}

func TestChartRefusals(t *testing.T) {
	testenv.Integration(t)
	for value, want := range map[string]string{"labels.amd=true": "needs kfd.enabled", "software.hostPaths={/opt/..}": "never /", "labels.via=x": "must be", "software.stacks.a=/opt/a": "needs software.enabled"} {
		out, _ := try(t, "helm", helm(value)...)
		must(t, contains(out, want))
	}
}

// podArgs returns the arguments of the chart's container, with the kubelet's part done.
func podArgs(t *testing.T, c *testenv.Cluster, node, root string) []string {
	var args []string
	must(t, json.Unmarshal([]byte(c.Kubectl("-n", "gpu-agent", "get", "daemonset", "gpu-agent", "-o", "jsonpath={.spec.template.spec.containers[0].args}")), &args))
	args = slices.DeleteFunc(args[1:], func(arg string) bool { return strings.HasPrefix(arg, "--web.listen-address") })
	for i := range args {
		args[i] = strings.NewReplacer("$(NODE_NAME)", node, "=/host", "="+root).Replace(args[i])
	}
	return args
}

// podKubeconfig returns the credentials of the chart's pod on a node.
func podKubeconfig(c *testenv.Cluster, node string) string {
	c.Do(http.MethodPost, "/api/v1/namespaces/gpu-agent/pods", fmt.Sprintf(`{"metadata": {"name": %q},
		"spec": {"nodeName": %[1]q, "serviceAccountName": "gpu-agent", "containers": [{"name": "c", "image": "i"}]}}`, node))
	return c.KubeconfigFor(strings.TrimSpace(c.Kubectl("-n", "gpu-agent", "create", "token", "gpu-agent", "--bound-object-kind", "Pod", "--bound-object-name", node)))
}

// awaitLabels waits for labels; an empty value stands for an absent one.
func awaitLabels(t *testing.T, c *testenv.Cluster, node string, want map[string]string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		have, _ := c.Labels(node)
		for key, value := range want {
			if have[key] != value {
				return fmt.Errorf("%s=%q, want %q", key, have[key], value)
			}
		}
		return nil
	})
}

type labels = map[string]string

func TestLifeOfANode(t *testing.T) {
	gpuAgent, c := testenv.Program(t), testenv.StartCluster(t)
	c.Kubectl("apply", "--warnings-as-errors", "-f", testenv.Repo("deploy", "kubernetes.yaml"))
	for _, values := range [][]string{{"labels.via=nfd", "workloads.enabled=true", "webConfigSecret=web", "software.enabled=true", "software.stacks.a=/opt/a"}, {"labels.via=none"}} {
		c.Kubectl("apply", "--dry-run=server", "-f", specimen.Write(t, t.TempDir()+"/chart.yaml", testenv.Run(t, "helm", helm(values...)...)))
	}
	c.Kubectl("apply", "-f", specimen.Write(t, t.TempDir()+"/chart.yaml", testenv.Run(t, "helm", helm("kfd.enabled=true", "labels.amd=true", "software.enabled=true")...)))
	foreign := labels{"team": "vision", "amd.com/gpu.reserved-for": "qa", "gpu-agent.example/x": "y"}
	stale := labels{"gpu-agent/count.gfx908": "4", "beta.amd.com/gpu.firmware.ME.fw.166": "8", "amd.com/gpu.vram.32G": "4"}
	maps.Copy(stale, foreign)
	c.AddNode("a", 8, stale)
	c.AddNode("b", 8, nil)
	root, credentials := node(t, "mi300x-x8", "gfx942", "gfx90a"), podKubeconfig(c, "a")

	for _, refused := range [][]string{
		{"only the Node that its pod runs on", "label", "node", "b", "gpu-agent/target=gfx942"},
		{"only its own labels", "label", "node", "a", "team-"}, {"only its own labels", "label", "node", "a", "new=1"},
		{"only labels", "patch", "node", "a", "-p", `{"spec":{"unschedulable":true}}`}, {"only labels", "annotate", "node", "a", "x=y"},
		{"cannot list", "get", "nodes"},
	} {
		testenv.Eventually(t, func() error { // a new policy takes a moment to apply
			args := append([]string{"--kubeconfig", credentials, "--cache-dir", t.TempDir()}, refused[1:]...)
			if refused[1] != "get" {
				args = append(args, "--dry-run=server")
			}
			out, _ := try(t, "kubectl", args...)
			return contains(out, refused[0])
		})
	}

	args := append(podArgs(t, c, "a", root), "--kubeconfig", credentials)
	agent := testenv.Serve(t, gpuAgent, args...)
	awaitLabels(t, c, "a", labels{"gpu-agent/target": "gfx942", "gpu-agent/count": "8", "gpu-agent/stack.system": "loads", "amd.com/gpu.vram": "192G",
		"gpu-agent/count.gfx908": "", "beta.amd.com/gpu.firmware.ME.fw.166": "", "amd.com/gpu.vram.32G": ""})

	specimen.Install(t, root, specimen.Machine(specimen.Fixtures["mi300x-x8-cpx"]...))
	awaitLabels(t, c, "a", labels{"gpu-agent/count": "64", "gpu-agent/partition": "cpx_nps1", "beta.amd.com/gpu.vram.24G": "64", "beta.amd.com/gpu.vram.192G": ""})

	upgrade(t, root, "gfx90a")
	awaitLabels(t, c, "a", labels{"gpu-agent/stack.system": "fails"})

	c.Kubectl("label", "node", "a", "--overwrite", "gpu-agent/target-", "gpu-agent/count=1")
	awaitLabels(t, c, "a", labels{"gpu-agent/target": "gfx942", "gpu-agent/count": "64"})

	c.StopAPI()
	upgrade(t, root, "gfx942")
	testenv.Eventually(t, func() error {
		return contains(testenv.Must(testenv.Get(agent.URL+"/metrics")), `task_failing{task="node-labels"} 1`, `verdict="loads"} 1`)
	})
	c.StartAPI()
	awaitLabels(t, c, "a", labels{"gpu-agent/stack.system": "loads"})

	before, version := c.Labels("a")
	patches := func() string {
		_, rest, _ := strings.Cut(c.Kubectl("get", "--raw", "/metrics"), `apiserver_request_total{code="200",component="apiserver",dry_run="",group="",resource="nodes",scope="resource",subresource="",verb="PATCH"`)
		return strings.Fields(rest)[1]
	}
	written := patches()
	agent.Stop(syscall.SIGKILL)
	agent = testenv.Serve(t, gpuAgent, args...)
	testenv.Equal(t, "exit status", agent.Stop(syscall.SIGTERM), 0)
	after, versionAfter := c.Labels("a")
	testenv.Equal(t, "after restarts", []any{after, versionAfter, patches()}, []any{before, version, written})

	testenv.Run(t, gpuAgent, "labels", "--remove", "--amd-labels", "--node-name", "a", "--kubeconfig", c.Kubeconfig)
	after, _ = c.Labels("a")
	testenv.Equal(t, "what is left", after, foreign)
}

func TestTheSchedulerAgreesWithCheck(t *testing.T) {
	gpuAgent, c := testenv.Program(t), testenv.StartCluster(t)
	testenv.Start(t, "kube-scheduler", "--kubeconfig", c.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500")
	testenv.Eventually(t, func() error {
		return c.Call(http.MethodPost, "/api/v1/namespaces/default/serviceaccounts", `{"metadata": {"name": "default"}}`, nil)
	})
	nodes := []string{"mi300x-x8", "mi300x-x8-hidden", "mi210", "mi210-old-kernel", "rx6700xt", "raphael-rx7900xtx", "rx7900xtx-asleep", "renoir", "hd5870", "no-gpu"}
	var hosts []string
	for _, name := range nodes {
		c.AddNode(name, 0, labels{"name": name})
		testenv.Serve(t, gpuAgent, "--host", specimen.Fixture(name), "--node-name", name, "--kubeconfig", c.Kubeconfig).Stop(syscall.SIGTERM)
		hosts = append(hosts, "--host", specimen.Fixture(name))
	}
	c.AddNode("unlabelled", 8, labels{"name": "unlabelled"})
	want, bound := map[string]bool{}, 0
	for i, artifact := range [][]string{
		{specimen.Sample("libplain22.so")}, {specimen.Sample("libplain15_v4.so"), "--runtime", "5.7+stepping"}, {specimen.Sample("v4_gfx90a.sramecc_on.hsaco")},
		{specimen.Write(t, t.TempDir()+"/libk.so", specimen.Lib("", "gfx10-3-generic", "gfx11-generic", "gfx90c:xnack+", "gfx90a:xnack+", "gfx942:sramecc+"))},
	} {
		var spec map[string]any
		must(t, yaml.Unmarshal([]byte(testenv.Run(t, gpuAgent, append([]string{"placement", "--cluster", "--kubeconfig", c.Kubeconfig}, artifact...)...)), &spec))
		everyGPU := func(args []string) map[string]string {
			verdicts := map[string]string{}
			for _, h := range check(t, append(args, artifact...)...).Hosts {
				name := strings.TrimSuffix(h.Name[strings.LastIndex(h.Name, "/")+1:], ".snapshot")
				verdicts[name] = h.Verdict
				for _, g := range h.GPUs {
					if g.Verdict == "fails" {
						verdicts[name] = "fails"
					}
				}
			}
			return verdicts
		}
		byHost := everyGPU(hosts)
		delete(byHost, "no-gpu")
		byHost["unlabelled"] = "unknown"
		testenv.Equal(t, "by labels and by snapshots", everyGPU([]string{"--cluster", "--kubeconfig", c.Kubeconfig}), byHost)
		for _, name := range append(nodes, "unlabelled") {
			pod := fmt.Sprint(name, "-", i)
			if want[pod] = byHost[name] == "loads"; want[pod] {
				bound++
			}
			spec["nodeSelector"], spec["containers"] = labels{"name": name}, []labels{{"name": "c", "image": "i"}}
			c.Do(http.MethodPost, "/api/v1/namespaces/default/pods", string(testenv.Must(json.Marshal(map[string]any{"metadata": labels{"name": pod}, "spec": spec}))))
		}
	}
	got := map[string]bool{}
	testenv.Eventually(t, func() error {
		var pods struct {
			Items []struct {
				Metadata struct{ Name string }
				Status   struct{ Conditions []struct{ Status string } }
			}
		}
		must(t, c.Call(http.MethodGet, "/api/v1/namespaces/default/pods", "", &pods))
		for _, p := range pods.Items {
			if len(p.Status.Conditions) == 0 {
				return fmt.Errorf("the scheduler has not seen %s", p.Metadata.Name)
			}
			got[p.Metadata.Name] = p.Status.Conditions[0].Status == "True"
		}
		return nil
	})
	testenv.Equal(t, "pods that are bound", []any{got, bound}, []any{want, 15})
}

func TestTwoAgentsThatDisagreeSlowDown(t *testing.T) {
	gpuAgent, c := testenv.Program(t), testenv.StartCluster(t)
	c.AddNode("a", 8, nil)
	var urls []string
	for _, machine := range []string{"mi300x-x8", "mi300x-x8-hidden"} {
		urls = append(urls, testenv.Serve(t, gpuAgent, "--host", specimen.Fixture(machine), "--node-name", "a", "--kubeconfig", c.Kubeconfig).URL)
	}
	testenv.Eventually(t, func() error {
		return contains(testenv.Must(testenv.Get(urls[0]+"/metrics"))+testenv.Must(testenv.Get(urls[1]+"/metrics")), `task_failing{task="node-labels"} 1`)
	})
}
