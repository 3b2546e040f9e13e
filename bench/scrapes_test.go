package bench

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const clients = 100

// tuneClient lets each of the clients keep its connection, and asks for no compression.
func tuneClient() {
	transport := http.DefaultTransport.(*http.Transport)
	transport.MaxIdleConnsPerHost = clients
	transport.DisableCompression = true
}

func get(url string) string { return testenv.Must(testenv.Get(url)) }

// timeCrowd returns the time for all the clients to make 5 requests each.
func timeCrowd(url string) time.Duration {
	start := time.Now()
	var running sync.WaitGroup
	for range clients {
		running.Go(func() {
			for range 5 {
				get(url)
			}
		})
	}
	running.Wait()
	return time.Since(start)
}

// scrapeTarget is an exporter, and what its scrapes have shown so far.
type scrapeTarget struct {
	url      string
	pid      int
	times    []time.Duration
	cpuTimes []time.Duration
	series   int
}

func (t *scrapeTarget) scrape(b *testing.B) {
	cpuBefore := cpuTime(b, t.pid)
	start := time.Now()
	body := get(t.url)
	t.times = append(t.times, time.Since(start))
	time.Sleep(20 * time.Millisecond) // the kernel adds a thread's time when that stops running
	t.cpuTimes = append(t.cpuTimes, cpuTime(b, t.pid)-cpuBefore)
	t.series = 0
	for line := range strings.Lines(body) {
		if !strings.HasPrefix(line, "#") {
			t.series++
		}
	}
}

// startNodeExporter serves a machine's GPUs with node_exporter.
func startNodeExporter(b *testing.B, host string) *scrapeTarget {
	address := testenv.Address(b)
	process := testenv.Start(b, "prometheus-node-exporter",
		"--path.sysfs", host+"/sys",
		"--collector.disable-defaults", "--collector.drm", "--collector.hwmon",
		"--web.disable-exporter-metrics", "--web.max-requests", "0", "--web.listen-address", address)
	url := "http://" + address + "/metrics"
	testenv.Await(b, url)
	return &scrapeTarget{url: url, pid: process.Process.Pid}
}

func BenchmarkScrapes(b *testing.B) {
	tuneClient()
	printHeader("Scrapes, beside node_exporter's drm and hwmon collectors",
		"Machine", "Scrapes", "gpu-agent", "Series", "node_exporter", "Series", "Faster by")
	printScrapes(b, "8 MI300X", "spx")
	printScrapes(b, "64 partitions", "cpx")
}

func printScrapes(b *testing.B, machine, partitionMode string) {
	host := testenv.MakeHost(b, "mi300x:8", "--no-placeholders", "--partition", partitionMode)
	agent := testenv.Serve(b, testenv.Program(b), "--host", host)
	ours := &scrapeTarget{url: agent.URL + "/metrics", pid: agent.Process.Process.Pid}
	theirs := startNodeExporter(b, host)
	for range 25 {
		for _, target := range []*scrapeTarget{ours, theirs} {
			time.Sleep(550 * time.Millisecond) // ours are then over a second apart, and share no sample
			target.scrape(b)
		}
	}
	printTimes := func(scrapes string, ourTime, theirTime time.Duration) {
		printRow(machine, scrapes, ourTime, ours.series, theirTime, theirs.series, formatRatio(theirTime, ourTime))
	}
	printTimes("one, every sensor read afresh", median(ours.times), median(theirs.times))
	printTimes("its CPU time", median(ours.cpuTimes), median(theirs.cpuTimes))
	printTimes("500, from 100 clients", timeCrowd(ours.url), timeCrowd(theirs.url))
}
