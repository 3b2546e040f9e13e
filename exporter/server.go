package exporter

import (
	"io/fs"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/gpu-agent/gpu-agent/internal/limits"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
)

// Server answers scrapes and shows the status page. Each body is built once, and shared by all the
// clients that ask for it, so that a slow client holds on to no more than its connection.
type Server struct {
	Version   string
	Node      string // its name
	AMDLabels bool
	Sampler   *telemetry.Sampler
	Tasks     *Tasks
	// Allocations returns who has each device, and whether that is known. It may be nil.
	Allocations func() ([]Allocation, bool)
	// DroppedLogLines counts the lines that the log has lost. It may be nil.
	DroppedLogLines func() int64

	current atomic.Pointer[published]

	sample, page, json sharedBody
	processes          processReader
}

// published is a State, with the sysfs that it was read from and the series that follow from it.
type published struct {
	*nodelabel.State
	root   fs.FS
	series []byte
}

// Publish replaces the state that is served. Its host was read from root. It does not block.
func (s *Server) Publish(root fs.FS, state *nodelabel.State) {
	var f families
	f.addState(state)
	f.addHealth(state)
	f.add(buildInfo, 1, s.Version)
	s.current.Store(&published{State: state, root: root, series: f.text()})
}

// Register adds /metrics, the status page at / and its JSON at /status.json.
func (s *Server) Register(mux *http.ServeMux) {
	slots := make(chan struct{}, limits.Requests)
	mux.HandleFunc("GET /metrics", s.admit(slots, s.serveMetrics))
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

// respond sends a body that is made of parts.
func respond(w http.ResponseWriter, contentType string, parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(length))
	for _, part := range parts {
		_, _ = w.Write(part) // it fails only if the client has gone
	}
}
