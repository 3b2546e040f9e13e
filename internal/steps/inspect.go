package steps

import (
	"context"

	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/software"
)

// Inspect reads the paths, or else the process of the options, as one stack.
func Inspect(ctx context.Context, paths []string, options []call.Option) (*software.Stack, error) {
	settings, err := SettingsFor(paths, options)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 && settings.PID == nil {
		return nil, call.Wrong("there is nothing to inspect: give a path or a process")
	}
	stacks, err := ReadStacks(ctx, settings, paths)
	if err != nil {
		return nil, err
	}
	return stacks[0], nil
}

// ReadStacks reads the process if there is one, or else the paths, or else the installed software.
func ReadStacks(ctx context.Context, settings *call.Settings, paths []string) ([]*software.Stack, error) {
	var stack *software.Stack
	var err error
	switch {
	case settings.PID != nil:
		stack, err = readProcess(ctx, settings)
	case len(paths) > 0:
		stack, err = readArtifacts(ctx, settings, paths)
	default:
		return readInstalled(ctx, settings)
	}
	if err != nil {
		return nil, err
	}
	return []*software.Stack{stack}, nil
}

func readArtifacts(ctx context.Context, settings *call.Settings, paths []string) (*software.Stack, error) {
	return call.Read(ctx, settings, func(reader *inspect.Reader) (*software.Stack, error) {
		return reader.Artifacts(ctx, settings.InspectOptions(), paths...)
	})
}

func readInstalled(ctx context.Context, settings *call.Settings) ([]*software.Stack, error) {
	return call.Read(ctx, settings, func(reader *inspect.Reader) ([]*software.Stack, error) {
		return reader.InstalledForCaller(ctx, settings.InspectOptions())
	})
}

// readProcess reads the libraries that a process has loaded, in its own root and environment.
func readProcess(ctx context.Context, settings *call.Settings) (*software.Stack, error) {
	proc, err := openProcess(settings)
	if err != nil {
		return nil, err
	}
	libraries, err := proc.Libraries()
	if err != nil {
		return nil, err
	}
	inside := *settings
	inside.Root = proc.Root()
	inside.IgnoreHostLibraries = false
	inside.Inherited, err = proc.Environ()
	if err != nil {
		return nil, err
	}
	return call.Read(ctx, &inside, func(reader *inspect.Reader) (*software.Stack, error) {
		return reader.Mapped(ctx, inside.InspectOptions(), libraries)
	})
}
