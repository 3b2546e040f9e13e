package main

import (
	"context"

	"github.com/spf13/cobra"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/cmd/gpu-agent/view"
)

type attachFlags struct {
	archives archiveFlags
	platform string
	deep     bool
}

func newAttachCommand(c *console) *cobra.Command {
	var f attachFlags
	command := &cobra.Command{
		Use:   "attach docker://REFERENCE",
		Short: "Push a summary of an image beside it, so that checks need not fetch its layers.",
		Long: `The summary is the image's "facts": its file names, package data and the headers of its GPU code.
You need the right to push to the image's repository. The image and its tags stay as they are.

Exit status: 0 attached, 2 wrong call, 3 it could not be read or pushed.`,
		Example: `  gpu-agent attach docker://registry.example/team/train:1.4`,
		Args:    exactly("docker://REFERENCE"),
		RunE: func(command *cobra.Command, args []string) error {
			return f.run(command.Context(), c, args[0])
		},
	}
	flags := command.Flags()
	f.archives.addTo(flags)
	textFlag(flags, &f.platform, "platform", "OS/ARCH", platformHelp)
	switchFlag(flags, &f.deep, "deep", "Read the image as 'check --deep' does, so that it can use the facts too.")
	return command
}

func (f *attachFlags) run(ctx context.Context, c *console, image string) error {
	settings := []gpuagent.Option{gpuagent.WithPlatform(f.platform), c.progress()}
	if f.deep {
		settings = append(settings, gpuagent.WithDeepRead())
	}
	attachment, err := f.archives.Attach(ctx, image, settings...)
	if err != nil {
		return err
	}
	return c.show(view.Attached(attachment), "table")
}
