package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/node"
	"github.com/gpu-agent/gpu-agent/internal/steps"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
)

type snapshotFlags struct {
	host    string
	extract string
}

func newSnapshotCommand(c *console) *cobra.Command {
	var f snapshotFlags
	command := &cobra.Command{
		Use:   "snapshot",
		Short: "Record this machine's GPUs as one text file.",
		Long: `Other commands take that file as --host. It holds no serial number, real UUID, host name or process,
and taking it wakes no GPU.`,
		Example: `  gpu-agent snapshot > node.snapshot
  gpu-agent snapshot --host node.snapshot --extract node/`,
		Args: exactly(),
		RunE: func(*cobra.Command, []string) error { return f.run(c) },
	}
	flags := command.Flags()
	textFlag(flags, &f.host, "host", "PATH", hostHelp)
	textFlag(flags, &f.extract, "extract", "DIR", "Write the snapshot out as a folder, not as text.")
	return command
}

func (f *snapshotFlags) run(c *console) error {
	root, err := steps.OpenSysfs(cmp.Or(f.host, thisHost))
	if err != nil {
		return err
	}
	snapshot, isSnapshot := root.(*sysfs.Snapshot)
	// A snapshot is extracted whole, even if it holds more than this release would record.
	if !isSnapshot || f.extract == "" {
		snapshot, err = node.Record(root, buildVersion())
		if err != nil {
			return err
		}
	}
	if f.extract == "" {
		return snapshot.Encode(c.out)
	}
	err = snapshot.Extract(f.extract)
	if errors.Is(err, fs.ErrExist) || call.NamesNoFile(err) {
		return call.Wrong("--extract needs a folder that holds no sys yet: %w", err)
	}
	if err != nil {
		return fmt.Errorf("--extract: %w", err)
	}
	return nil
}
