package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/exporter-toolkit/web"
	"github.com/spf13/cobra"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/agent"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/logbuffer"
	"github.com/gpu-agent/gpu-agent/internal/steps"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
)

type serveFlags struct {
	host string
	nodeFlags
	nodeWrites    nodeWriteFlags
	sockets       socketFlags
	nfdFile       string
	listenAddress string
	webConfig     string
}

func newServeCommand(c *console) *cobra.Command {
	f := serveFlags{host: thisHost, listenAddress: "127.0.0.1:9942"}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run as a daemon that serves metrics and keeps node labels current.",
		Long: `Each flag can be set by the variable shown beside it, which takes a list with commas where the
flag does. On SIGHUP, it reads the GPUs and the software again.`,
		Example: `  gpu-agent serve
  gpu-agent serve --node-name gpu-07 --web.listen-address :9942
  gpu-agent serve --nfd-file /etc/kubernetes/node-feature-discovery/features.d/gpu-agent`,
		Args:    exactly(),
		PreRunE: func(command *cobra.Command, _ []string) error { return applyVariables(command.Flags()) },
		RunE:    func(command *cobra.Command, _ []string) error { return f.run(command.Context(), c) },
	}
	flags := command.Flags()
	textFlag(flags, &f.host, "host", "PATH", "A folder that holds sys/, or a snapshot file.")
	f.addTo(flags)
	f.nodeWrites.addTo(flags)
	textFlag(flags, &f.nfdFile, "nfd-file", "FILE", "Write the labels to this feature file of Node Feature Discovery.")
	f.sockets.addTo(flags)
	textFlag(flags, &f.listenAddress, "web.listen-address", "HOST:PORT", "Where to serve metrics and the status page.")
	textFlag(flags, &f.webConfig, "web.config.file", "FILE",
		"TLS and authentication, in the format of Prometheus's exporter toolkit.")
	offerVariables(flags)
	return command
}

func (f *serveFlags) run(ctx context.Context, c *console) error {
	// Without a handler, Go ends a program that writes to a standard error whose reader has gone.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	log := logbuffer.New(c.log)
	defer log.Flush(time.Second)

	a, err := f.newAgent(newLogger(log))
	if err != nil {
		return err
	}
	if err := f.addPublishers(a); err != nil {
		return err
	}
	if err := f.sockets.addTasks(a); err != nil {
		return err
	}
	a.Server.DroppedLogLines = log.Dropped
	if err := f.checkWeb(ctx); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", f.listenAddress)
	if err != nil {
		return &exitError{status: exitFails, cause: fmt.Errorf("%w; choose another --web.listen-address", err)}
	}
	if err := runDaemon(ctx, a, listener, f.webConfig); err != nil {
		return &exitError{status: exitFails, cause: err}
	}
	return nil
}

func (f *serveFlags) newAgent(log *slog.Logger) (*agent.Agent, error) {
	// The agent would wait for a host that is not there, and so hide a slip.
	if _, err := steps.OpenSysfs(f.host); err != nil {
		return nil, err
	}
	software, err := f.software(f.host)
	if err != nil {
		return nil, err
	}
	sampler := new(telemetry.Sampler)
	hostname, _ := os.Hostname() // the page can do without a name
	return &agent.Agent{
		Host:       f.host,
		Software:   software.Software,
		Monitor:    f.health.monitor(f.host, sampler),
		Publishers: map[string]exporter.Publisher{},
		Log:        log,
		Server: &exporter.Server{
			Version:   buildVersion(),
			AMDLabels: f.amdLabels,
			Node:      cmp.Or(f.nodeName, hostname),
			Sampler:   sampler,
			Tasks:     &exporter.Tasks{Log: log},
		},
		Settled: notifyReady,
		Alive:   newWatchdogFeeder(),
	}, nil
}

// addPublishers tells the agent where the labels and the health are written.
func (f *serveFlags) addPublishers(a *agent.Agent) error {
	if err := f.nodeWrites.addTasks(a, &f.nodeFlags); err != nil {
		return err
	}
	if f.nfdFile == "" {
		return nil
	}
	if err := checkNFDFile(f.nfdFile); err != nil {
		return err
	}
	a.Publishers["nfd-file"] = exporter.NFDFile(f.nfdFile)
	return nil
}

// checkNFDFile refuses a path where no file can be written. The file itself need not exist yet.
func checkNFDFile(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return call.Wrong("--nfd-file: %s is a folder; name a file in it", path)
	}
	folder := filepath.Dir(path)
	_, err := os.Stat(folder + "/") // with the slash, a file is an error too
	if call.NamesNoFile(err) {
		return call.Wrong("--nfd-file: there is no folder %s", folder)
	}
	if err != nil {
		return fmt.Errorf("--nfd-file: %w", err)
	}
	return nil
}

func (f *serveFlags) checkWeb(ctx context.Context) error {
	_, port, err := net.SplitHostPort(f.listenAddress)
	if err == nil {
		_, err = net.DefaultResolver.LookupPort(ctx, "tcp", port)
	}
	if err != nil || port == "" {
		return call.Wrong("--web.listen-address %q is not HOST:PORT, as in 127.0.0.1:9942, "+
			"or :PORT for all addresses", f.listenAddress)
	}
	if err := checkFile("--web.config.file", f.webConfig); err != nil {
		return err
	}
	if err := web.Validate(f.webConfig); err != nil {
		return fmt.Errorf("--web.config.file %s: %w", f.webConfig, err)
	}
	return nil
}
