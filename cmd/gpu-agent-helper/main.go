// Command gpu-agent-helper does the few things for the chart's pod that only the host's root may do.
// It runs in a container of its own, as root with no capabilities and with the agent's group. So the
// agent, which parses files, serves the network and may be privileged, is never root.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

const usage = `usage:
  gpu-agent-helper share FOLDER...     let this process's group write each folder
  gpu-agent-helper unshare FOLDER...   take that right back
  gpu-agent-helper remove FILE...      remove each file that is there
  gpu-agent-helper relay FROM TO       let this process's group reach the socket TO, at FROM`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "gpu-agent-helper:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return errors.New(usage)
	}
	command, paths := args[0], args[1:]
	switch {
	case command == "share":
		return forEach(paths, share)
	case command == "unshare":
		return forEach(paths, unshare)
	case command == "remove":
		return forEach(paths, removeIfThere)
	case command == "relay" && len(paths) == 2:
		return relay(ctx, paths[0], paths[1])
	}
	return errors.New(usage)
}

func forEach(paths []string, do func(path string) error) error {
	var failures []error
	for _, path := range paths {
		failures = append(failures, do(path))
	}
	return errors.Join(failures...)
}
