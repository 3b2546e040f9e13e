package agent

import (
	"context"
	"maps"
	"slices"

	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/software"
)

// Software is what a node's labels judge.
type Software struct {
	Options   inspect.Options
	Installed bool                // the software in the usual places
	StackRoot string              // the Options.Root for Stacks
	Stacks    map[string][]string // artifacts by name
}

// Read returns all the stacks.
func (s *Software) Read(ctx context.Context, reader *inspect.Reader) ([]*software.Stack, error) {
	var stacks []*software.Stack
	var err error
	if s.Installed {
		stacks, err = s.readInstalled(ctx, reader)
	}
	for _, name := range s.names() {
		stacks = append(stacks, s.readNamed(ctx, reader, name))
	}
	return stacks, err
}

func (s *Software) names() []string { return slices.Sorted(maps.Keys(s.Stacks)) }

func (s *Software) readInstalled(ctx context.Context, reader *inspect.Reader) ([]*software.Stack, error) {
	stacks, err := reader.Installed(ctx, s.Options)
	return s.withoutNamed(stacks), err
}

// withoutNamed drops the installed stacks that a named one replaces.
func (s *Software) withoutNamed(stacks []*software.Stack) []*software.Stack {
	return slices.DeleteFunc(stacks, func(stack *software.Stack) bool { return s.Stacks[stack.Name] != nil })
}

// readNamed returns one of Stacks. It is unknown while its path is missing.
func (s *Software) readNamed(ctx context.Context, reader *inspect.Reader, name string) *software.Stack {
	opts := s.Options
	opts.Root = s.StackRoot
	stack, err := reader.Artifacts(ctx, opts, s.Stacks[name]...)
	if err != nil {
		return unreadableStack(name, "stack "+name, err)
	}
	stack.Name = name
	return stack
}

// unreadableStack stands for software that could not be read. Its verdict is unknown.
func unreadableStack(name, path string, err error) *software.Stack {
	problem := software.Finding{Code: software.CodeUnreadable, Path: path, Message: err.Error()}
	return &software.Stack{Name: name, Problems: []software.Finding{problem}}
}
