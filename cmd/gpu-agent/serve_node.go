package main

import (
	"github.com/spf13/pflag"

	"github.com/gpu-agent/gpu-agent/exporter"
	"github.com/gpu-agent/gpu-agent/internal/agent"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/kube"
)

// nodeWriteFlags say what serve writes to the Node of --node-name.
type nodeWriteFlags struct {
	condition bool
	noLabels  bool
}

func (f *nodeWriteFlags) addTo(flags *pflag.FlagSet) {
	switchFlag(flags, &f.condition, "node-condition",
		"Set the condition AMDGPUHealthy on the Node of --node-name, and make an Event at each change. "+
			"For the condition alone, add --no-node-labels.")
	switchFlag(flags, &f.noLabels, "no-node-labels", "Write no labels to the Node, for instance with --nfd-file.")
}

// addTasks gives the agent those that write to the Node.
func (f *nodeWriteFlags) addTasks(a *agent.Agent, node *nodeFlags) error {
	if err := f.check(node); err != nil {
		return err
	}
	if node.nodeName == "" {
		return nil
	}
	kube.LogTo(a.Log)
	client, err := newKubeClient(node.kubeconfig)
	if err != nil {
		return err
	}
	a.Memory = exporter.NewNodeMemory(client, node.nodeName)
	if !f.noLabels {
		a.Publishers["node-labels"] = exporter.NodeLabels(client, node.nodeName, node.amdLabels)
	}
	if f.condition {
		a.Publishers["node-condition"] = exporter.NodeCondition(client, node.nodeName)
	}
	return nil
}

// check refuses the flags that do not go together.
func (f *nodeWriteFlags) check(node *nodeFlags) error {
	switch {
	case f.noLabels && !f.condition:
		return call.Wrong("--no-node-labels needs --node-condition; to write nothing to the Node, omit --node-name")
	case node.nodeName == "" && f.condition:
		return call.Wrong("--node-condition needs --node-name")
	case node.nodeName == "" && node.kubeconfig != "":
		return call.Wrong("--kubeconfig has no effect without --node-name")
	}
	return nil
}
