package exporter_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/schematest"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
	"github.com/gpu-agent/gpu-agent/topology"
)

type testServer struct {
	*exporter.Server
	t   *testing.T
	mux *http.ServeMux
}

func newTestServer(t *testing.T) testServer {
	server := &exporter.Server{
		Version: "1.2.3",
		Node:    "gpu-07",
		Sampler: new(telemetry.Sampler),
		Tasks:   &exporter.Tasks{Log: slog.New(slog.DiscardHandler)},
	}
	mux := http.NewServeMux()
	server.Register(mux)
	return testServer{Server: server, t: t, mux: mux}
}

func (s testServer) publish(root fs.FS, stacks ...*software.Stack) {
	host := testenv.Must(topology.Discover(root))
	s.Sampler.SetHost(root, host)
	s.Publish(root, nodelabel.NewState(host, nil, stacks, health.OfTopology(host)))
}

func (s testServer) get(path string) string {
	response := httptest.NewRecorder()
	s.mux.ServeHTTP(response, httptest.NewRequestWithContext(s.t.Context(), http.MethodGet, path, nil))
	if path == "/status.json" && response.Code == http.StatusOK {
		schematest.Check(s.t, schematest.Status, response.Body.String())
	}
	return response.Body.String()
}

func (s testServer) expect(path string, wanted ...string) {
	s.t.Helper()
	body := s.get(path)
	for _, want := range wanted {
		if !strings.Contains(body, want) {
			s.t.Errorf("%q is not in %s:\n%.4000s", want, path, body)
		}
	}
}

func TestTheStatusSaysWhatIsWrong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // Its clock starts at midnight on 1 January 2000.
		server := newTestServer(t)
		unbound := specimen.MI210.With(func(c *specimen.Card) { c.Driver = "none" })
		server.publish(specimen.Machine(specimen.MI210, unbound))
		server.expect("/", "gpu-agent on gpu-07", "As of 2000-01-01 00:00:00 UTC",
			"1 of 2 AMD GPUs unhealthy: no-driver", "modprobe amdgpu")

		time.Sleep(time.Second)
		server.Tasks.ReportPart("inventory", "app", errors.New("no such file"))
		server.expect("/", "inventory</span> of stack app", "no such file")

		type status struct {
			Node, Time   string
			Health       struct{ Status, Reason string }
			FailingTasks []map[string]string `json:"failing_tasks"`
		}
		var got status
		testenv.Check(t, json.Unmarshal([]byte(server.get("/status.json")), &got))
		want := status{Node: "gpu-07", Time: "2000-01-01T00:00:01Z", FailingTasks: []map[string]string{
			{"task": "inventory", "stack": "app", "error": "no such file", "since": "2000-01-01T00:00:01Z"},
		}}
		want.Health.Status = "unhealthy"
		want.Health.Reason = "no-driver"
		testenv.Equal(t, "status", got, want)

		time.Sleep(time.Minute)
		server.expect("/", "As of 2000-01-01 00:01:01 UTC")
	})
}

func TestATaskFailsWhileAnyPartDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newTestServer(t)
		server.publish(specimen.Machine())
		expect := func(failing string) {
			t.Helper()
			time.Sleep(time.Second)
			server.expect("/metrics", `task_failing{task="inventory"} `+failing)
		}
		server.Tasks.SetStale("inventory", "a", errors.New("blocked"))
		server.Tasks.ReportPart("inventory", "b", nil)
		expect("1")
		server.Tasks.ReportPart("inventory", "a", nil)
		expect("1")
		server.Tasks.SetStale("inventory", "a", nil)
		expect("0")
	})
}

func TestNoOutputHoldsAControlCharacter(t *testing.T) {
	const name = "a\x1b[2J\x7f\u009b\u202e\r"
	server := newTestServer(t)
	problem := software.Finding{Code: software.CodeUnreadable, Path: name, Message: name}
	server.publish(specimen.Machine(specimen.MI210), &software.Stack{Name: name, Problems: []software.Finding{problem}})
	server.Tasks.Report("inventory", errors.New(name))
	for _, path := range []string{"/", "/status.json", "/metrics"} {
		server.expect(path, "[2J")
		for _, r := range server.get(path) {
			if r != '\n' && !unicode.IsPrint(r) {
				t.Errorf("%s holds %q", path, r)
			}
		}
	}
}

// blockedProcesses is a sysfs in which listing a folder, such as that of KFD's processes,
// blocks until release is closed.
type blockedProcesses struct {
	*sysfs.Snapshot
	release chan struct{}
	reads   atomic.Int32
}

func (b *blockedProcesses) ReadDir(name string) ([]fs.DirEntry, error) {
	b.reads.Add(1)
	<-b.release
	return b.Snapshot.ReadDir(name)
}

func TestABlockedReadOfProcessesHoldsUpOneScrape(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := specimen.Machine(specimen.MI210)
		host := testenv.Must(topology.Discover(machine))
		root := &blockedProcesses{Snapshot: machine, release: make(chan struct{})}
		server := newTestServer(t)
		server.Sampler.SetHost(machine, host)
		server.Publish(root, nodelabel.NewState(host, nil, nil, health.OfTopology(host)))

		for _, wait := range []time.Duration{1500 * time.Millisecond, 0, 0} {
			began := time.Now()
			server.expect("/metrics", `task_failing{task="processes"} 1`, "gpu_power_watts")
			testenv.Equal(t, "the wait", time.Since(began), wait)
			time.Sleep(time.Second)
		}
		testenv.Equal(t, "reads", root.reads.Load(), 1)

		close(root.release)
		synctest.Wait()
		server.expect("/metrics", `task_failing{task="processes"} 0`)
	})
}
