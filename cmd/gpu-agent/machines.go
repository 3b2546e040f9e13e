package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/pflag"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/kube"
	"github.com/gpu-agent/gpu-agent/internal/nodecondition"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/question"
	"github.com/gpu-agent/gpu-agent/internal/steps"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
)

const (
	hostHelp       = "A folder that holds sys/, or a snapshot file (default: this machine)."
	gpuHelp        = "Imagine a machine with these GPUs, such as mi300x, gfx90a:xnack+ or gfx1100,gfx1036."
	kubeconfigHelp = "(default: KUBECONFIG, ~/.kube/config or the pod's account)."
)

// thisHost is the value of --host that means this machine.
const thisHost = "/"

// machineFlags describe a single machine.
type machineFlags struct {
	host string
	gpu  string
}

func (f *machineFlags) addTo(flags *pflag.FlagSet) {
	textFlag(flags, &f.host, "host", "PATH", hostHelp)
	textFlag(flags, &f.gpu, "gpu", "LIST", gpuHelp)
}

// open returns the machine, and its sysfs unless it is imagined.
func (f *machineFlags) open() (*compat.Machine, fs.FS, error) {
	switch {
	case f.host != "" && f.gpu != "":
		return nil, nil, call.Wrong("--host and --gpu each name a machine: run the command once for each")
	case f.gpu != "":
		machine, err := gpuagent.ParseMachine(f.gpu)
		return machine, nil, err
	case f.host == "":
		root := sysfs.Dir(thisHost)
		return steps.ReadSysfs(steps.ThisMachine, root), root, nil
	}
	root, err := steps.OpenSysfs(f.host)
	if err != nil {
		return nil, nil, err
	}
	return steps.ReadSysfs(f.host, root), root, nil
}

// fleetFlags describe any number of machines.
type fleetFlags struct {
	// fleet gets the machines of --host and --gpu as they are parsed, and so in their order.
	fleet      question.Fleet
	cluster    bool
	kubeconfig string

	health       *nodecondition.Cluster // of the listed nodes; nil without --cluster
	clusterNodes int                    // how many have been listed
	// nodeWithoutClass names a node whose labels give its GPUs but no class, as an older agent's do.
	nodeWithoutClass string
}

func (f *fleetFlags) addTo(flags *pflag.FlagSet) {
	repeatedFlag(flags, f.fleet.AddHost, "host", "PATH",
		"A snapshot file, a folder of them, or a folder that holds sys/. Repeat it for more.")
	repeatedFlag(flags, f.fleet.AddImagined, "gpu", "LIST", gpuHelp+" Repeat it for more.")
	switchFlag(flags, &f.cluster, "cluster", "The GPU nodes of a Kubernetes cluster, by their labels.")
	textFlag(flags, &f.kubeconfig, "kubeconfig", "FILE", "For --cluster "+kubeconfigHelp)
}

// withCluster returns the fleet, with the cluster's nodes if they were asked for.
func (f *fleetFlags) withCluster(c *console) (*question.Fleet, error) {
	if f.cluster {
		kube.LogTo(newLogger(c.log))
		f.fleet.AddListed(f.listNodes)
	} else if f.kubeconfig != "" {
		return nil, call.Wrong("--kubeconfig has no effect without --cluster")
	}
	return &f.fleet, nil
}

func (f *fleetFlags) listNodes(ctx context.Context, add func(*compat.Machine)) error {
	client, err := newKubeClient(f.kubeconfig)
	if err != nil {
		return err
	}
	var machines nodelabel.Machines
	f.health = &nodecondition.Cluster{}
	now := time.Now()
	err = client.EachNode(ctx, func(node *kube.Node) {
		machine := machines.Of(node.Name, node.Labels, node.Status.Capacity)
		if machine == nil && node.Condition(nodecondition.Type) != nil {
			machine = nodelabel.Unlabelled(node.Name)
		}
		if machine == nil {
			return
		}
		add(machine)
		f.clusterNodes++
		f.health.Add(node, now)
		if node.Labels[nodelabel.KeyTarget] != "" && node.Labels[nodelabel.ClassKey] == "" {
			f.nodeWithoutClass = node.Name
		}
	})
	if err != nil {
		return fmt.Errorf("the cluster's nodes: %w", err)
	}
	return nil
}

// unreadableHosts returns what could not be read of the machines of --host, or nil. It leaves out
// the cluster's nodes, which come last: there, a node that the agent has not labelled is usual.
func (f *fleetFlags) unreadableHosts(machines []*compat.Machine) error {
	var errs []error
	for _, machine := range machines[:len(machines)-f.clusterNodes] {
		if machine.Err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", machine.Name, machine.Err))
		}
	}
	return errors.Join(errs...)
}

func newKubeClient(kubeconfig string) (*kube.Client, error) {
	if err := checkFile("--kubeconfig", kubeconfig); err != nil {
		return nil, err
	}
	return kube.New(kubeconfig, "gpu-agent/"+buildVersion())
}

// checkFile tells a flag that names no file, which is a wrong call, from the other errors of the
// library that will read the file. A flag that was not given is fine.
func checkFile(flag, path string) error {
	if path == "" {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return call.PathError(flag, err)
	}
	if info.IsDir() {
		return call.Wrong("%s: %s is a folder", flag, path)
	}
	return nil
}
