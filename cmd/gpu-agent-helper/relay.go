package main

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
)

// relay listens on one socket, and joins each connection to a new one with another socket, until the
// context ends. The target is looked up each time, since a kubelet that restarts makes its socket anew.
func relay(ctx context.Context, from, to string) error {
	const ownerAndGroup = 0o660
	// A relay that was killed leaves its socket.
	if err := removeIfThere(from); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", from)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := os.Chmod(from, ownerAndGroup); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })

	for {
		client, err := listener.Accept()
		if ctx.Err() != nil {
			return nil // the listener was closed on purpose
		}
		if err != nil {
			return err
		}
		go join(ctx, client, to)
	}
}

// join copies both ways until either side closes. The client learns of any failure by being closed.
func join(ctx context.Context, client net.Conn, to string) {
	defer func() { _ = client.Close() }()
	server, err := new(net.Dialer).DialContext(ctx, "unix", to)
	if err != nil {
		slog.Error("cannot relay", "error", err)
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
