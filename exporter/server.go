package exporter

import (
	"io/fs"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/gpu-agent/gpu-agent/internal/limits"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
	"github.com/gpu-agent/gpu-agent/topology"
)

// sampleLife is how long scrapes share a sample.
const sampleLife = time.Second

// Server answers scrapes and shows the status page. It reads sensors only when scraped.
type Server struct {
	Version   string
	AMDLabels bool
	Sampler   *telemetry.Sampler
	Tasks     *Tasks
	// Allocations returns who has each device, and whether that is known. It may be nil.
	Allocations func() ([]Allocation, bool)

	current atomic.Pointer[published]

	mu          sync.Mutex
	sample      []*dto.MetricFamily
	sampledAt   time.Time
	sampledHost *topology.Host
}

// published is a State, with the sysfs that it was read from and the series that follow from it.
type published struct {
	*nodelabel.State
	root   fs.FS
	series []*dto.MetricFamily
}

// Publish replaces the state that is served. Its host was read from root.
func (s *Server) Publish(root fs.FS, state *nodelabel.State) {
	var f families
	f.addState(state)
	f.add(buildInfo, 1, s.Version)
	s.current.Store(&published{State: state, root: root, series: f.all})
}

// Register adds /metrics, the status page at / and its JSON at /status.json.
func (s *Server) Register(mux *http.ServeMux) {
	gather := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) { return s.gather(), nil })
	// A compressor for each scrape would take more memory than the rest of the agent.
	metrics := promhttp.HandlerFor(gather, promhttp.HandlerOpts{DisableCompression: true})
	slots := make(chan struct{}, limits.Requests)
	mux.HandleFunc("GET /metrics", s.admit(slots, metrics.ServeHTTP))
	mux.HandleFunc("GET /{$}", s.admit(slots, s.servePage))
	mux.HandleFunc("GET /status.json", s.admit(slots, s.serveJSON))
}

// admit lets a request through to its handler if a slot is free and there is a state to serve.
func (s *Server) admit(slots chan struct{}, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		default:
			http.Error(w, "too many requests at once", http.StatusServiceUnavailable)
			return
		}
		if s.current.Load() == nil {
			http.Error(w, "the first pass has not ended yet", http.StatusServiceUnavailable)
			return
		}
		handler(w, r)
	}
}

// gather returns all series. Scrapes that come while it samples wait for that sample.
func (s *Server) gather() []*dto.MetricFamily {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.current.Load()
	if time.Since(s.sampledAt) >= sampleLife || s.sampledHost != current.Host {
		s.sample = s.takeSample(current)
		s.sampledHost = current.Host
		s.sampledAt = time.Now()
	}
	return slices.Concat(current.series, s.sample)
}

// takeSample reads the series that can change at any moment.
func (s *Server) takeSample(current *published) []*dto.MetricFamily {
	var f families
	var errs []error
	for _, sample := range s.Sampler.Sample() {
		errs = append(errs, sample.Errors...)
		for _, reading := range sample.Readings {
			f.add(reading.Metric, reading.Value, sample.PCI, reading.Labels[0], reading.Labels[1])
		}
	}
	s.Tasks.Report("telemetry", errs...)

	f.addHealth(current.State)

	users, err := telemetry.Users(current.root, current.Host)
	s.Tasks.Report("processes", err)
	f.addUsage(users)

	f.addAllocations(s.allocations())
	f.addTasks(s.Tasks)
	f.addProcess()
	return f.all
}
