package kubelets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// heldPod returns a pod that stays gated until its deadline, since its registry stalls. It fits no node,
// so that no kubelet has to start it.
func (c *cluster) heldPod(tag string) *corev1.Pod {
	pod := gpuPod(c.stalling.host + "/held:" + tag)
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "none"}
	return pod
}

// createHeldPod returns a pod whose image the leader has begun to read.
func (m team) createHeldPod(tag string) *corev1.Pod {
	requests := &m.cluster.stalling.fromPods
	before := requests.Load()
	pod := m.create(m.cluster.heldPod(tag))
	testenv.Eventually(m.t, func() error {
		if requests.Load() == before {
			return errors.New("the placer has not asked the registry")
		}
		return nil
	})
	return pod
}

func (c *cluster) testLeaderIsKilled(t *testing.T) {
	team := c.newTeamWithPassword(t, registryPassword)
	image := c.privateImage(t, "gfx90a")
	held := team.createHeldPod("leader")
	holder := c.leaseHolder(t)
	testenv.Check(t, syscall.Kill(c.processOf(t, holder), syscall.SIGKILL))

	team.expectPlaced(team.create(gpuPod(image)), mi210)
	team.await(held, unchanged("PlacementDeadline"))
	if c.leaseHolder(t) == holder {
		t.Errorf("%s still leads", holder)
	}
}

func (c *cluster) leaseHolder(t *testing.T) string {
	return c.kubectl(t, "get", "lease", "gpu-placer", "--namespace", chartNamespace,
		"--output", "jsonpath={.spec.holderIdentity}")
}

// processOf returns the placer that holds the Lease. Its name there starts with that of its pod, and a
// kubelet names a pod's cgroup after its UID. Only the sandbox's own processes are in this /proc.
func (c *cluster) processOf(t *testing.T, holder string) int {
	name, _, _ := strings.Cut(holder, "_")
	pod := testenv.Must(c.client.CoreV1().Pods(chartNamespace).Get(t.Context(), name, metav1.GetOptions{}))
	for _, folder := range testenv.Must(filepath.Glob("/proc/[0-9]*")) {
		// A process that has ended meanwhile is not the one.
		command, _ := os.ReadFile(folder + "/comm")
		cgroups, _ := os.ReadFile(folder + "/cgroup")
		if string(command) == "gpu-placer\n" && strings.Contains(string(cgroups), string(pod.UID)) {
			return testenv.Must(strconv.Atoi(filepath.Base(folder)))
		}
	}
	t.Fatalf("pod %s has no gpu-placer", name)
	return 0
}

func (c *cluster) testAPIServerRestarts(t *testing.T) {
	team := c.newTeamWithPassword(t, registryPassword)
	image := c.privateImage(t, "gfx942")
	held := team.createHeldPod("restart")
	c.StopAPI()
	c.StartAPI()

	team.expectPlaced(team.create(gpuPod(image)), mi300x)
	team.await(held, unchanged("PlacementDeadline"))
}

func (c *cluster) testTurningOff(t *testing.T) {
	c.expectNoPodLeftGated(t, func() { c.upgradeChart(t, "placer.enabled=false") })
}

func (c *cluster) testUninstall(t *testing.T) {
	c.upgradeChart(t, "placer.enabled=true")
	c.awaitGate(t)
	c.expectNoPodLeftGated(t, func() { c.uninstall(t) })
	c.expectUninstalled(t)
}

// expectNoPodLeftGated removes the placer while pods wait for it, and more are being created. No pod may
// have the gate or the label at the moment when Helm has finished.
func (c *cluster) expectNoPodLeftGated(t *testing.T, removePlacer func()) {
	const podsPerSecond = 10
	team := c.newTeam(t, enforced)
	if !waitsForPlacer(team.create(c.heldPod("removal"))) {
		t.Fatal("the first pod was not gated")
	}

	creating, stop := context.WithCancel(t.Context())
	defer stop()
	var creator errgroup.Group
	creator.Go(func() error {
		limiter := rate.NewLimiter(podsPerSecond, 1)
		for limiter.Wait(creating) == nil {
			_, err := team.pods.Create(t.Context(), c.heldPod("removal"), metav1.CreateOptions{})
			if err != nil {
				return fmt.Errorf("a pod was refused meanwhile: %w", err)
			}
		}
		return nil
	})
	removePlacer()
	stop()
	testenv.Check(t, creator.Wait())

	var left []string
	for _, pod := range testenv.Must(c.client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})).Items {
		if waitsForPlacer(&pod) || pod.Labels[ourLabel] == "pending" {
			left = append(left, pod.Namespace+"/"+pod.Name)
		}
	}
	testenv.Equal(t, "pods that still wait", left, nil)
}
