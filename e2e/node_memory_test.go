package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const memoryAnnotation = "gpu-agent/health-state"

// podOnNode stands for the chart's pod. Each one that replaces it has an empty state folder.
type podOnNode struct {
	testNode
	root     string
	flags    []string
	stateDir string
	agent    *testenv.Agent
}

func TestHealthOutlivesThePod(t *testing.T) {
	cluster := testenv.StartCluster(t)
	cluster.Kubectl("apply", "--warnings-as-errors", "-f", testenv.Repo("deploy", "kubernetes.yaml"))
	run := func(name string, test func(*podOnNode)) {
		t.Run(name, func(t *testing.T) {
			cluster.AddNode(name, 2, nil)
			p := &podOnNode{testNode: testNode{T: t, cluster: cluster, name: name}}
			p.root = specimen.Folder(t, specimen.Machine(specimen.MI210.Times(2)...))
			p.flags = append(podFlags(t, cluster, name, p.root), "--kubeconfig", podKubeconfig(cluster, name))
			test(p)
		})
	}
	run("lost-card", testLostCardOutlivesThePod)
	run("acknowledged", testAcknowledgementOutlivesThePod)
	run("damaged", testDamagedAnnotation)
	run("outage", testPodStartsDuringAnOutage)
	cluster.Kubectl("apply", "-f", renderChart(t, "labels.via=none"))
	run("condition-only", testLostCardOutlivesThePod)
}

func (p *podOnNode) stop() {
	if p.agent != nil {
		p.agent.Stop(syscall.SIGTERM)
	}
	p.agent = nil
	p.stateDir = p.TempDir()
}

func (p *podOnNode) replace() {
	p.stop()
	p.agent = testenv.Serve(p, testenv.Program(p), append(p.flags, "--state-dir", p.stateDir)...)
}

// expectNoWrite does something, and checks that the Node is as it was. No Event comes without a write.
func (p *podOnNode) expectNoWrite(during func()) {
	p.Helper()
	_, before := p.cluster.Labels(p.name)
	during()
	_, after := p.cluster.Labels(p.name)
	testenv.Equal(p, "the Node's version", after, before)
}

// health runs the command as "kubectl exec" would, and returns its exit status.
func (p *podOnNode) health(flags ...string) int {
	args := append([]string{"health", "--host", p.root, "--state-dir", p.stateDir}, flags...)
	_, status := try(p.T, testenv.Program(p), args...)
	return status
}

func (p *podOnNode) annotations() map[string]string {
	var node corev1.Node
	testenv.Check(p, p.cluster.Call(http.MethodGet, "/api/v1/nodes/"+p.name, "", &node))
	return node.Annotations
}

func (p *podOnNode) awaitMemory(text string) {
	p.Helper()
	testenv.Eventually(p, func() error { return contains(p.annotations()[memoryAnnotation], text) })
}

// loseCard leaves a Node that says so, and no pod.
func (p *podOnNode) loseCard() {
	p.replace()
	p.awaitMemory(specimen.Address(1))
	p.stop()
	specimen.Install(p, p.root, specimen.Machine(specimen.MI210))
	p.replace()
	p.awaitCondition("missing")
	p.awaitEvents("Warning AMDGPUUnhealthy")
	p.stop()
}

func testLostCardOutlivesThePod(p *podOnNode) {
	p.loseCard()
	p.expectNoWrite(p.replace)
	testenv.Equal(p, "the command", p.health(), 1)

	testenv.Equal(p, "acknowledging", p.health("--acknowledge"), 0)
	p.awaitMemory(fmt.Sprintf(`"cards":[%q]`, specimen.Address(0)))
	p.awaitEvents("Warning AMDGPUUnhealthy", "Normal AMDGPUHealthy")
	p.expectNoWrite(p.replace)

	p.stop()
	testenv.Run(p, testenv.Program(p),
		"labels", "--remove", "--node-name", p.name, "--kubeconfig", p.cluster.Kubeconfig)
	testenv.Equal(p, "the annotations that are left", p.annotations(), nil)
}

func testAcknowledgementOutlivesThePod(p *podOnNode) {
	counter := p.root + "/" + specimen.DeviceDir(1) + "/ras/umc_err_count"
	specimen.Write(p, counter, "ue: 3\nce: 0\n")
	p.replace()
	p.awaitCondition("uncorrectable-errors")
	testenv.Equal(p, "acknowledging", p.health("--acknowledge"), 0)
	p.awaitMemory("acknowledged")
	p.awaitCondition("ok")
	p.awaitState("ready")
	p.expectNoWrite(p.replace)

	p.stop()
	specimen.Write(p, counter, "ue: 4\nce: 0\n")
	p.replace()
	p.awaitCondition("uncorrectable-errors")
}

func testDamagedAnnotation(p *podOnNode) {
	const damaged = `{"schema":1,"cards":["0000:05`
	p.cluster.Kubectl("annotate", "node", p.name, memoryAnnotation+"="+damaged)
	p.replace()
	awaitMetrics(p.T, p.agent, `task_failing{task="health-state"} 1`)
	message := "the annotation " + memoryAnnotation + " of the Node damaged: it is damaged"
	testenv.Check(p, contains(testenv.Must(testenv.Get(p.agent.URL+"/status.json")), message))
	p.awaitCondition("unknown")
	testenv.Equal(p, "the command", p.health(), 3)
	testenv.Equal(p, "the annotation", p.annotations()[memoryAnnotation], damaged)

	testenv.Equal(p, "acknowledging", p.health("--acknowledge"), 0)
	p.awaitCondition("ok")
	p.awaitMemory(specimen.Address(1))
}

func testPodStartsDuringAnOutage(p *podOnNode) {
	p.loseCard()
	var isUp atomic.Bool
	kubeconfig := p.cluster.KubeconfigThrough(p, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !isUp.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		server.ServeHTTP(w, r)
	})
	address := testenv.Address(p)
	p.expectNoWrite(func() {
		testenv.Start(p, testenv.Program(p), strings.Fields(fmt.Sprintf(
			"serve --host %s --state-dir %s --node-name %s --node-condition --kubeconfig %s --web.listen-address %s",
			p.root, p.stateDir, p.name, kubeconfig, address))...)
		agent := &testenv.Agent{URL: "http://" + address}
		testenv.Await(p, agent.URL+"/metrics")
		awaitMetrics(p.T, agent, "gpu_power_watts{", `task_failing{task="node-annotation"} 1`)
		testenv.Equal(p, "the command", p.health(), 3)

		isUp.Store(true)
		testenv.Await(p, agent.URL+"/readyz")
		awaitMetrics(p.T, agent, `reason="missing"} 0`)
	})
}
