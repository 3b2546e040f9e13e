package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gpu-agent/gpu-agent/internal/kube"
	"github.com/gpu-agent/gpu-agent/internal/nodecondition"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
)

// parallelRemovals is how many Nodes are patched at a time.
const parallelRemovals = 8

// remover takes from Nodes what the agent wrote there.
type remover struct {
	client *kube.Client
	amd    bool
}

// removal is what there is to take from one Node.
type removal struct {
	node      string
	labels    map[string]*string
	condition bool
	memory    bool
}

func (f *labelsFlags) removeFromNodes(ctx context.Context, c *console) error {
	kube.LogTo(newLogger(c.log))
	client, err := newKubeClient(f.kubeconfig)
	if err != nil {
		return err
	}
	r := remover{client: client, amd: f.amdLabels}
	if f.allNodes {
		return r.cleanAll(ctx)
	}
	return r.cleanOne(ctx, c, f.nodeName)
}

// cleanOne only warns if it may not remove the condition, since an account for labels need not have that right.
func (r remover) cleanOne(ctx context.Context, c *console, name string) error {
	node, err := r.client.Node(ctx, name)
	if err != nil {
		return err
	}
	planned := r.plan(node)
	metadataErr := errors.Join(r.removeLabels(ctx, planned), r.removeMemory(ctx, planned))
	conditionErr := r.removeCondition(ctx, planned)
	if apierrors.IsForbidden(conditionErr) {
		c.warn(fmt.Sprintf("the condition %s stays: %v", nodecondition.Type, conditionErr))
		return metadataErr
	}
	return errors.Join(metadataErr, conditionErr)
}

// cleanAll goes on past a Node that fails, and writes to none that is clean.
func (r remover) cleanAll(ctx context.Context) error {
	// The list is finished first, since the server forgets a list that takes minutes.
	var removals []removal
	err := r.client.EachNode(ctx, func(node *kube.Node) { removals = append(removals, r.plan(node)) })
	if err != nil {
		return fmt.Errorf("the cluster's nodes: %w", err)
	}
	errs := make([]error, len(removals))
	var group errgroup.Group
	group.SetLimit(parallelRemovals)
	for i, planned := range removals {
		group.Go(func() error {
			errs[i] = errors.Join(
				r.removeLabels(ctx, planned), r.removeMemory(ctx, planned), r.removeCondition(ctx, planned))
			return errs[i]
		})
	}
	if group.Wait() == nil {
		return nil
	}
	return summarizeFailures(removals, errs)
}

func summarizeFailures(removals []removal, errs []error) error {
	var failed []error
	for i, err := range errs {
		if err != nil {
			failed = append(failed, fmt.Errorf("%s: %w", removals[i].node, err))
		}
	}
	return fmt.Errorf("%d of %d nodes could not be cleaned; the first is %w", len(failed), len(removals), failed[0])
}

func (r remover) plan(node *kube.Node) removal {
	return removal{
		node:      node.Name,
		labels:    nodelabel.Changes(node.Labels, nil, r.amd),
		condition: node.Condition(nodecondition.Type) != nil,
		memory:    node.Annotations.Memory != "",
	}
}

func (r remover) removeLabels(ctx context.Context, planned removal) error {
	if len(planned.labels) == 0 {
		return nil
	}
	_, err := r.client.PatchLabels(ctx, planned.node, planned.labels)
	return unlessNodeIsGone(err)
}

func (r remover) removeMemory(ctx context.Context, planned removal) error {
	if !planned.memory {
		return nil
	}
	return unlessNodeIsGone(r.client.SetMemory(ctx, planned.node, ""))
}

func (r remover) removeCondition(ctx context.Context, planned removal) error {
	if !planned.condition {
		return nil
	}
	_, err := r.client.RemoveCondition(ctx, planned.node, nodecondition.Type)
	return unlessNodeIsGone(err)
}

func unlessNodeIsGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
