package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpu-agent/gpu-agent/cmd/gpu-agent/view"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/question"
)

type scanFlags struct {
	source sourceFlags
	host   string
	files  bool
	output string
}

func newScanCommand(c *console) *cobra.Command {
	var f scanFlags
	command := &cobra.Command{
		Use:   "scan [ARTIFACT...]",
		Short: "Show the GPU code in files, folders, packages and images.",
		Long:  artifactHelp + "\nWith none, the installed software is shown.",
		Example: `  gpu-agent scan
  gpu-agent scan libkernels.so
  gpu-agent scan .venv -o json`,
		RunE: func(command *cobra.Command, artifacts []string) error {
			return f.run(command.Context(), c, artifacts)
		},
	}
	flags := command.Flags()
	f.source.addTo(flags)
	textFlag(flags, &f.host, "host", "DIR", "A folder that holds a machine's installed software, like --root.")
	switchFlag(flags, &f.files, "files", "List each file, however many there are.")
	outputFlag(command, &f.output, "table or json.", formatTable, formatJSON)
	return command
}

func (f *scanFlags) run(ctx context.Context, c *console, artifacts []string) error {
	if f.files && f.output == formatJSON {
		return call.Wrong("--files has no effect with -o json, which always lists each file")
	}
	if f.host != "" {
		if err := f.checkHost(artifacts); err != nil {
			return err
		}
		f.source.root = f.host
	}
	stacks, err := question.Scan(ctx, artifacts, append(f.source.options(), c.progress(), digestsFor(f.output))...)
	if err != nil {
		return err
	}
	c.eraseProgress()
	if f.output == formatJSON {
		err = view.WriteScanJSON(c.out, buildVersion(), stacks)
	} else {
		err = view.Scan(stacks, f.files).WriteText(c.out)
	}
	if err != nil {
		return err
	}
	for _, stack := range stacks {
		if len(stack.Problems) > 0 {
			return &exitError{status: exitUnknown}
		}
	}
	return nil
}

func (f *scanFlags) checkHost(artifacts []string) error {
	if len(artifacts) > 0 || f.source.root != "" {
		return call.Wrong("--host has no effect with an ARTIFACT or --root: scan reads software, and no GPUs")
	}
	info, err := os.Stat(f.host)
	if err != nil {
		return call.PathError("--host", err)
	}
	if !info.IsDir() {
		return call.Wrong("--host %s is not a folder, and a snapshot holds no software", f.host)
	}
	return nil
}
