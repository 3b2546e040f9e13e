// Package node holds what the commands labels and serve share: which software is judged on a node, and
// what is published about it. It also says what a snapshot of the node must record.
package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/health/monitor"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/software"
)

// State judges the software on a machine once, as the daemon does at each change. The machine's
// sysfs, which tells of its health, is nil if it is imagined.
func (s *Software) State(
	ctx context.Context, machine *compat.Machine, root fs.FS, m *monitor.Monitor,
) (*nodelabel.State, error) {
	stacks, err := call.Read(ctx, s.settings, func(reader *inspect.Reader) ([]*software.Stack, error) {
		return s.Read(ctx, reader)
	})
	if err != nil {
		return nil, err
	}
	report := health.OfTopology(machine.Host)
	if root != nil {
		m.SetHost(root, machine.Host, machine.Err)
		report = m.Once(time.Now())
	}
	return nodelabel.NewState(machine.Host, machine.Err, stacks, report), nil
}

// Unreadable returns all that could not be read of a node's GPUs and software, or nil.
func Unreadable(state *nodelabel.State) error {
	errs := []error{state.HostErr}
	if state.HostErr == nil && state.Health.Status == health.Unknown {
		errs = append(errs, fmt.Errorf("%s: see 'gpu-agent health'", state.Health.Summary()))
	}
	for _, stack := range state.Stacks {
		for _, problem := range stack.Problems {
			errs = append(errs, describeProblem(stack.Name, problem))
		}
	}
	return errors.Join(errs...)
}

func describeProblem(stack string, problem software.Finding) error {
	subject := "stack " + stack
	// A stack that could not be read at all has itself as the path.
	if problem.Path != subject {
		subject += ": " + strings.TrimSpace(problem.Code+" "+problem.Path)
	}
	return fmt.Errorf("%s: %s", subject, problem.Message)
}
