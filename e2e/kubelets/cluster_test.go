package kubelets

import (
	"context"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// The nodes are named after their GPUs.
const (
	mi300x = "mi300x" // gfx942
	mi210  = "mi210"  // gfx90a
	noGPU  = "no-gpu"
)

// podAddressPrefix starts the address of each pod, as node.sh gives them out.
const podAddressPrefix = "10.2."

// cluster is a control plane, its registries and its nodes.
type cluster struct {
	*testenv.Cluster
	registries
	client   kubernetes.Interface // an administrator's
	nodes    map[string]node
	programs string // the folder with gpu-agent
}

// node is a kubelet in namespaces of its own.
type node struct {
	sysfs string // the folder above the tree that it has as /sys
	pid   string
}

// path returns a path by which the test reaches a file of the node.
func (n node) path(name string) string { return "/proc/" + n.pid + "/root" + name }

// startCluster must be called inside the sandbox, since it changes the network.
func startCluster(t *testing.T) *cluster {
	apiIP, _, _ := strings.Cut(testenv.ServiceAddress, ":")
	// The API server holds its Service's address itself, so that pods reach it without kube-proxy.
	testenv.Run(t, "ip", "address", "add", apiIP, "dev", "lo")
	testenv.Run(t, "ip", "address", "add", registryIP, "dev", "lo")

	c := &cluster{registries: startRegistries(t), nodes: map[string]node{}}
	c.Cluster = testenv.StartClusterAt(t, testenv.ServiceAddress,
		"--feature-gates", "MutatingAdmissionPolicy=true",
		"--runtime-config", "admissionregistration.k8s.io/v1beta1=true",
		"--kubelet-preferred-address-types", "InternalIP")
	c.client = c.clientFor("")

	testenv.Start(t, "kube-scheduler", "--kubeconfig", c.Kubeconfig, "--leader-elect=false", "--secure-port=0")
	testenv.Start(t, "kube-controller-manager", "--kubeconfig", c.Kubeconfig, "--leader-elect=false",
		"--secure-port=0", "--root-ca-file", c.CAFile())

	pause := c.public.push(t, "pause:1", sleepingImage(t))
	c.startNode(t, mi300x, 1, specimen.MI300X.Times(8), pause)
	c.startNode(t, mi210, 2, specimen.MI210.Times(4), pause)
	c.startNode(t, noGPU, 3, nil, pause)
	c.advertiseGPUs(t, mi300x)
	c.advertiseGPUs(t, mi210)
	c.kubectl(t, "wait", "nodes", "--all", "--for=condition=Ready", "--timeout=90s")
	return c
}

func (c *cluster) startNode(t *testing.T, name string, number int, cards []specimen.Card, pause string) {
	root := t.TempDir()
	testenv.Check(t, specimen.Machine(cards...).Extract(root))
	kubelet := testenv.Start(t, "env", "SSL_CERT_FILE="+c.caFile, "bash", testenv.Repo("tools", "cluster", "node.sh"),
		name, strconv.Itoa(number), root+"/sys", c.Kubeconfig, pause)
	c.nodes[name] = node{sysfs: root, pid: strconv.Itoa(kubelet.Process.Pid)}
}

// advertiseGPUs stands in for AMD's device plugin. A kubelet admits pods against any resource in its
// Node's capacity. There are more than the cards, so that no test waits for another's pods to end.
func (c *cluster) advertiseGPUs(t *testing.T, node string) {
	const status = `{"status": {"capacity": {"amd.com/gpu": "100"}}}`
	testenv.Eventually(t, func() error {
		return c.Call(http.MethodPatch, "/api/v1/nodes/"+node+"/status", status, nil)
	})
}

// clientFor returns a client that impersonates a user. With no user, it is the administrator's own.
func (c *cluster) clientFor(user string) kubernetes.Interface {
	config := testenv.Must(clientcmd.BuildConfigFromFlags("", c.Kubeconfig))
	config.Impersonate.UserName = user
	config.QPS = -1 // no limit
	return testenv.Must(kubernetes.NewForConfig(config))
}

// kubectl runs kubectl as the administrator, on behalf of a subtest.
func (c *cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return testenv.Run(t, "kubectl", append([]string{"--kubeconfig", c.Kubeconfig}, args...)...)
}

func (c *cluster) helm(t *testing.T, args ...string) {
	t.Helper()
	testenv.Run(t, "helm", append(args, "--kubeconfig", c.Kubeconfig, "--namespace", chartNamespace)...)
}

// explainFailure shows the state of the cluster, and the logs of our pods, if the test fails.
func (c *cluster) explainFailure(t *testing.T, namespace string) {
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		const script = `
			kubectl get pods --namespace "$0" --output wide | head -n 20
			kubectl get events --namespace "$0" --field-selector reason!=MissingClusterDNS | tail -n 20
			kubectl logs --namespace "$1" --selector app.kubernetes.io/name=gpu-placer --prefix --tail 20
			kubectl logs --namespace "$1" --selector app.kubernetes.io/name=gpu-agent --tail 8 --all-containers`
		cmd := exec.CommandContext(context.Background(), "sh", "-c", script, namespace, chartNamespace)
		cmd.Env = append(cmd.Environ(), "KUBECONFIG="+c.Kubeconfig)
		out, _ := cmd.CombinedOutput() // an error is part of the explanation
		t.Logf("%s", out)
	})
}

// addPullSecret gives a namespace the Secret named pullSecret, for the private registry.
func (c *cluster) addPullSecret(t *testing.T, namespace, password string) {
	c.kubectl(t, "create", "secret", "docker-registry", pullSecret, "--namespace", namespace,
		"--docker-server", c.private.host, "--docker-username", registryUser, "--docker-password", password)
}
