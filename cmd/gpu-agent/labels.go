package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/cmd/gpu-agent/view"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/node"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
)

// nodeFlags are what labels and serve share.
type nodeFlags struct {
	archives   archiveFlags
	root       string
	stacks     []string
	workload   workloadFlags
	health     monitorFlags
	amdLabels  bool
	nodeName   string
	kubeconfig string
}

// softwareFlagNames are those of nodeFlags that bear only on the labels for stacks.
var softwareFlagNames = []string{
	"root", "stack", "runtime", "env", "require", "optional", "registry-mirror", "ca-file", "plain-http",
}

// healthFlagNames are those of nodeFlags that bear only on the label state.
var healthFlagNames = []string{"expect-gpus", "state-dir"}

func (f *nodeFlags) addTo(flags *pflag.FlagSet) {
	textFlag(flags, &f.root, "root", "DIR", "The root folder of the software to judge (default: the --host folder).")
	listFlag(flags, &f.stacks, "stack", "NAME=PATH", "Also judge PATH, and put its verdict in the label stack.NAME.")
	f.workload.addTo(flags)
	f.archives.addTo(flags)
	f.health.addTo(flags)
	switchFlag(flags, &f.amdLabels, "amd-labels", "Add the amd.com labels of AMD's node labeller.")
	textFlag(flags, &f.nodeName, "node-name", "NAME", "The name of the Kubernetes Node to change.")
	textFlag(flags, &f.kubeconfig, "kubeconfig", "FILE", "For --node-name "+kubeconfigHelp)
}

// software says what to judge on a host, which is "" if it is imagined.
func (f *nodeFlags) software(host string, options ...gpuagent.Option) (*node.Software, error) {
	options = append(options, gpuagent.WithRoot(f.root), f.archives.Option())
	options = append(options, f.workload.options()...)
	return node.NewSoftware(host, f.stacks, options...)
}

type labelsFlags struct {
	machine machineFlags
	nodeFlags
	remove   bool
	allNodes bool
	output   string
}

func newLabelsCommand(c *console) *cobra.Command {
	var f labelsFlags
	command := &cobra.Command{
		Use:   "labels",
		Short: "Print the labels that describe this machine's GPUs to a scheduler.",
		Example: `  gpu-agent labels
  gpu-agent labels --stack torch=/opt/venv
  gpu-agent labels -o slurm
  gpu-agent labels --remove --node-name gpu-07
  gpu-agent labels --remove --all-nodes`,
		Args:    exactly(),
		PreRunE: func(command *cobra.Command, _ []string) error { return f.check(command.Flags()) },
		RunE: func(command *cobra.Command, _ []string) error {
			if f.remove {
				return f.removeFromNodes(command.Context(), c)
			}
			return f.printLabels(command.Context(), c)
		},
	}
	flags := command.Flags()
	f.machine.addTo(flags)
	f.addTo(flags)
	switchFlag(flags, &f.remove, "remove",
		"Remove gpu-agent's labels, annotation and health condition from the Node of --node-name, and print nothing.")
	switchFlag(flags, &f.allNodes, "all-nodes", "With --remove: every Node of the cluster.")
	outputFlag(command, &f.output, "table (key=value lines), json, or slurm for node features.",
		formatTable, formatJSON, formatSlurm)
	return command
}

// check refuses the flags that do not go together.
func (f *labelsFlags) check(flags *pflag.FlagSet) error {
	if f.remove {
		if f.nodeName == "" && !f.allNodes {
			return call.Wrong("--remove needs --node-name or --all-nodes")
		}
		if f.nodeName != "" && f.allNodes {
			return call.Wrong("give --node-name or --all-nodes, not both")
		}
		forPrinting := slices.Concat([]string{"host", "gpu", "output"}, softwareFlagNames, healthFlagNames)
		return refuseUnused(flags, "with --remove", forPrinting...)
	}
	err := refuseUnused(flags, "without --remove; 'gpu-agent serve' writes labels to a Node",
		"node-name", "all-nodes", "kubeconfig")
	if err != nil {
		return err
	}
	if f.output == formatSlurm {
		forKubernetes := slices.Concat([]string{"amd-labels"}, softwareFlagNames, healthFlagNames)
		return refuseUnused(flags, "with -o slurm, whose features name only the GPUs", forKubernetes...)
	}
	if f.machine.gpu != "" {
		return refuseUnused(flags, "with --gpu, since an imagined machine has no health", healthFlagNames...)
	}
	return nil
}

func (f *labelsFlags) printLabels(ctx context.Context, c *console) error {
	machine, root, err := f.machine.open()
	if err != nil {
		return err
	}
	host := f.machine.host
	if host == "" && f.machine.gpu == "" {
		host = thisHost
	}
	software, err := f.software(host, c.progress())
	if err != nil {
		return err
	}
	if f.output == formatSlurm {
		root = nil // features say nothing of health, so no sensor is read
	}
	monitor := f.health.monitor(host, new(telemetry.Sampler))
	monitor.ReadOnly = true
	state, err := software.State(ctx, machine, root, monitor)
	if err != nil {
		return err
	}
	c.eraseProgress()
	if err := writeLabels(c.out, state.Labels(f.amdLabels), f.output); err != nil {
		return err
	}
	return node.Unreadable(state)
}

func writeLabels(out io.Writer, labels nodelabel.Labels, format string) error {
	switch format {
	case formatJSON:
		return view.WriteLabelsJSON(out, buildVersion(), labels)
	case formatSlurm:
		_, err := fmt.Fprintln(out, strings.Join(labels.SlurmFeatures(), ","))
		return err
	}
	_, err := io.WriteString(out, labels.Lines())
	return err
}
