package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpu-agent/gpu-agent/internal/address"
	"github.com/gpu-agent/gpu-agent/internal/call"
)

func newRootCommand(c *console) *cobra.Command {
	root := &cobra.Command{
		Use:   "gpu-agent COMMAND",
		Short: "Says which AMD GPUs a machine has, and whether software will load on them.",
		Long:  "Exit status: 0 loads, 1 fails, 2 wrong call, 3 unknown or nothing to judge.",
		Example: `  gpu-agent list
  gpu-agent check
  gpu-agent check --gpu mi300x ./libkernels.so`,
		Args: refuseUnknownCommand,
		RunE: func(root *cobra.Command, _ []string) error { return root.Help() },
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if command.Name() == cobra.ShellCompRequestCmd {
				offerValues(command.Root())
			}
			return refuseRepeats(command.Flags())
		},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// What follows a misspelt command is not parsed, so that the error is about the command.
	root.Flags().SetInterspersed(false)
	root.PersistentFlags().BoolP("help", "h", false, "Show this help.")
	root.SetFlagErrorFunc(explainFlagError)
	root.SetHelpFunc(printHelp)
	root.SetHelpCommand(newHelpCommand())
	root.Version = buildVersion()
	addVersionFlag(root)

	root.AddCommand(
		newListCommand(c),
		newScanCommand(c),
		newCheckCommand(c),
		newRunCommand(c),
		newExplainCommand(c),
		newHealthCommand(c),
		newLabelsCommand(c),
		newServeCommand(c),
		newSnapshotCommand(c),
		newPlacementCommand(c),
		newDiffCommand(c),
		newAttachCommand(c),
		newCompletionCommand(),
		newVersionCommand(),
		newCleanUpCommand(),
	)
	for _, command := range root.Commands() {
		command.Version = root.Version
		command.Flags().SortFlags = false
	}
	return root
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version.",
		Args:  exactly(),
		RunE: func(command *cobra.Command, _ []string) error {
			return printVersion(command)
		},
	}
}

// wrongUsage returns a wrong call that points to the command's help.
func wrongUsage(command *cobra.Command, format string, args ...any) error {
	return call.Wrong("%s\nsee '%s --help'", fmt.Sprintf(format, args...), command.CommandPath())
}

// exactly takes one argument for each name, and no more.
func exactly(names ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) > len(names) {
			return wrongUsage(command, "unexpected argument %q", address.Shown(args[len(names)]))
		}
		return atLeast(names...)(command, args)
	}
}

// atLeast needs one argument for each name.
func atLeast(names ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return wrongUsage(command, "%s is missing", names[len(args)])
		}
		return nil
	}
}

func refuseUnknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return wrongUsage(root, "unknown command %q%s", address.Shown(args[0]), didYouMean(args[0], commandNames(root)))
}

func commandNames(root *cobra.Command) []string {
	var names []string
	for _, command := range root.Commands() {
		if !command.Hidden {
			names = append(names, command.Name())
		}
	}
	return names
}

// explainFlagError turns an error of the flag parser into a wrong call.
func explainFlagError(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return wrongUsage(command, "--%s: %v", invalid.GetFlag().Name, invalid.Unwrap())
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return wrongUsage(command, "%v", err)
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	given := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		given = letters // such as -gpu, with one dash
	}
	return wrongUsage(command, "%v%s", err, didYouMean("--"+given, names))
}

// didYouMean returns a question that offers the name which a word is a slip away from, or is the
// start of. It returns "" if there is none.
func didYouMean(word string, names []string) string {
	const mostTypos = 2
	nearest, fewest := "", mostTypos+1
	for _, name := range names {
		typos := levenshtein.ComputeDistance(word, name)
		if word != "" && strings.HasPrefix(name, word) {
			typos = min(typos, mostTypos)
		}
		if typos < fewest {
			nearest, fewest = name, typos
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf(", did you mean %q?", nearest)
}
