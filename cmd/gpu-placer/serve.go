package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/gpu-agent/gpu-agent/internal/placer"
	"github.com/gpu-agent/gpu-agent/internal/podimage"
)

const webTimeout = 30 * time.Second

// serve runs the controller and its endpoints until the context ends.
func serve(ctx context.Context, given *flags, cluster *rest.Config, logger *slog.Logger) error {
	images, err := podimage.NewReader(podimage.Config{Registries: given.registries, Access: given.images})
	if err != nil {
		return err
	}
	defer images.Close()
	if len(given.registries) == 0 {
		logger.Warn("no --registry is given, so no image can be judged")
	}
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	controller, err := placer.New(placer.Config{
		Cluster:   cluster,
		Namespace: given.namespace,
		Identity:  hostname + "_" + rand.Text(),
		Deadline:  given.deadline,
		Images:    images,
		Metrics:   metrics,
		Logger:    logger,
	})
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", given.listenAddress)
	if err != nil {
		return fmt.Errorf("%w; choose another --web.listen-address", err)
	}
	server := &http.Server{Handler: endpoints(controller, metrics), ReadTimeout: webTimeout, WriteTimeout: webTimeout}

	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(listener) })
	group.Go(func() error {
		defer listener.Close()
		return controller.Run(groupCtx)
	})
	err = group.Wait()
	if ctx.Err() != nil {
		return nil // After a signal, the error only says that the listener was closed.
	}
	return err
}

func endpoints(controller *placer.Placer, metrics prometheus.Gatherer) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !controller.Ready() {
			http.Error(w, "the pods and nodes have not been listed yet", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
