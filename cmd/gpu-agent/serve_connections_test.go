package main

import (
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

type fakeConn struct {
	net.Conn
	closed bool
}

func (c *fakeConn) Close() error {
	c.closed = true
	return nil
}

func TestANewConnectionReplacesTheSlowest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := newConnections()
		open.limit = 2
		type outcome struct {
			Waited                 time.Duration
			BusyClosed, SlowClosed bool
		}
		busy := new(fakeConn)
		slow := new(fakeConn)
		third := new(fakeConn)
		arrive := func(conn net.Conn) outcome {
			began := time.Now()
			open.track(conn, http.StateNew)
			return outcome{Waited: time.Since(began), BusyClosed: busy.closed, SlowClosed: slow.closed}
		}
		arrive(busy)
		testenv.Equal(t, "within the limit", arrive(slow), outcome{})

		time.Sleep(100 * time.Millisecond)
		open.track(busy, http.StateActive)
		testenv.Equal(t, "past it", arrive(third), outcome{Waited: 20 * time.Millisecond, SlowClosed: true})

		open.track(slow, http.StateIdle) // its handler ends after it was cut off
		open.track(third, http.StateClosed)
		testenv.Equal(t, "after one has left", arrive(new(fakeConn)), outcome{SlowClosed: true})
	})
}
