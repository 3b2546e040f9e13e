package question

import (
	"context"

	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/steps"
	"github.com/gpu-agent/gpu-agent/software"
)

// InspectEach reads each path as a stack of its own, as for comparing them.
func InspectEach(ctx context.Context, paths []string, options ...call.Option) ([]*software.Stack, error) {
	settings, err := steps.SettingsFor(paths, options)
	if err != nil {
		return nil, err
	}
	var stacks []*software.Stack
	for _, path := range paths {
		one, err := steps.ReadStacks(ctx, settings, []string{path})
		if err != nil {
			return nil, err
		}
		stacks = append(stacks, one...)
	}
	return stacks, nil
}

// Scan lists the GPU code in the paths, or with none in the installed software. Unlike [steps.Inspect]
// it does not follow the libraries that they need, so its stacks are not for the judge.
func Scan(ctx context.Context, paths []string, options ...call.Option) ([]*software.Stack, error) {
	settings, err := steps.SettingsFor(paths, options)
	if err != nil {
		return nil, err
	}
	settings.ListOnly = true
	settings.Inherited = nil
	settings.IgnoreHostLibraries = len(paths) > 0
	stacks, err := steps.ReadStacks(ctx, settings, paths)
	return withoutEmptySearch(stacks), err
}

// withoutEmptySearch leaves out the stack that only says where nothing was found.
func withoutEmptySearch(stacks []*software.Stack) []*software.Stack {
	if len(stacks) == 1 && stacks[0].Name == software.System && stacks[0].IsEmpty() {
		return nil
	}
	return stacks
}
