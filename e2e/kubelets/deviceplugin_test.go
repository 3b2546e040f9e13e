package kubelets

import (
	"context"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// devicePlugin stands in for AMD's. It offers one card, and names it by its PCI address as AMD's does.
type devicePlugin struct {
	pluginapi.UnimplementedDevicePluginServer
	pci string
}

func startDevicePlugin(t *testing.T, n node, pci string) {
	const socket = "stand-in.sock"
	server := grpc.NewServer()
	pluginapi.RegisterDevicePluginServer(server, devicePlugin{pci: pci})
	path := n.path(pluginapi.DevicePluginPath + socket)
	listener := testenv.Must(new(net.ListenConfig).Listen(t.Context(), "unix", path))
	go func() { _ = server.Serve(listener) }() // the kubelet's calls fail if this does
	t.Cleanup(server.Stop)

	withoutTLS := grpc.WithTransportCredentials(insecure.NewCredentials())
	kubelet := testenv.Must(grpc.NewClient("unix://"+n.path(pluginapi.KubeletSocket), withoutTLS))
	request := &pluginapi.RegisterRequest{Version: pluginapi.Version, Endpoint: socket, ResourceName: "amd.com/gpu"}
	_, err := pluginapi.NewRegistrationClient(kubelet).Register(t.Context(), request)
	testenv.Check(t, err)
	testenv.Check(t, kubelet.Close())
}

func (devicePlugin) GetDevicePluginOptions(context.Context, *pluginapi.Empty) (*pluginapi.DevicePluginOptions, error) {
	return &pluginapi.DevicePluginOptions{}, nil
}

func (p devicePlugin) ListAndWatch(_ *pluginapi.Empty, stream pluginapi.DevicePlugin_ListAndWatchServer) error {
	card := &pluginapi.Device{ID: p.pci, Health: pluginapi.Healthy}
	err := stream.Send(&pluginapi.ListAndWatchResponse{Devices: []*pluginapi.Device{card}})
	<-stream.Context().Done()
	return err
}

func (devicePlugin) Allocate(context.Context, *pluginapi.AllocateRequest) (*pluginapi.AllocateResponse, error) {
	return &pluginapi.AllocateResponse{ContainerResponses: []*pluginapi.ContainerAllocateResponse{{}}}, nil
}
