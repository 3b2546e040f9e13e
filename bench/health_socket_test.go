package bench

import (
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func BenchmarkHealthSocket(b *testing.B) {
	printHeader("The health socket", "Machine", "One question, on a new connection")
	for _, machine := range []struct {
		title string
		gpus  int
	}{{"1 GPU", 1}, {"80 GPUs", 80}} {
		socket := b.TempDir() + "/health"
		agent := testenv.Serve(b, testenv.Program(b), "--host", machineWith(b, machine.gpus), "--health-socket", socket)
		testenv.Eventually(b, func() error { return listUnhealthy(b, socket) })
		printRow(machine.title, medianOf(51, func() { testenv.Check(b, listUnhealthy(b, socket)) }))
		agent.Stop(syscall.SIGKILL)
	}
}

// listUnhealthy asks as AMD's device plugin does, which connects anew each time.
func listUnhealthy(b *testing.B, socket string) error {
	plain := grpc.WithTransportCredentials(insecure.NewCredentials())
	connection := testenv.Must(grpc.NewClient("unix://"+socket, plain))
	defer func() { testenv.Check(b, connection.Close()) }()
	return connection.Invoke(b.Context(), "/metricssvc.MetricsService/List", new(emptypb.Empty), new(emptypb.Empty))
}
