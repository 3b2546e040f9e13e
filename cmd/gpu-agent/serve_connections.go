package main

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/limits"
)

const (
	// leastStay is how long a connection may be in one state before it must make room for another. It
	// is far longer than an answer takes, and shorter than the second that the kubelet gives a probe.
	leastStay = 120 * time.Millisecond
	// roomCheck is how often a new connection looks for room.
	roomCheck = 5 * time.Millisecond
	// sendBuffer bounds what the kernel keeps for a slow client, which counts against a container's memory.
	sendBuffer = 64 << 10
)

// connections keeps the number of open connections, and so the memory that they take, within a limit.
// A new one takes the place of the one that has been slow or idle for longest, so that such clients
// cannot lock out a scrape or a probe.
type connections struct {
	limit int

	mu    sync.Mutex
	since map[net.Conn]time.Time // when each came into its state
}

func newConnections() *connections {
	return &connections{limit: limits.Connections, since: map[net.Conn]time.Time{}}
}

// track is the ConnState of an http.Server. That accepts nothing more while this waits for room.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		if tcp := tcpOf(conn); tcp != nil {
			_ = tcp.SetWriteBuffer(sendBuffer) // the default works too
		}
		for !c.admit(conn) {
			time.Sleep(roomCheck)
		}
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, open := c.since[conn]
	if open && (state == http.StateActive || state == http.StateIdle) {
		c.since[conn] = time.Now()
	} else {
		delete(c.since, conn)
	}
}

// admit adds a connection, and reports whether there was room or some could be made.
func (c *connections) admit(conn net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.since) >= c.limit {
		oldest := c.oldest()
		if time.Since(c.since[oldest]) < leastStay {
			return false
		}
		delete(c.since, oldest)
		cutOff(oldest)
	}
	c.since[conn] = time.Now()
	return true
}

func (c *connections) oldest() net.Conn {
	var oldest net.Conn
	for conn, since := range c.since {
		if oldest == nil || since.Before(c.since[oldest]) {
			oldest = conn
		}
	}
	return oldest
}

// cutOff closes a connection at once, and drops what it has not sent. TLS would wait to say goodbye.
func cutOff(conn net.Conn) {
	if tcp := tcpOf(conn); tcp != nil {
		_ = tcp.SetLinger(0)
		conn = tcp
	}
	_ = conn.Close() // the client may have closed it already
}

// tcpOf returns the TCP connection that a connection is or runs on, or nil.
func tcpOf(conn net.Conn) *net.TCPConn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	tcp, _ := conn.(*net.TCPConn)
	return tcp
}
