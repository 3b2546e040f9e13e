package bench

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const slowClients = 256

func BenchmarkSlowClients(b *testing.B) {
	cluster := testenv.StartCluster(b)
	cluster.AddNode(nodeName, 64, nil)
	host := specimen.Folder(b, specimen.Machine(specimen.Fixtures["mi300x-x8-cpx"]...))
	printHeader("256 slow clients, with 64 devices, the `sid` set and a Node to label",
		"They ask for", "Most resident memory", "Most that is not the program's file",
		"Slowest scrape meanwhile", "Slowest probe")
	for _, paths := range [][]string{{"/metrics"}, {"/status.json"}, {"/"}, {"/metrics", "/status.json", "/"}} {
		agent := testenv.Serve(b, testenv.Program(b), "--host", host, "--root", testenv.Corpus(b, "sid"),
			"--node-name", nodeName, "--node-condition", "--kubeconfig", cluster.Kubeconfig)
		printSlowClients(b, agent, paths)
		agent.Stop(syscall.SIGKILL)
	}
}

func printSlowClients(b *testing.B, agent *testenv.Agent, paths []string) {
	const duration = 20 * time.Second // long enough for each body to be built again
	defer testenv.SlowClients(b, slowClients, agent.URL, paths...)()

	var scrape, probe time.Duration
	timed := make(chan struct{})
	go func() {
		defer close(timed)
		for start := time.Now(); time.Since(start) < duration; time.Sleep(200 * time.Millisecond) {
			scrape = max(scrape, timeNewConnection(agent.URL+"/metrics"))
			probe = max(probe, timeNewConnection(agent.URL+"/healthz"))
		}
	}()
	var most, mostOwn float64
	process := testenv.Must(procfs.NewProc(agent.Process.Process.Pid))
	for start := time.Now(); time.Since(start) < duration; time.Sleep(10 * time.Millisecond) {
		status := testenv.Must(process.NewStatus())
		most = max(most, float64(status.VmRSS)/(1<<20))
		mostOwn = max(mostOwn, float64(status.RssAnon)/(1<<20))
	}
	<-timed
	asked := "`" + strings.Join(paths, "`, `") + "`"
	printRow(asked, fmt.Sprintf("%.1f MiB", most), fmt.Sprintf("%.1f MiB", mostOwn), scrape, probe)
}

// timeNewConnection returns how long a request takes that must first get in.
func timeNewConnection(url string) time.Duration {
	http.DefaultClient.CloseIdleConnections()
	start := time.Now()
	get(url)
	return time.Since(start)
}
