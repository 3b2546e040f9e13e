package exporter

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"golang.org/x/time/rate"

	"github.com/gpu-agent/gpu-agent/internal/kube"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
)

var errLabelsContested = errors.New("something else keeps changing this Node's labels: " +
	"run one agent for each node, and with --amd-labels stop AMD's labeller")

// NodeLabels returns a Publisher for the labels of one Node. It watches that Node alone, writes only
// when its labels differ from those wanted, and leaves them there when it stops.
//
// With amd, all the labels of AMD's labeller are its own. Without, it removes those that gpu-agent wrote.
func NodeLabels(client *kube.Client, name string, amd bool) Publisher {
	return func(ctx context.Context, updates <-chan Update, report func(error)) {
		writer := labelWriter{client: client, mirror: client.Mirror(name), amd: amd, repairs: newRepairLimiter()}
		keeper := nodeKeeper{mirror: writer.mirror, reconcile: writer.reconcile}
		keeper.run(ctx, updates, report)
	}
}

type labelWriter struct {
	client  *kube.Client
	mirror  *kube.Mirror
	amd     bool
	repairs *rate.Limiter

	written nodelabel.Labels // what the Node had when it was last right
}

func (w *labelWriter) reconcile(ctx context.Context, node *kube.Node, update Update) error {
	want := update.Unread.Inherit(node.Labels, update.Labels)
	changes := nodelabel.Changes(node.Labels, want, w.amd)
	isRepair := w.written != nil && maps.Equal(want, w.written)
	if err := w.patch(ctx, node.Name, changes, isRepair); err != nil {
		return err
	}
	w.written = want
	if w.amd {
		return nil
	}
	// This is a patch of its own, so that a policy that refuses it does not hold back our labels.
	if err := w.patch(ctx, node.Name, leftoverAMDLabels(node), isRepair); err != nil {
		return fmt.Errorf("removing the labels that --amd-labels left: %w", err)
	}
	return nil
}

func (w *labelWriter) patch(ctx context.Context, name string, changes map[string]*string, isRepair bool) error {
	if len(changes) == 0 {
		return nil
	}
	if isRepair && !w.repairs.Allow() {
		return errLabelsContested
	}
	patched, err := w.client.PatchLabels(ctx, name, changes)
	if err != nil {
		w.written = nil // The next try is no sign of a contest.
		return err
	}
	w.mirror.Observe(patched)
	return nil
}

// leftoverAMDLabels returns the patch that removes those labels of AMD's labeller that gpu-agent wrote.
func leftoverAMDLabels(node *kube.Node) map[string]*string {
	removals := map[string]*string{}
	for key := range node.LabelsWrittenByUs() {
		if nodelabel.Owns(key, true) && !nodelabel.Owns(key, false) {
			removals[key] = nil
		}
	}
	return removals
}
