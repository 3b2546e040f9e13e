package main

import (
	"fmt"
	"io"
	"net"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpu-agent/gpu-agent/internal/unpack"
)

const usage = `gpu-placer keeps GPU pods to the nodes where their images load.

Usage:
  gpu-placer --registry HOST... [flags]
  gpu-placer --release-all

Flags:
`

// flags is the command line.
type flags struct {
	kubeconfig    string
	namespace     string
	listenAddress string
	deadline      time.Duration
	releaseAll    bool
	version       bool

	registries []string
	images     unpack.Settings
}

// parseFlags reads a command line. If that asks for help, it writes it and returns pflag.ErrHelp.
func parseFlags(args []string, help io.Writer) (*flags, error) {
	f := &flags{}
	set := pflag.NewFlagSet("gpu-placer", pflag.ContinueOnError)
	set.Usage = func() { fmt.Fprint(help, usage, set.FlagUsages()) }
	set.StringVar(&f.kubeconfig, "kubeconfig", "", "A kubeconfig `FILE` (default: the pod's service account).")
	set.StringVar(&f.namespace, "namespace", "", "The `NAMESPACE` for leader election (default: its own).")
	set.StringVar(&f.listenAddress, "web.listen-address", ":9401", "The `HOST:PORT` for metrics and probes.")
	set.DurationVar(&f.deadline, "deadline", 2*time.Minute, "Release a pod unchanged once it has this `AGE`.")
	set.BoolVar(&f.releaseAll, "release-all", false, "Remove the placer's scheduling gate from every pod, and exit.")
	set.BoolVar(&f.version, "version", false, "Print the version.")
	set.StringSliceVar(&f.registries, "registry", nil, "A `HOST` that may be contacted for images. No other is.")
	set.StringSliceVar(&f.images.Mirrors, "registry-mirror", nil, "Ask a mirror first, given as `HOST=MIRROR`.")
	set.StringSliceVar(&f.images.PlainHTTP, "plain-http", nil, "Reach this `HOST` without TLS, credentials included.")
	set.StringVar(&f.images.CAFile, "ca-file", "", "A PEM `FILE` with more certificate authorities for registries.")
	set.BoolVar(&f.images.NoCache, "no-cache", false, "Read each image's layers, instead of using cached results.")
	if err := set.Parse(args); err != nil {
		return nil, err
	}
	if set.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q; give --registry once for each host", set.Arg(0))
	}
	if f.deadline <= 0 {
		return nil, fmt.Errorf("--deadline %s must be more than zero", f.deadline)
	}
	if _, _, err := net.SplitHostPort(f.listenAddress); err != nil {
		return nil, fmt.Errorf("--web.listen-address %q is not HOST:PORT", f.listenAddress)
	}
	return f, nil
}
