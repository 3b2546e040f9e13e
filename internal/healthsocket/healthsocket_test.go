package healthsocket

import (
	"context"
	"net"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/healthsocket/metricspb"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/topology"
)

// node is a Service on a machine whose cards have two partitions each.
type node struct {
	t       *testing.T
	service *Service
}

func startNode(t *testing.T, socket string) *node {
	service := New(socket, t.TempDir())
	t.Cleanup(service.listener.release)
	return &node{t: t, service: service}
}

// update gives the node some cards, and a status to the card at each index. It returns what the
// service then reports.
func (n *node) update(cards int, statuses ...health.Status) error {
	card := specimen.MI300X.With(func(c *specimen.Card) { c.Mode = "DPX" })
	machine := specimen.Machine(card.Times(cards)...)
	specimen.Install(n.t, n.service.machine, machine)
	state := &nodelabel.State{Host: testenv.Must(topology.Discover(machine))}
	for i, status := range statuses {
		state.Health.Cards = append(state.Health.Cards, health.Card{PCI: specimen.Address(i), Status: status})
	}
	return n.service.serve(n.t.Context(), state)
}

// list asks through gRPC's own library, and returns the health of each id.
func (n *node) list() map[string]string {
	plain := grpc.WithTransportCredentials(insecure.NewCredentials())
	connection := testenv.Must(grpc.NewClient("unix://"+n.service.listener.path, plain))
	defer func() { testenv.Check(n.t, connection.Close()) }()
	var answer metricspb.ListResponse
	testenv.Check(n.t, connection.Invoke(n.t.Context(), "/metricssvc.MetricsService/List", &emptypb.Empty{}, &answer))
	devices := map[string]string{}
	for _, device := range answer.GetDevices() {
		devices[device.GetId()] = device.GetHealth()
	}
	return devices
}

// listenAsExporter takes a socket as AMD's exporter does, by removing whatever is there.
func listenAsExporter(t *testing.T, socket string) *net.UnixListener {
	testenv.Check(t, os.RemoveAll(socket))
	listener := testenv.Must(net.ListenUnix("unix", &net.UnixAddr{Name: socket, Net: "unix"}))
	listener.SetUnlinkOnClose(false)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func wantSameFile(t *testing.T, path string, want os.FileInfo) {
	t.Helper()
	got, err := os.Lstat(path)
	testenv.Check(t, err)
	testenv.Equal(t, "the file is the same", os.SameFile(got, want), true)
}

func TestOnlyUnhealthyCardsAreListed(t *testing.T) {
	n := startNode(t, t.TempDir()+"/s")
	testenv.Check(t, n.update(3, health.Healthy, health.Unknown, health.Healthy))
	testenv.Equal(t, "none is bad", n.list(), map[string]string{})

	third := map[string]string{"0000:45:00.0": "unhealthy", "amdgpu_xcp_14": "unhealthy"}
	testenv.Check(t, n.update(3, health.Healthy, health.Unknown, health.Unhealthy))
	testenv.Equal(t, "the third is bad", n.list(), third)

	testenv.Check(t, n.update(2, health.Healthy, health.Healthy, health.Unhealthy))
	testenv.Equal(t, "the third is lost", n.list(), third)

	testenv.Check(t, n.update(3, health.Healthy, health.Healthy, health.Healthy))
	testenv.Equal(t, "it is back", n.list(), map[string]string{})
}

func TestTheSocketLastsAsLongAsRun(t *testing.T) {
	n := startNode(t, t.TempDir()+"/s")
	specimen.Install(t, n.service.machine, specimen.Machine())
	updates := make(chan exporter.Update, 1)
	updates <- exporter.Update{State: &nodelabel.State{Host: new(topology.Host)}}
	ctx, stop := context.WithCancel(t.Context())
	n.service.Run(ctx, updates, func(err error) {
		defer stop()
		testenv.Check(t, err)
		testenv.Equal(t, "devices", n.list(), map[string]string{})
	})
	_, err := os.Lstat(n.service.listener.path)
	testenv.Equal(t, "the socket is removed", os.IsNotExist(err), true)
}

func TestAnExporterKeepsTheSocketUntilItDies(t *testing.T) {
	socket := t.TempDir() + "/s"
	theirs := listenAsExporter(t, socket)
	file := testenv.Must(os.Lstat(socket))
	n := startNode(t, socket)
	wantError(t, n.update(1, health.Healthy), "another program serves")
	wantSameFile(t, socket, file)

	testenv.Check(t, theirs.Close())
	testenv.Check(t, n.update(1, health.Healthy))
	testenv.Equal(t, "devices", n.list(), map[string]string{})
}

func TestALaterExporterKeepsTheSocket(t *testing.T) {
	s := socket{path: t.TempDir() + "/s"}
	testenv.Check(t, s.hold(t.Context()))
	listenAsExporter(t, s.path)
	file := testenv.Must(os.Lstat(s.path))
	wantError(t, s.hold(t.Context()), "another program serves")
	wantSameFile(t, s.path, file)
}

func TestExitLeavesAnothersSocket(t *testing.T) {
	s := socket{path: t.TempDir() + "/s"}
	testenv.Check(t, s.hold(t.Context()))
	listenAsExporter(t, s.path)
	file := testenv.Must(os.Lstat(s.path))
	s.release()
	wantSameFile(t, s.path, file)
}

func TestTheFolderComesLateAndIsEmptied(t *testing.T) {
	folder := t.TempDir() + "/d"
	n := startNode(t, folder+"/s")
	wantError(t, n.update(1, health.Healthy), folder+"/s")

	testenv.Check(t, os.Mkdir(folder, 0o755))
	testenv.Check(t, n.update(1, health.Healthy))
	testenv.Check(t, os.Remove(folder+"/s"))
	testenv.Check(t, n.update(1, health.Healthy))
	testenv.Equal(t, "devices", n.list(), map[string]string{})
}

func TestAFileIsNotReplaced(t *testing.T) {
	s := socket{path: specimen.Write(t, t.TempDir()+"/s", "notes")}
	wantError(t, s.hold(t.Context()), "is not a socket")
	s.release()
	testenv.Equal(t, "content", specimen.Read(t, s.path), "notes")
}
