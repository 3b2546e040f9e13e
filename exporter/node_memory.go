package exporter

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/gpu-agent/gpu-agent/internal/kube"
)

// memoryCheckInterval is how often the annotation is read again, in case something has removed it.
// It is needed only by the next pod, which is not worth the memory of one more watch.
const memoryCheckInterval = 10 * time.Minute

// NodeMemory keeps a backup of health's memory in an annotation of one Node, where it outlives the pod.
type NodeMemory struct {
	// Found gives the annotation as the agent first found it, once. It is "" if there was none.
	Found chan string
	// Wanted takes what the annotation is to be. Nothing is written before the first.
	Wanted chan string

	client *kube.Client
	name   string
	have   string
	readAt time.Time
}

// NewNodeMemory returns the memory of a Node. [NodeMemory.Publish] reads and writes it.
func NewNodeMemory(client *kube.Client, name string) *NodeMemory {
	return &NodeMemory{Found: make(chan string, 1), Wanted: make(chan string, 1), client: client, name: name}
}

// String says where the memory is kept.
func (m *NodeMemory) String() string {
	return fmt.Sprintf("the annotation %s of the Node %s", kube.MemoryAnnotation, m.name)
}

// Publish is a Publisher. It needs no updates, since the memory can change while the health does not.
func (m *NodeMemory) Publish(ctx context.Context, _ <-chan Update, report func(error)) {
	retry := backoff.NewExponentialBackOff()
	retry.MaxInterval = ReportInterval
	var want *string
	for {
		err := m.reconcile(ctx, want)
		if ctx.Err() != nil {
			return
		}
		report(err)
		delay := ReportInterval
		if err == nil {
			retry.Reset()
		} else {
			delay = retry.NextBackOff()
		}
		select {
		case <-ctx.Done():
			return
		case text := <-m.Wanted:
			want = &text
		case <-time.After(delay):
		}
	}
}

func (m *NodeMemory) reconcile(ctx context.Context, want *string) error {
	if time.Since(m.readAt) >= memoryCheckInterval {
		if err := m.read(ctx); err != nil {
			return fmt.Errorf("reading %s: %w", m, err)
		}
	}
	if want == nil || *want == m.have {
		return nil
	}
	if err := m.client.SetMemory(ctx, m.name, *want); err != nil {
		return fmt.Errorf("writing %s: %w", m, err)
	}
	m.have = *want
	return nil
}

func (m *NodeMemory) read(ctx context.Context) error {
	node, err := m.client.Node(ctx, m.name)
	if err != nil {
		return err
	}
	m.have = node.Annotations.Memory
	if m.readAt.IsZero() {
		m.Found <- m.have
	}
	m.readAt = time.Now()
	return nil
}
