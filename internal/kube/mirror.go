package kube

import "sync"

// Mirror holds the latest version of one Node, and says whether its watch works. It is safe for
// concurrent use.
type Mirror struct {
	client  *Client
	name    string
	changed chan struct{}

	mu   sync.Mutex
	node *Node
	err  error
}

// Mirror returns an empty mirror of a Node. [Mirror.Run] fills it.
func (c *Client) Mirror(name string) *Mirror {
	return &Mirror{client: c, name: name, changed: make(chan struct{}, 1)}
}

// Changed receives when Latest may have something new.
func (m *Mirror) Changed() <-chan struct{} { return m.changed }

// Latest returns the Node, or nil if it has not been read or does not exist. With an error, the
// watch does not work, and the Node may have changed since.
func (m *Mirror) Latest() (*Node, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.node, m.err
}

// Observe takes a version of the Node, unless it has a later one. Give it the answer to each write,
// since the watch can lag behind that.
func (m *Mirror) Observe(node *Node) {
	m.change(func() {
		if m.node == nil || !node.OlderThan(m.node) {
			m.node = node
		}
	})
}

// replace takes a version of the Node whatever its number, which falls when etcd is restored.
func (m *Mirror) replace(node *Node) {
	m.change(func() { m.node = node })
}

func (m *Mirror) setError(err error) {
	m.change(func() { m.err = err })
}

func (m *Mirror) change(edit func()) {
	m.mu.Lock()
	edit()
	m.mu.Unlock()
	select {
	case m.changed <- struct{}{}:
	default:
	}
}
