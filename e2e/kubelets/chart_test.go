// Package kubelets tests the chart on a cluster of real kubelets, with sysfs trees in place of GPUs.
//
// The test builds the image, and then runs itself again inside tools/cluster/sandbox.sh. There it starts
// the control plane and the registries, and each node with node.sh. It needs root and cgroup v1.
package kubelets

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const (
	chartNamespace = "gpu-agent"
	release        = "gpu-agent"
	imageTag       = "test"
	pullSecret     = "registry"

	podSecurityLabel = "pod-security.kubernetes.io/enforce"
)

// TestChartInSandbox holds all the tests that need the cluster, so that it starts once.
func TestChartInSandbox(t *testing.T) {
	testenv.InSandbox(t, buildImage, testChart)
}

// buildImage writes the image as deploy/release does, for this architecture alone, to WORK/image.
func buildImage(t *testing.T, work string) {
	binaries := work + "/" + runtime.GOARCH
	testenv.Run(t, "env", "CGO_ENABLED=0", "go", "build", "-C", testenv.Repo(), "-trimpath", "-ldflags=-s -w",
		"-o", binaries+"/", "./cmd/...")
	testenv.Run(t, "go", "run", "-C", testenv.Repo(), "./deploy/mkimage",
		work+"/image", imageTag, runtime.GOARCH+"="+binaries)
}

func testChart(t *testing.T, work string) {
	c := startCluster(t)
	c.programs = work + "/" + runtime.GOARCH
	c.explainFailure(t, chartNamespace)

	// At first no placer runs, so that a gated pod stays as it is.
	c.prepareNamespace(t, work)
	c.installWithPlacer(t, "placer.replicas=0")
	t.Run("labels", c.testLabels)
	t.Run("gate", c.testGate)
	t.Run("confinement", c.testConfinement)
	t.Run("rights", c.testRights)

	c.upgradeChart(t, "placer.replicas=2")
	t.Run("pods", c.testPods)
	t.Run("leader is killed", c.testLeaderIsKilled)
	c.breakCard(t) // the agent takes up to a minute to see it, while other tests run
	t.Run("API server restarts", c.testAPIServerRestarts)
	t.Run("placer is turned off", c.testTurningOff)
	t.Run("a card goes bad", c.testBadCard)
	t.Run("uninstall", c.testUninstall)

	t.Run("values that the namespace forbids", c.testForbiddenValues)
	c.kubectl(t, "label", "namespace", chartNamespace, "--overwrite", podSecurityLabel+"=privileged")
	t.Run("everything", c.testEverything)
	t.Run("through NFD", c.testThroughNFD)
}

var chart = testenv.Repo("deploy", "helm", "gpu-agent")

// prepareNamespace makes a namespace that admits only restricted pods, and that can pull the image.
func (c *cluster) prepareNamespace(t *testing.T, work string) {
	c.private.push(t, "gpu-agent:"+imageTag, releasedImage(work))
	c.kubectl(t, "create", "namespace", chartNamespace)
	c.kubectl(t, "label", "namespace", chartNamespace, podSecurityLabel+"=restricted")
	c.addPullSecret(t, chartNamespace, registryPassword)
}

// installArgs returns the arguments with which helm installs the chart from the private registry.
func (c *cluster) installArgs(values ...string) []string {
	values = append(values,
		"image.repository="+c.private.host+"/gpu-agent",
		"image.tag="+imageTag,
		"imagePullSecrets[0].name="+pullSecret)
	return []string{"install", release, chart, "--set", strings.Join(values, ",")}
}

// installWithPlacer leaves the agent's values at their defaults.
func (c *cluster) installWithPlacer(t *testing.T, values ...string) {
	c.kubectl(t, "create", "configmap", "ca", "--namespace", chartNamespace, "--from-file", c.caFile)
	values = append(values,
		"placer.enabled=true",
		fmt.Sprintf("placer.registries={%s,%s}", c.private.host, c.stalling.host),
		"placer.caConfigMap=ca",
		"placer.deadline=40s") // long enough for a change of leader
	c.helm(t, append(c.installArgs(values...), "--wait", "--timeout=2m")...)
	c.awaitGate(t)
	c.kubectl(t, "wait", "nodes", mi300x, mi210, "--for=jsonpath={.metadata.labels.gpu-agent/class}", "--timeout=90s")
}

func (c *cluster) upgradeChart(t *testing.T, value string) {
	c.helm(t, "upgrade", release, chart, "--reuse-values", "--wait", "--timeout=2m", "--set", value)
}

// awaitGate waits until the API server has taken up the policy that gates pods.
func (c *cluster) awaitGate(t *testing.T) {
	team := c.newTeam(t, enforced)
	testenv.Eventually(t, func() error {
		if !waitsForPlacer(team.admit(gpuPod("any"))) {
			return errors.New("GPU pods are not gated")
		}
		return nil
	})
}

// The agent is restricted here, as it is by default, and reads the container's own /sys.
func (c *cluster) testLabels(t *testing.T) {
	type gpus struct{ Target, Count string }
	got := map[string]gpus{}
	for _, node := range []string{mi300x, mi210, noGPU} {
		labels, _ := c.Labels(node)
		got[node] = gpus{Target: labels["gpu-agent/target"], Count: labels["gpu-agent/count"]}
	}
	testenv.Equal(t, "labels", got, map[string]gpus{
		mi300x: {Target: "gfx942", Count: "8"},
		mi210:  {Target: "gfx90a", Count: "4"},
		noGPU:  {},
	})
}
