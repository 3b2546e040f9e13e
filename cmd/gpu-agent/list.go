package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpu-agent/gpu-agent/cmd/gpu-agent/view"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/telemetry"
)

type listFlags struct {
	machine   machineFlags
	processes bool
	output    string
}

func newListCommand(c *console) *cobra.Command {
	var f listFlags
	command := &cobra.Command{
		Use:   "list",
		Short: "List the AMD GPUs, with their names, targets and memory.",
		Example: `  gpu-agent list
  gpu-agent list --processes
  gpu-agent list --gpu mi300x -o json`,
		Args: exactly(),
		RunE: func(*cobra.Command, []string) error { return f.run(c) },
	}
	flags := command.Flags()
	f.machine.addTo(flags)
	switchFlag(flags, &f.processes, "processes", "Also show who holds GPU memory.")
	outputFlag(command, &f.output, "table or json.", formatTable, formatJSON)
	return command
}

func (f *listFlags) run(c *console) error {
	machine, root, err := f.machine.open()
	if err != nil {
		return err
	}
	var users []telemetry.Usage // nil unless they were asked for
	if f.processes {
		if _, isFolder := root.(sysfs.Dir); !isFolder {
			return call.Wrong("--processes has no effect with --gpu or a snapshot, which have no processes")
		}
		found, err := telemetry.Users(root, machine.Host)
		users = append([]telemetry.Usage{}, found...)
		machine.Err = errors.Join(machine.Err, err)
	}
	if f.output == formatJSON {
		err = view.WriteListJSON(c.out, buildVersion(), machine, users)
	} else {
		err = view.List(machine, users).WriteText(c.out)
	}
	if err != nil {
		return err
	}
	if machine.Err != nil {
		return fmt.Errorf("the list may be incomplete: %w", machine.Err)
	}
	return nil
}
