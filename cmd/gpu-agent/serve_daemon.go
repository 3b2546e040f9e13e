package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/exporter-toolkit/web"

	"github.com/gpu-agent/gpu-agent/internal/agent"
)

// The bounds that keep a slow or hostile client from holding on to memory.
const (
	maxHeaderBytes = 16 << 10
	readTimeout    = 10 * time.Second
	writeTimeout   = 30 * time.Second
	idleTimeout    = 5 * time.Minute
)

// shutdownTimeout is how long clients and the agent get to finish.
const shutdownTimeout = 3 * time.Second

// runDaemon runs the agent and its HTTP server, until a signal stops them or the server fails.
func runDaemon(ctx context.Context, a *agent.Agent, listener net.Listener, webConfig string) error {
	running, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	a.Reload = reloadRequests(running)

	server := newHTTPServer(a)
	serverEnded := make(chan error, 1)
	go func() {
		defer stop()
		serverEnded <- web.Serve(listener, server, &web.FlagConfig{WebConfigFile: &webConfig}, a.Log)
	}()
	agentEnded := make(chan struct{})
	go func() {
		defer close(agentEnded)
		a.Run(running)
	}()
	<-running.Done()

	notifyStopping()
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	_ = server.Shutdown(deadline) // a client that is still there by then is cut off
	select {
	case <-agentEnded:
	case <-deadline.Done():
	}
	if err := <-serverEnded; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func newHTTPServer(a *agent.Agent) *http.Server {
	mux := http.NewServeMux()
	a.Server.Register(mux)
	mux.Handle("GET /healthz", probe(a.Healthy))
	mux.Handle("GET /readyz", probe(a.Ready))
	return &http.Server{
		Handler:        mux,
		ConnState:      newConnections().track,
		ErrorLog:       slog.NewLogLogger(a.Log.Handler(), slog.LevelDebug),
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
	}
}

// probe answers with 200 while a condition holds, and else with 503.
func probe(holds func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !holds() {
			http.Error(w, "not ok: see the log", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

// reloadRequests turns SIGHUP into requests to read everything again.
func reloadRequests(ctx context.Context) <-chan struct{} {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	requests := make(chan struct{})
	go func() {
		for range hangups {
			notifyReloading()
			select {
			case requests <- struct{}{}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return requests
}
