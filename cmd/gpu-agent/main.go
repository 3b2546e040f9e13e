// Command gpu-agent says which AMD GPUs a machine has, and whether software will load on them.
//
// It reads the command line, asks packages gpuagent and question, and has package view lay the
// answer out. Each command has a file that is named after it.
package main

import (
	"context"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// version is set by the release build.
var version string

func main() {
	cobra.EnableCommandSorting = false // the help lists the commands in the order of their use
	os.Exit(run(context.Background(), &console{out: os.Stdout, log: os.Stderr}, os.Args[1:]))
}

// run carries out a command line, and returns the exit status.
func run(ctx context.Context, c *console, args []string) int {
	// Cobra drops the errors of writing help and completions.
	cobraOut := &checkedWriter{writer: c.out}
	root := newRootCommand(c)
	root.SetOut(cobraOut)
	root.SetErr(c.log)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		err = cobraOut.err
	}
	c.eraseProgress()
	return exit(c, err)
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return strings.Trim(info.Main.Version, "()")
	}
	return "devel"
}
