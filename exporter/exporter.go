// Package exporter publishes one immutable State: as labels on a Node or in an NFD feature file,
// as Prometheus metrics, and as a status page.
//
// This package is not stable: it may change in any release. The module's api/stable.txt lists what is.
package exporter

import (
	"context"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
)

// Update is what a Publisher should show. One is sent whenever the labels or the health change.
type Update struct {
	State  *nodelabel.State
	Labels nodelabel.Labels
	// Unread is the software whose labels are left as an earlier agent wrote them.
	Unread nodelabel.Unread
	// Provisional says that the health was judged without the [NodeMemory], which is still to be read.
	// The Node is then left as the last pod wrote it.
	Provisional bool
}

// ReportInterval is how often a Publisher reports even if it has nothing to do.
const ReportInterval = 5 * time.Second

// A Publisher keeps the latest update in place until its context ends. It reports the outcome of
// each attempt, and from its first update on at least once every ReportInterval. One that stops
// reporting is taken to be blocked, and shows as a failing task. It may report from any goroutine.
type Publisher func(ctx context.Context, updates <-chan Update, report func(error))
