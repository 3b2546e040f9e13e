// Package healthsocket tells AMD's device plugin which devices to withdraw.
//
// The plugin asks a gRPC service on a socket, which AMD's own metrics exporter otherwise serves.
// See internal/pkg/exporter/health.go in ROCm/k8s-device-plugin.
package healthsocket

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/deviceid"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/healthsocket/metricspb"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
)

const (
	listMethod = "/metricssvc.MetricsService/List"

	// unhealthy is the one word that withdraws a device. Any other would override the plugin's own
	// check, so devices that are healthy or of unknown health are left out of the answer.
	unhealthy = "unhealthy"

	maxRequestBytes = 1 << 10 // the plugin's request is empty
)

// Service answers the device plugin.
type Service struct {
	machine  string
	listener socket
	names    deviceid.Table
	answer   atomic.Pointer[metricspb.ListResponse]
}

// New returns a service for a socket's path. The machine is a folder that holds sys/, or a snapshot.
func New(path, machine string) *Service {
	s := &Service{machine: machine}
	s.listener = socket{path: path, handler: s.handler()}
	return s
}

// Run serves the health of the latest update until the context ends. It is an
// [exporter.Publisher]. While it cannot have the socket, it reports why and tries again.
func (s *Service) Run(ctx context.Context, updates <-chan exporter.Update, report func(error)) {
	defer s.listener.release()
	ticker := time.NewTicker(exporter.ReportInterval)
	defer ticker.Stop()

	var state *nodelabel.State
	for {
		select {
		case <-ctx.Done():
			return
		case update := <-updates:
			state = update.State
		case <-ticker.C:
		}
		if state != nil {
			report(s.serve(ctx, state))
		}
	}
}

// serve makes a state's health the answer, and takes the socket if that is free.
func (s *Service) serve(ctx context.Context, state *nodelabel.State) error {
	namesErr := s.names.Learn(s.machine, state.Host)
	s.answer.Store(answerFor(state.Health, &s.names))
	return errors.Join(s.listener.hold(ctx), namesErr)
}

// answerFor lists every device of every unhealthy card.
func answerFor(report health.Report, names *deviceid.Table) *metricspb.ListResponse {
	answer := new(metricspb.ListResponse)
	for _, card := range report.Cards {
		if card.Status != health.Unhealthy || card.PCI == "" {
			continue
		}
		for _, id := range names.PluginIDs(card.PCI) {
			answer.Devices = append(answer.Devices, &metricspb.Device{Id: id, Health: unhealthy})
		}
	}
	return answer
}

func (s *Service) handler() http.Handler {
	list := func(context.Context, *metricspb.ListRequest) (*metricspb.ListResponse, error) {
		return s.answer.Load(), nil
	}
	mux := http.NewServeMux()
	mux.Handle(listMethod, connect.NewUnaryHandlerSimple(listMethod, list, connect.WithReadMaxBytes(maxRequestBytes)))
	return mux
}
