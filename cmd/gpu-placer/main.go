// Command gpu-placer keeps GPU pods to the nodes where their images load. Package placer does the work.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/pflag"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no certificate authorities of its own.
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/gpu-agent/gpu-agent/internal/flaghint"
	"github.com/gpu-agent/gpu-agent/internal/placer"
)

const (
	exitFailed    = 1
	exitWrongCall = 2
)

// version is set by the release build.
var version = "devel"

// These trade a little time for memory, unless GOGC and GOMEMLIMIT are set. The limit is soft, and leaves
// room within 128 MiB for the program's own pages.
const (
	gcPercent   = 50
	memoryLimit = 96 << 20
)

func main() {
	given, err := parseFlags(os.Args[1:], os.Stdout)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return
	case err != nil:
		exit(exitWrongCall, err)
	case given.version:
		fmt.Fprintln(os.Stdout, "gpu-placer", version)
		return
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
	if err := run(given); err != nil {
		exit(exitFailed, err)
	}
}

func exit(status int, err error) {
	fmt.Fprintln(os.Stderr, "gpu-placer:", flaghint.Add(err.Error()))
	os.Exit(status)
}

func run(given *flags) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	logger := slog.New(slog.NewTextHandler(os.Stderr, nil))
	klog.SetSlogLogger(logger)

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = given.kubeconfig
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	cluster, err := kubeconfig.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster is configured: give --kubeconfig, or run in a pod")
	}
	if err != nil {
		return err
	}
	if given.releaseAll {
		released, err := placer.ReleaseAll(ctx, cluster)
		logger.Info("released", "pods", released)
		return err
	}
	if given.namespace == "" {
		given.namespace, _, err = kubeconfig.Namespace()
		if err != nil {
			return err
		}
	}
	return serve(ctx, given, cluster, logger)
}
