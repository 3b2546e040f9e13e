package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const (
	devicePlugin = "github.com/ROCm/k8s-device-plugin@v1.25.3-0.20251224072910-bf3c516e6f33"

	// The plugin has the folder and the name of its socket as a constant.
	pluginSocketFolder = "/var/lib/amd-metrics-exporter"
	pluginSocketName   = "amdgpu_device_metrics_exporter_grpc.socket"
)

// buildPluginCaller builds testdata/plugin-caller with the health client of AMD's device plugin, and
// with the versions of the libraries that the plugin asks for.
func buildPluginCaller(t *testing.T) string {
	const client = "/internal/pkg/exporter"
	dir := t.TempDir()
	var plugin struct{ Dir string }
	download := testenv.Run(t, "go", "mod", "download", "-C", dir, "-json", devicePlugin)
	testenv.Check(t, json.Unmarshal([]byte(download), &plugin))

	testenv.Check(t, os.CopyFS(dir+client, os.DirFS(plugin.Dir+client)))
	testenv.Check(t, os.CopyFS(dir, os.DirFS(testenv.Repo("e2e", "testdata", "plugin-caller"))))
	for _, name := range []string{"/go.mod", "/go.sum"} {
		specimen.Write(t, dir+name, specimen.Read(t, plugin.Dir+name))
	}
	testenv.Run(t, "env", "CGO_ENABLED=0", "go", "build", "-C", dir, "-trimpath", "-o", "caller", ".")
	return dir + "/caller"
}

// withdrawn runs the caller in a mount namespace, where the plugin's folder is one of the test's.
func withdrawn(t *testing.T, caller, folder string, args ...string) []string {
	const script = `mount -t tmpfs none /var/lib; mkdir "$0"; mount --bind "$1" "$0"; shift; exec "$@"`
	command := []string{"-Urm", "sh", "-ec", script, pluginSocketFolder, folder, caller}
	return strings.Fields(testenv.Run(t, "unshare", append(command, args...)...))
}

func TestAMDsDevicePluginWithdrawsABadCard(t *testing.T) {
	gpuAgent := testenv.Program(t)
	caller := buildPluginCaller(t)
	card := specimen.MI300X.With(func(c *specimen.Card) { c.Mode = "DPX" })
	root := specimen.Folder(t, specimen.Machine(card.Times(3)...))
	specimen.Write(t, root+"/"+specimen.DeviceDir(1)+"/ras/umc_err_count", "ue: 1\nce: 0\n")
	// The folder of t.TempDir has the test's name in it, which leaves no room for the socket's.
	folder := testenv.Must(os.MkdirTemp(testenv.Scratch, ""))
	agent := testenv.Serve(t, gpuAgent, "--host", root, "--health-socket", folder+"/"+pluginSocketName)

	ids := []string{"0000:05:00.0", "amdgpu_xcp_0", "0000:25:00.0", "amdgpu_xcp_7", "0000:45:00.0", "amdgpu_xcp_14"}
	await := func(ownCheck string, want []string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			got := withdrawn(t, caller, folder, append([]string{ownCheck}, ids...)...)
			if diff := cmp.Diff(want, got); diff != "" {
				return fmt.Errorf("withdrawn (-want +got):\n%s", diff)
			}
			return nil
		})
	}
	await("Healthy", []string{"0000:25:00.0", "amdgpu_xcp_7"})
	await("Unhealthy", ids) // we never override the plugin's own check
	awaitMetrics(t, agent, `gpu_agent_task_failing{task="health-socket"} 0`)

	testenv.Equal(t, "exit status", agent.Stop(syscall.SIGTERM), 0)
	testenv.Equal(t, "files left", len(testenv.Must(os.ReadDir(folder))), 0)
}

// podLister answers as a kubelet with one pod, ml/NAME, whose container has some GPUs.
type podLister struct {
	podresources.UnimplementedPodResourcesListerServer
	name string
	ids  []string
}

func (l *podLister) List(
	context.Context, *podresources.ListPodResourcesRequest,
) (*podresources.ListPodResourcesResponse, error) {
	container := &podresources.ContainerResources{
		Name:    "main",
		Devices: []*podresources.ContainerDevices{{ResourceName: "amd.com/gpu", DeviceIds: l.ids}},
	}
	pod := &podresources.PodResources{
		Namespace:  "ml",
		Name:       l.name,
		Containers: []*podresources.ContainerResources{container},
	}
	return &podresources.ListPodResourcesResponse{PodResources: []*podresources.PodResources{pod}}, nil
}

// listenOnSocket returns a listener on a new socket.
func listenOnSocket(t *testing.T) net.Listener {
	path := testenv.Must(os.MkdirTemp(testenv.Scratch, "")) + "/socket"
	listener := testenv.Must(new(net.ListenConfig).Listen(t.Context(), "unix", path))
	t.Cleanup(func() { listener.Close() })
	return listener
}

// startPodLister serves a podLister, and returns the path of its socket.
func startPodLister(t *testing.T, pod string, ids ...string) string {
	server := grpc.NewServer()
	podresources.RegisterPodResourcesListerServer(server, &podLister{name: pod, ids: ids})
	listener := listenOnSocket(t)
	go func() { _ = server.Serve(listener) }() // it ends with the test
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func awaitPage(t *testing.T, url, want string) {
	t.Helper()
	testenv.Eventually(t, func() error { return contains(testenv.Must(testenv.Get(url)), want) })
}

func TestAPartitionsPodIsNamedWhereKFDIsHidden(t *testing.T) {
	gpuAgent := testenv.Program(t)
	card := specimen.MI300X.With(func(c *specimen.Card) {
		c.Mode = "CPX"
		c.Hidden = true
	})
	var snapshot strings.Builder
	testenv.Check(t, specimen.Machine(card, card).Encode(&snapshot))
	agent := testenv.Serve(t, gpuAgent,
		"--host", specimen.Write(t, t.TempDir()+"/snapshot", snapshot.String()),
		"--pod-resources-socket", startPodLister(t, "train", "amdgpu_xcp_9"))
	awaitMetrics(t, agent,
		`gpu_agent_gpu_allocation_info{pci="0000:25:00.0",partition="3",namespace="ml",pod="train",container="main"} 1`,
		"gpu_agent_gpus_allocated 1\n",
		`gpu_agent_task_failing{task="pod-resources"} 0`)
	awaitPage(t, agent.URL+"/status.json", `"allocations":[{"pci":"0000:25:00.0","partition":3,"id":"amdgpu_xcp_9",`+
		`"namespace":"ml","pod":"train","container":"main"}]`)
	mustContain(t, statusJSON(t, agent), `"pod":"train"`)
	awaitPage(t, agent.URL, "<td>3</td><td>ml/train</td>")
}

// Serve returns only once the agent is ready, which must not wait for either socket.
func TestAHungKubeletAndATakenSocketOnlyFailTheirTasks(t *testing.T) {
	gpuAgent := testenv.Program(t)
	agent := testenv.Serve(t, gpuAgent, "--host", newRoot(t, "mi210", "gfx90a"),
		"--pod-resources-socket", listenOnSocket(t).Addr().String(),
		"--health-socket", listenOnSocket(t).Addr().String())
	awaitMetrics(t, agent,
		`gpu_agent_task_failing{task="pod-resources"} 1`,
		`gpu_agent_task_failing{task="health-socket"} 1`,
		`verdict="loads"} 1`)
	testenv.Equal(t, "allocations are given", strings.Contains(scrape(agent), "gpus_allocated"), false)
}
