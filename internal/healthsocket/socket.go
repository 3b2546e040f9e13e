package healthsocket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"golang.org/x/net/netutil"
)

const (
	// clientTimeout is as long as the plugin waits. It connects anew for each call.
	clientTimeout = 5 * time.Second

	// The plugin makes one call at a time for each kind of partition. These bounds keep other
	// clients from holding on to memory.
	maxConnections = 16
	maxStreams     = 4
	maxHeaderBytes = 8 << 10
	maxFrameBytes  = 16 << 10
)

// socket serves HTTP/2 at a path that another program may want too, and always yields to it.
type socket struct {
	path    string
	handler http.Handler

	// These are nil unless it is serving.
	server *http.Server
	file   fs.FileInfo
	ended  chan struct{} // closed when the server has stopped listening
}

// hold makes sure that the path leads to our server, or returns why it does not.
func (s *socket) hold(ctx context.Context) error {
	if s.serving() && s.ownsFile() {
		return nil
	}
	s.release()
	if err := clearDeadSocket(ctx, s.path); err != nil {
		return err
	}
	return s.listen()
}

func (s *socket) serving() bool {
	select {
	case <-s.ended:
		return false
	default:
		return s.server != nil
	}
}

// ownsFile reports whether the file at the path is still the one that listen made.
func (s *socket) ownsFile() bool {
	current, err := os.Lstat(s.path)
	return err == nil && os.SameFile(current, s.file)
}

func (s *socket) listen() error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: s.path, Net: "unix"})
	if err != nil {
		return err
	}
	file, err := os.Lstat(s.path)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	// By the time that we close, the path may be another program's.
	listener.SetUnlinkOnClose(false)

	server := newServer(s.handler)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = server.Serve(netutil.LimitListener(listener, maxConnections)) // the next hold listens again
	}()
	s.server, s.file, s.ended = server, file, ended
	return nil
}

// release stops serving, and removes the file if it is ours.
func (s *socket) release() {
	if s.server == nil {
		return
	}
	if s.ownsFile() {
		_ = os.Remove(s.path) // a file that stays is dead, and is replaced at the next start
	}
	_ = s.server.Close()
	<-s.ended
	s.server, s.file, s.ended = nil, nil, nil
}

// clearDeadSocket removes a socket on which nothing listens. Anything else at the path is an error.
func clearDeadSocket(ctx context.Context, path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s is not a socket, and is left as it is", path)
	}
	dialer := net.Dialer{Timeout: time.Second}
	connection, err := dialer.DialContext(ctx, "unix", path)
	if err == nil {
		_ = connection.Close()
		return fmt.Errorf("another program serves %s, probably AMD's metrics exporter; it keeps the socket", path)
	}
	// Only a refusal proves that nothing listens. A server may also be busy, or closed to this user.
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("cannot tell whether another program serves the socket: %w", err)
	}
	return os.Remove(path)
}

func newServer(handler http.Handler) *http.Server {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:        handler,
		Protocols:      &protocols,
		HTTP2:          &http.HTTP2Config{MaxConcurrentStreams: maxStreams, MaxReadFrameSize: maxFrameBytes},
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    clientTimeout,
		WriteTimeout:   clientTimeout,
		IdleTimeout:    clientTimeout,
		// The default would write to standard error, where a full pipe blocks.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
	}
}
