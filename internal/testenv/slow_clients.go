package testenv

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// SlowClients keeps some clients at a server's URL until stop is called. Each asks for one of the
// paths, reads a byte now and then, and comes back when it is cut off.
func SlowClients(t testing.TB, count int, url string, paths ...string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	address := strings.TrimPrefix(url, "http://")
	var clients sync.WaitGroup
	for i := range count {
		clients.Go(func() {
			for ctx.Err() == nil {
				readSlowly(ctx, address, paths[i%len(paths)])
			}
		})
	}
	return func() {
		cancel()
		clients.Wait()
	}
}

func readSlowly(ctx context.Context, address, path string) {
	const pause = 100 * time.Millisecond
	defer time.Sleep(pause)
	dialer := net.Dialer{Control: shrinkReceiveBuffer}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", path, address)
	for err == nil {
		time.Sleep(pause)
		_, err = conn.Read(make([]byte, 1))
		if err == nil {
			// A read tells of a reset only after all that came before it. An empty write tells at once.
			_, err = conn.Write(nil)
		}
	}
}

// shrinkReceiveBuffer keeps the kernel from taking a whole response on the client's behalf.
func shrinkReceiveBuffer(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) {
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 2048) // a hint in any case
	})
}
