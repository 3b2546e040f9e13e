package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/health/monitor"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func newTestAgent(root string, publish exporter.Publisher) *Agent {
	sampler := new(telemetry.Sampler)
	return &Agent{
		Host:       root,
		Monitor:    &monitor.Monitor{Sampler: sampler},
		Server:     &exporter.Server{Version: "1.2.3", Sampler: sampler, Tasks: &exporter.Tasks{Log: quietLog()}},
		Publishers: map[string]exporter.Publisher{"test": publish},
		Log:        quietLog(),
		Settled:    func() {},
		Alive:      func() {},
	}
}

// runningAgent is an Agent that runs until the test ends, with the labels that it last published.
type runningAgent struct {
	*Agent
	t      *testing.T
	latest atomic.Pointer[nodelabel.Labels]
}

func startAgent(t *testing.T, root string, stacks map[string][]string) *runningAgent {
	a := &runningAgent{t: t}
	a.Agent = newTestAgent(root, a.keepLabels)
	a.Software = Software{Options: inspect.Options{Root: root}, Installed: true, StackRoot: root, Stacks: stacks}
	testenv.Equal(t, "ready before it runs", a.Ready(), false)
	var running sync.WaitGroup
	running.Go(func() { a.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return a
}

func (a *runningAgent) keepLabels(ctx context.Context, updates <-chan exporter.Update, report func(error)) {
	for {
		select {
		case update := <-updates:
			report(nil)
			a.latest.Store(&update.Labels)
		case <-time.After(exporter.ReportInterval):
			report(nil)
		case <-ctx.Done():
			return
		}
	}
}

// await waits until the agent is ready and healthy, and one of its labels has a value.
func (a *runningAgent) await(name, want string) {
	a.t.Helper()
	testenv.Eventually(a.t, func() error {
		labels := a.latest.Load()
		switch {
		case labels == nil:
			return errors.New("no labels were published")
		case (*labels)[nodelabel.Prefix+name] != want:
			return fmt.Errorf("want %s=%s in %v", name, want, *labels)
		case !a.Ready() || !a.Healthy():
			return errors.New("the agent is not both ready and healthy")
		}
		return nil
	})
}

func TestSoftwareChangesAreNoticed(t *testing.T) {
	t.Parallel()
	root := specimen.Folder(t, specimen.Machine(specimen.MI210))
	agent := startAgent(t, root, map[string][]string{"app": {"/srv/app/current"}})
	agent.await("stack.app", "unknown")

	// Two releases of ROCm and an application are installed.
	files := specimen.Tree{
		"opt/rocm":                   "-> /etc/alternatives/rocm",
		"etc/alternatives/rocm":      "-> /opt/rocm-6.3",
		"srv/app/v1/deep/er/libk.so": specimen.Lib("", "gfx90a"),
		"srv/app/current":            "-> v1",
	}
	files = files.With(specimen.ROCm("opt/rocm-6.3/lib", "6.3", "gfx90a"))
	files = files.With(specimen.ROCm("opt/rocm-6.4/lib", "6.4", "gfx942"))
	files.In(t, root)
	agent.await("stack.system", "loads")
	agent.await("stack.app", "loads")

	// A link in the middle of a chain is switched.
	specimen.Symlink(t, root+"/etc/alternatives/rocm", "/opt/rocm-6.4")
	agent.await("stack.system", "fails")

	// A library is overwritten in place.
	library := []byte(specimen.Lib("", "gfx908"))
	testenv.Check(t, os.WriteFile(root+"/srv/app/v1/deep/er/libk.so", library, 0o600))
	agent.await("stack.app", "fails")
}

func TestHardwareChangesAreNoticed(t *testing.T) {
	t.Parallel()
	root := specimen.Folder(t, specimen.Machine())
	agent := startAgent(t, root, nil)
	agent.await("state", "")

	specimen.Install(t, root, specimen.Machine(specimen.MI210.Times(2)...))
	agent.await("count", "2")

	unbound := specimen.MI210
	unbound.Driver = "none"
	specimen.Install(t, root, specimen.Machine(specimen.MI210, unbound))
	agent.await("state", "no-driver")

	// A card that is set aside for a virtual machine is no fault.
	specimen.Symlink(t, root+"/"+specimen.DeviceDir(1)+"/driver", "vfio-pci")
	agent.await("state", "ready")

	faulty := specimen.Machine(specimen.MI300X.Times(3)...)
	testenv.Check(t, faulty.SetFile(specimen.DeviceDir(2)+"/ras/umc_err_count", "ue: 1\n"))
	specimen.Install(t, root, faulty)
	agent.await("state", "uncorrectable-errors")
}

func TestASnapshotWhoseSensorsChangeIsNoticed(t *testing.T) {
	t.Parallel()
	machine := specimen.Machine(specimen.MI210)
	path := t.TempDir() + "/node.snapshot"
	save := func() {
		var text strings.Builder
		testenv.Check(t, machine.Encode(&text))
		specimen.Write(t, path, text.String())
	}
	save()
	agent := startAgent(t, path, nil)
	agent.await("state", "ready")

	testenv.Check(t, machine.SetFile(specimen.DeviceDir(0)+"/ras/umc_err_count", "ue: 1\n"))
	save()
	agent.await("state", "uncorrectable-errors")
}

func TestChangesAreDescribedForTheLog(t *testing.T) {
	before := nodelabel.Labels{"gpu-agent/count": "8", "gpu-agent/state": "ready", "amd.com/gpu.vram": "192G"}
	after := nodelabel.Labels{"gpu-agent/count": "64", "gpu-agent/state": "ready"}
	want := map[string]string{"gpu-agent/count": "64", "amd.com/gpu.vram": "(removed)"}
	testenv.Equal(t, "changes", describeChanges(before, after), want)
}
