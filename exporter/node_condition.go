package exporter

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"

	"github.com/gpu-agent/gpu-agent/internal/kube"
	"github.com/gpu-agent/gpu-agent/internal/nodecondition"
)

const (
	// heartbeatSpread keeps agents that started together from writing together.
	heartbeatSpread = 2 * time.Minute
	// mostUnsentEvents bounds the Events that wait while the API server refuses them. The oldest are dropped.
	mostUnsentEvents = 16
)

var errConditionContested = errors.New("something else keeps changing this Node's condition " +
	nodecondition.Type + ": run one agent for each node")

// NodeCondition returns a Publisher for the condition AMDGPUHealthy of one Node, which makes an Event
// at each change. It leaves the condition there when it stops, and the heartbeat then shows its age.
func NodeCondition(client *kube.Client, name string) Publisher {
	return func(ctx context.Context, updates <-chan Update, report func(error)) {
		writer := conditionWriter{
			client:    client,
			mirror:    client.Mirror(name),
			heartbeat: nodecondition.HeartbeatInterval + rand.N(heartbeatSpread),
			repairs:   newRepairLimiter(),
		}
		keeper := nodeKeeper{mirror: writer.mirror, reconcile: writer.reconcile}
		keeper.run(ctx, updates, report)
	}
}

type conditionWriter struct {
	client    *kube.Client
	mirror    *kube.Mirror
	heartbeat time.Duration
	repairs   *rate.Limiter

	started bool
	// published is the condition as we last left it, or at first as an earlier agent did. Changes are
	// measured from it and not from the Node, so a repair makes no Event and keeps the transition time.
	published *kube.Condition
	unsent    []kube.Event
}

func (w *conditionWriter) reconcile(ctx context.Context, node *kube.Node, update Update) error {
	if !w.started {
		w.started = true
		w.published = node.Condition(nodecondition.Type)
	}
	now := time.Now()
	want := w.withTimes(nodecondition.Of(update.State.Health), now)
	if err := w.write(ctx, node, want); err != nil {
		return err
	}
	if event := nodecondition.EventFor(w.published, want, now); event != nil {
		w.queue(*event)
	}
	w.published = want
	return w.sendEvents(ctx, node.Name)
}

// withTimes completes a condition. As in the kubelet's, only a new status is a transition.
func (w *conditionWriter) withTimes(condition *kube.Condition, now time.Time) *kube.Condition {
	if condition == nil {
		return nil
	}
	condition.Heartbeat = now.UTC().Truncate(time.Second) // The API server keeps whole seconds.
	condition.Transition = condition.Heartbeat
	if w.published != nil && w.published.Status == condition.Status && !w.published.Transition.IsZero() {
		condition.Transition = w.published.Transition
	}
	return condition
}

// write patches the Node if its condition is not the one wanted, or is due for a heartbeat.
func (w *conditionWriter) write(ctx context.Context, node *kube.Node, want *kube.Condition) error {
	have := node.Condition(nodecondition.Type)
	isRight := nodecondition.SayTheSame(have, want)
	if isRight && !w.isHeartbeatDue(have) {
		return nil
	}
	isRepair := !isRight && nodecondition.SayTheSame(w.published, want)
	if isRepair && !w.repairs.Allow() {
		return errConditionContested
	}
	patched, err := w.patch(ctx, node.Name, want)
	if err != nil {
		return err
	}
	w.mirror.Observe(patched)
	return nil
}

// isHeartbeatDue holds too for a heartbeat far in the future, which a clock that was set back leaves.
func (w *conditionWriter) isHeartbeatDue(condition *kube.Condition) bool {
	return condition != nil && time.Since(condition.Heartbeat).Abs() >= w.heartbeat
}

func (w *conditionWriter) patch(ctx context.Context, name string, want *kube.Condition) (*kube.Node, error) {
	if want == nil {
		return w.client.RemoveCondition(ctx, name, nodecondition.Type)
	}
	return w.client.SetCondition(ctx, name, *want)
}

func (w *conditionWriter) queue(event kube.Event) {
	if len(w.unsent) == mostUnsentEvents {
		w.unsent = w.unsent[1:]
	}
	w.unsent = append(w.unsent, event)
}

func (w *conditionWriter) sendEvents(ctx context.Context, name string) error {
	for len(w.unsent) > 0 {
		if err := w.client.CreateEvent(ctx, name, w.unsent[0]); err != nil {
			return fmt.Errorf("the condition is set, but its Event is not made: %w", err)
		}
		w.unsent = w.unsent[1:]
	}
	return nil
}
