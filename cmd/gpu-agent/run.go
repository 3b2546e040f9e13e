package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-agent/gpu-agent/cmd/gpu-agent/view"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/launch"
	"github.com/gpu-agent/gpu-agent/internal/ldtrace"
	"github.com/gpu-agent/gpu-agent/internal/question"
)

type runFlags struct {
	fleet    question.Fleet
	workload workloadFlags
	verbose  bool
}

func newRunCommand(c *console) *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command, and if it fails, say why from what it loaded.",
		Long: `The report goes to standard error. The flags change the report, never the command.

Exit status: the command's; 126 if it cannot be run, 127 if it is not found, 2 wrong call.`,
		Example: `  gpu-agent run -- python train.py
  gpu-agent run --gpu gfx1100 --runtime 6.4 -- ./solver input.dat`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return wrongUsage(command, "COMMAND is missing")
			}
			return f.run(command.Context(), c, args)
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the command's
	repeatedFlag(flags, f.fleet.AddHost, "host", "PATH", hostHelp)
	repeatedFlag(flags, f.fleet.AddImagined, "gpu", "LIST", gpuHelp)
	f.workload.addTo(flags)
	shortSwitchFlag(flags, &f.verbose, "verbose", "v", verboseHelp)
	return command
}

func (f *runFlags) run(ctx context.Context, c *console, command []string) error {
	if err := f.validate(ctx); err != nil {
		return err
	}
	outcome, err := launch.Run(command)
	if notStarted, ok := errors.AsType[*launch.StartError](err); ok {
		return &exitError{status: notStarted.ExitStatus(), cause: withShellHint(notStarted, command[0])}
	}
	if err != nil {
		return err
	}
	if outcome.Failed {
		ctx, stop := outcome.UntilInterrupted(ctx)
		defer stop()
		if err := f.report(ctx, c, outcome); err != nil && ctx.Err() == nil {
			c.warn("the command failed, and what it loaded is not known: " + err.Error())
		}
	}
	return &exitError{status: outcome.EndAlike()}
}

// withShellHint adds the cure to the error for a command that is not found because it was written for a shell.
func withShellHint(err *launch.StartError, name string) error {
	const notFound = 127
	if err.ExitStatus() != notFound {
		return err
	}
	switch {
	case strings.Contains(name, "="):
		return fmt.Errorf("%w\nset variables before gpu-agent, as in: NAME=VALUE gpu-agent run -- COMMAND", err)
	case strings.Contains(name, " "):
		return fmt.Errorf("%w\nleave out the quotes around the command, or use: gpu-agent run -- sh -c 'COMMAND'", err)
	}
	return err
}

// validate finds a wrong call before the command has run for hours.
func (f *runFlags) validate(ctx context.Context) error {
	if _, err := call.New(f.workload.options()...); err != nil {
		return err
	}
	_, err := f.fleet.Machines(ctx)
	return err
}

func (f *runFlags) report(ctx context.Context, c *console, outcome *launch.Outcome) error {
	if outcome.NotTraced != nil {
		return outcome.NotTraced
	}
	judgements, err := f.fleet.CheckTrace(ctx, outcome.Trace, f.workload.options()...)
	if err != nil || len(judgements) == 0 {
		return err
	}
	c.warn("the command failed. This is the GPU software that it loaded or tried to load:")
	layOut := view.Check
	if f.verbose {
		layOut = view.CheckVerbose
	}
	if err := layOut(judgements).WriteText(c.log); err != nil {
		return err
	}
	if judgements[0].Verdict.OK() {
		c.warn("variables that the command set for itself are not seen: give them with --env")
	}
	return nil
}

// newCleanUpCommand is what run leaves behind when children outlive the command.
func newCleanUpCommand() *cobra.Command {
	return &cobra.Command{
		Use:    launch.CleanUpCommand + " DIR",
		Hidden: true,
		Args:   exactly("DIR"),
		RunE:   func(_ *cobra.Command, args []string) error { return ldtrace.Folder(args[0]).RemoveWhenUnused() },
	}
}
