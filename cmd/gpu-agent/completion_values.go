package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/topology"
)

// offerValues tells cobra how to complete the value of each flag. It is called only when a shell asks,
// so no other command pays for it.
func offerValues(root *cobra.Command) {
	for _, command := range root.Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if complete := completionOf(flag); complete != nil {
				// It fails only for a flag that has its own completion, as -o does, and that one stays.
				_ = command.RegisterFlagCompletionFunc(flag.Name, complete)
			}
		})
		// A command that takes no argument has only its name as its usage, and is offered no files.
		if command.Use == command.Name() {
			command.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
}

// completionOf goes by what the help calls a flag's value. It returns nil where any file may do.
func completionOf(flag *pflag.Flag) cobra.CompletionFunc {
	if flag.Name == "gpu" {
		return completeGPUs
	}
	switch flag.Value.Type() {
	case "FILE", "PATH":
		return nil
	case "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case "RELEASE":
		return completeRuntime
	case "OS/ARCH":
		return cobra.FixedCompletions([]string{"linux/amd64", "linux/arm64"}, cobra.ShellCompDirectiveNoFileComp)
	}
	return cobra.NoFileCompletions
}

// completeGPUs completes the last GPU of a list: its target or product, or after a colon its features.
func completeGPUs(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	start := strings.LastIndex(typed, ",") + 1
	earlier, last := typed[:start], typed[start:]

	names := append(processorNames(), topology.ProductNames()...)
	if processor, _, hasFeatures := strings.Cut(last, ":"); hasFeatures {
		names = withFeatures(processor)
	}
	var offers []string
	for _, name := range startingWith(last, names) {
		// This leaves out what names no GPU, such as a generic target or a feature that the processor lacks.
		if _, err := topology.ParseGPUs(name); err == nil {
			offers = append(offers, earlier+name)
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

func processorNames() []string {
	var names []string
	for _, processor := range isa.Processors() {
		names = append(names, processor.Name)
	}
	return names
}

// withFeatures returns the target ids of a processor that state a feature.
func withFeatures(processor string) []string {
	var ids []string
	for _, sramecc := range []string{"", ":sramecc+", ":sramecc-"} {
		for _, xnack := range []string{"", ":xnack+", ":xnack-"} {
			ids = append(ids, processor+sramecc+xnack)
		}
	}
	return ids
}

// completeRuntime offers the releases, and after a plus sign the patches.
func completeRuntime(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	names := []string{"auto"}
	for _, release := range compat.Releases() {
		names = append(names, release.String())
	}
	if release, _, isPatched := strings.Cut(typed, "+"); isPatched {
		names = []string{release + "+stepping", release + "+stepping-r1"}
	}
	return startingWith(typed, names), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func startingWith(start string, names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, start) })
}
