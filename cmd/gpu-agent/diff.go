package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/cmd/gpu-agent/view"
	"github.com/gpu-agent/gpu-agent/internal/fleet"
	"github.com/gpu-agent/gpu-agent/internal/question"
)

type diffFlags struct {
	questionFlags
	output string
}

func newDiffCommand(c *console) *cobra.Command {
	var f diffFlags
	command := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show the GPUs that an upgrade gains and loses.",
		Long: `OLD and NEW are each an installation's folder, a library, a wheel, a package or an image.

Exit status: 0 nothing is lost, 1 a GPU is lost, 2 wrong call, 3 unknown.`,
		Example: `  gpu-agent diff /opt/rocm-6.3.3 /opt/rocm-6.4.0
  gpu-agent diff --cluster docker://registry.example/app:1 docker://registry.example/app:2`,
		Args: exactly("OLD", "NEW"),
		RunE: func(command *cobra.Command, paths []string) error {
			return f.run(command.Context(), c, paths)
		},
	}
	f.addTo(command.Flags())
	outputFlag(command, &f.output, "table, json or markdown.", formatTable, formatJSON, formatMarkdown)
	return command
}

func (f *diffFlags) run(ctx context.Context, c *console, paths []string) error {
	named, options, err := f.question(c)
	if err != nil {
		return err
	}
	machines, err := named.Machines(ctx)
	if err != nil {
		return err
	}
	options = append(options, gpuagent.ForAnotherMachine(), digestsFor(f.output))
	sides, err := question.InspectEach(ctx, paths, options...)
	if err != nil {
		return err
	}
	c.eraseProgress()
	before, after := sides[0], sides[1]
	diff := fleet.Diff(before, after, machines)
	if f.output == formatJSON {
		err = view.WriteDiffJSON(c.out, buildVersion(), diff, sides)
	} else {
		err = c.show(view.Diff(diff, sides, named.Unit()), f.output)
	}
	if err != nil {
		return err
	}
	doubt := errors.Join(question.Judgeable(before, after), f.machines.unreadableHosts(machines))
	switch {
	case diff.Loses():
		return &exitError{status: exitFails, cause: doubt}
	case diff.InDoubt(), doubt != nil:
		return &exitError{status: exitUnknown, cause: doubt}
	}
	return nil
}
