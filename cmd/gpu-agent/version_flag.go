package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
)

// versionFlag is --version. cobra's own can be reworded only with text/template, whose use of
// reflection keeps the linker from dropping unused methods: 3 MB of the program and of the daemon's memory.
type versionFlag struct{}

// errVersionWanted ends the parsing of flags.
var errVersionWanted = errors.New("the version is wanted")

func (versionFlag) Type() string   { return "bool" }
func (versionFlag) String() string { return "false" }

func (versionFlag) Set(text string) error {
	wanted, err := strconv.ParseBool(text)
	if wanted {
		return errVersionWanted
	}
	return err
}

// addVersionFlag gives every command --version. It wraps the root's handler of flag errors.
func addVersionFlag(root *cobra.Command) {
	flag := root.PersistentFlags().VarPF(versionFlag{}, "version", "", "Print the version.")
	flag.NoOptDefVal = "true"
	handleOthers := root.FlagErrorFunc()
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		if errors.Is(err, errVersionWanted) {
			return printVersion(command)
		}
		return handleOthers(command, err)
	})
}

func printVersion(command *cobra.Command) error {
	_, err := fmt.Fprintln(command.OutOrStdout(), "gpu-agent", command.Root().Version)
	return err
}
