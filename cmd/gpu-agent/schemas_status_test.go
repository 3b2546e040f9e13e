package main

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"time"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/schematest"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
	"github.com/gpu-agent/gpu-agent/topology"
)

// status validates /status.json for every snapshot, as it is and with all kinds of trouble.
func (s *sweep) status() {
	server := &exporter.Server{
		Version: buildVersion(),
		Node:    "gpu-07",
		Tasks:   &exporter.Tasks{Log: slog.New(slog.DiscardHandler)},
		Allocations: func() ([]exporter.Allocation, bool) {
			return []exporter.Allocation{
				{PCI: specimen.Address(0), Partition: new(0), ID: "a", Namespace: "b", Pod: "c", Container: "d"},
			}, true
		},
	}
	server.Tasks.ReportPart("inventory", "app", errors.New("no such file"))
	routes := http.NewServeMux()
	server.Register(routes)
	validate := func() {
		response := httptest.NewRecorder()
		routes.ServeHTTP(response, httptest.NewRequestWithContext(s.Context(), http.MethodGet, "/status.json", nil))
		testenv.Check(s, s.checker.Document(schematest.Status, response.Body.String()))
	}

	stack := testenv.Must(gpuagent.Inspect(s.Context(), []string{specimen.Sample("libplain22.so")}))
	stack.Name = "app"
	stacks := []*software.Stack{stack}
	for _, snapshot := range testenv.Must(filepath.Glob(specimen.Fixture("*"))) {
		root := testenv.Must(sysfs.Open(snapshot))
		host, err := topology.Discover(root)
		report := health.OfTopology(host)
		server.Publish(root, nodelabel.NewState(host, err, stacks, report))
		validate()

		report.Detail = "the state cannot be saved"
		for i := range report.Cards {
			report.Cards[i].Since = time.Now()
		}
		server.Publish(root, nodelabel.NewState(host, errors.New("cut short"), stacks, report))
		validate()
	}
}
