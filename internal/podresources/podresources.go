// Package podresources learns from the kubelet which container has each GPU.
package podresources

import (
	"context"
	"errors"
	"time"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/deviceid"
	"github.com/gpu-agent/gpu-agent/topology"
)

// Reader follows the kubelet's pod-resources API. Set its fields, then call Run.
type Reader struct {
	Socket  string
	Machine string // a folder that holds sys/, or a snapshot
	// Keep takes each answer, with the time at which it was asked for.
	Keep func([]exporter.Allocation, time.Time)

	names deviceid.Table
}

// Run asks the kubelet again and again until the context ends. It is an [exporter.Publisher], and
// takes the host's GPUs from the updates.
func (r *Reader) Run(ctx context.Context, updates <-chan exporter.Update, report func(error)) {
	ticker := time.NewTicker(exporter.ReportInterval)
	defer ticker.Stop()
	var host *topology.Host
	for {
		select {
		case <-ctx.Done():
			return
		case update := <-updates:
			host = update.State.Host
		case <-ticker.C:
		}
		if host == nil {
			continue
		}
		err := r.read(ctx, host)
		if ctx.Err() != nil {
			return
		}
		report(err)
	}
}

// read asks the kubelet once. It keeps an answer even if some of its ids fit no device.
func (r *Reader) read(ctx context.Context, host *topology.Host) error {
	namesErr := r.names.Learn(r.Machine, host)
	asked := time.Now()
	pods, err := listPods(ctx, r.Socket)
	if err != nil {
		return err
	}
	allocations := allocationsOf(pods, &r.names)
	r.Keep(allocations, asked)
	return errors.Join(namesErr, checkMapped(allocations))
}
