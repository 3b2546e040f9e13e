package podresources

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/topology"
)

// kubelet serves fixed pods through the kubelet's own definitions and gRPC library.
type kubelet struct {
	api.UnimplementedPodResourcesListerServer
	pods []*api.PodResources
}

func (k *kubelet) List(context.Context, *api.ListPodResourcesRequest) (*api.ListPodResourcesResponse, error) {
	return &api.ListPodResourcesResponse{PodResources: k.pods}, nil
}

func listen(t *testing.T, socket string) net.Listener {
	listener := testenv.Must(new(net.ListenConfig).Listen(t.Context(), "unix", socket))
	t.Cleanup(func() { listener.Close() })
	return listener
}

func startKubelet(t *testing.T, socket string, pods ...*api.PodResources) *grpc.Server {
	server := grpc.NewServer()
	api.RegisterPodResourcesListerServer(server, &kubelet{pods: pods})
	listener := listen(t, socket)
	go func() { _ = server.Serve(listener) }() // it ends with the test
	t.Cleanup(server.Stop)
	return server
}

// recordingReader is a Reader that keeps its latest answer.
type recordingReader struct {
	Reader
	latest  []exporter.Allocation
	answers int
}

// newReader returns a reader on a node with two cards in CPX mode, from which KFD is hidden.
func newReader(t *testing.T) (*recordingReader, *topology.Host) {
	card := specimen.MI300X.With(func(c *specimen.Card) {
		c.Mode = "CPX"
		c.Hidden = true
	})
	machine := specimen.Machine(card, card)
	reader := new(recordingReader)
	reader.Socket = t.TempDir() + "/s"
	reader.Machine = specimen.Folder(t, machine)
	reader.Keep = func(allocations []exporter.Allocation, _ time.Time) {
		reader.latest = allocations
		reader.answers++
	}
	return reader, testenv.Must(topology.Discover(machine))
}

func podWith(name string, container *api.ContainerResources) *api.PodResources {
	container.Name = "main"
	sidecar := &api.ContainerResources{Name: "sidecar", CpuIds: []int64{1}}
	return &api.PodResources{Namespace: "ml", Name: name, Containers: []*api.ContainerResources{sidecar, container}}
}

func pluginPod(name, resource string, ids ...string) *api.PodResources {
	devices := []*api.ContainerDevices{{ResourceName: resource, DeviceIds: ids}}
	return podWith(name, &api.ContainerResources{Devices: devices})
}

func draPod(name, driver, device string) *api.PodResources {
	claim := &api.DynamicResource{
		ClaimName:      "claim",
		ClaimResources: []*api.ClaimResource{{DriverName: driver, PoolName: "node", DeviceName: device}},
	}
	return podWith(name, &api.ContainerResources{DynamicResources: []*api.DynamicResource{claim}})
}

func allocation(pod, id, pci string, partition *int) exporter.Allocation {
	return exporter.Allocation{PCI: pci, Partition: partition, ID: id, Namespace: "ml", Pod: pod, Container: "main"}
}

func wantAllocations(t *testing.T, reader *recordingReader, want ...exporter.Allocation) {
	t.Helper()
	testenv.Equal(t, "allocations", reader.latest, want)
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestDevicePluginsAndDRA(t *testing.T) {
	reader, host := newReader(t)
	startKubelet(t, reader.Socket,
		pluginPod("whole", "amd.com/gpu", "0000:25:00.0", "0000:25:00.0"),
		pluginPod("part", "amd.com/cpx_nps1", "amdgpu_xcp_9"),
		draPod("claimed", "gpu.amd.com", "gpu-3-130"),
		pluginPod("network", "amd.com/nic", "0000:70:00.0"),
		pluginPod("other", "example.com/gpu", "0000:05:00.0"),
		draPod("other-claim", "gpu.example.com", "gpu-1-128"))

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	updates := make(chan exporter.Update, 1)
	updates <- exporter.Update{State: &nodelabel.State{Host: host}}
	reader.Run(ctx, updates, func(err error) {
		testenv.Check(t, err)
		stop()
	})
	wantAllocations(t, reader,
		allocation("claimed", "gpu-3-130", "0000:05:00.0", new(2)),
		allocation("part", "amdgpu_xcp_9", "0000:25:00.0", new(3)),
		allocation("whole", "0000:25:00.0", "0000:25:00.0", new(0)))
}

func TestAnUnknownIDIsKeptAndReported(t *testing.T) {
	reader, host := newReader(t)
	startKubelet(t, reader.Socket, pluginPod("odd", "amd.com/gpu", "0000:05:00.0", "GPU-7"))
	wantError(t, reader.read(t.Context(), host), `"GPU-7" to the pod ml/odd`)
	wantAllocations(t, reader,
		allocation("odd", "0000:05:00.0", "0000:05:00.0", new(0)),
		allocation("odd", "GPU-7", "", nil))
}

func TestAKubeletThatComesLateAndRestarts(t *testing.T) {
	reader, host := newReader(t)
	wantError(t, reader.read(t.Context(), host), reader.Socket)
	testenv.Equal(t, "answers with no kubelet", reader.answers, 0)

	first := startKubelet(t, reader.Socket, pluginPod("a", "amd.com/gpu", "0000:05:00.0"))
	testenv.Check(t, reader.read(t.Context(), host))
	wantAllocations(t, reader, allocation("a", "0000:05:00.0", "0000:05:00.0", new(0)))

	first.Stop()
	startKubelet(t, reader.Socket)
	testenv.Check(t, reader.read(t.Context(), host))
	wantAllocations(t, reader)
}

func TestAHungKubeletIsAnError(t *testing.T) {
	t.Parallel()
	reader, host := newReader(t)
	listen(t, reader.Socket)
	wantError(t, reader.read(t.Context(), host), "deadline")
}

func TestAnOversizedAnswerIsAnError(t *testing.T) {
	reader, host := newReader(t)
	startKubelet(t, reader.Socket, pluginPod(strings.Repeat("a", 3<<20), "amd.com/gpu"))
	wantError(t, reader.read(t.Context(), host), "larger than")
}
