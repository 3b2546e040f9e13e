package main

import (
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/agent"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/healthsocket"
	"github.com/gpu-agent/gpu-agent/internal/podresources"
)

// maxSocketPath is the room in Linux's sockaddr_un, less the final zero.
const maxSocketPath = 107

// socketFlags name the sockets of the agent's neighbours on a Kubernetes node.
type socketFlags struct {
	health       string
	podResources string
}

func (f *socketFlags) addTo(flags *pflag.FlagSet) {
	textFlag(flags, &f.health, "health-socket", "PATH",
		"Tell AMD's device plugin on this socket which GPUs are unhealthy.")
	textFlag(flags, &f.podResources, "pod-resources-socket", "PATH",
		"Ask the kubelet on this socket which pod has each GPU.")
}

// addTasks gives the agent a task for each socket. Its readiness waits for neither, since the
// other program may hold the socket or be down for good reason.
func (f *socketFlags) addTasks(a *agent.Agent) error {
	if err := checkSocketPath("--health-socket", f.health); err != nil {
		return err
	}
	if err := checkSocketPath("--pod-resources-socket", f.podResources); err != nil {
		return err
	}
	if f.health != "" {
		a.AddOptional("health-socket", healthsocket.New(f.health, a.Host).Run)
	}
	if f.podResources != "" {
		allocations := agent.NewFresh[[]exporter.Allocation]()
		reader := &podresources.Reader{Socket: f.podResources, Machine: a.Host, Keep: allocations.Put}
		a.AddOptional("pod-resources", reader.Run)
		a.Server.Allocations = allocations.Get
	}
	return nil
}

// checkSocketPath refuses what can never be a socket's file. The file need not exist yet.
func checkSocketPath(flag, path string) error {
	if strings.HasPrefix(path, "unix:") || strings.HasPrefix(path, "@") {
		return call.Wrong("%s: give the path of a file, not %s", flag, path)
	}
	if len(path) > maxSocketPath {
		return call.Wrong("%s: the path of a socket can have at most %d bytes", flag, maxSocketPath)
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return call.Wrong("%s: %s is a folder; name the socket in it", flag, path)
	}
	return nil
}
