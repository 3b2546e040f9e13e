package question

import (
	"context"

	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/ldtrace"
	"github.com/gpu-agent/gpu-agent/internal/steps"
	"github.com/gpu-agent/gpu-agent/software"
)

// Trace is what a command and its children loaded or tried to load.
type Trace = ldtrace.Trace

// CheckTrace judges the software in a trace, as [Fleet.Check] judges other software. There is no
// judgement if the command used no GPU software.
//
// The command ran here, so this machine's libraries and this process's environment count whichever
// machines the fleet has.
func (f *Fleet) CheckTrace(ctx context.Context, trace *Trace, options ...call.Option) ([]Judgement, error) {
	settings, err := steps.SettingsFor(nil, options)
	if err != nil {
		return nil, err
	}
	if settings.Root != "" || settings.PID != nil {
		return nil, call.Wrong("a trace says what to judge: leave out --root and --pid")
	}
	stack, err := call.Read(ctx, settings, func(reader *inspect.Reader) (*software.Stack, error) {
		return reader.Traced(ctx, settings.InspectOptions(), trace)
	})
	if err != nil {
		return nil, err
	}
	if len(stack.Components) == 0 && len(stack.Problems) == 0 {
		return nil, nil
	}
	machines, err := f.machinesOfWorkload(ctx, settings)
	if err != nil {
		return nil, err
	}
	return []Judgement{f.judge(machines, stack)}, nil
}
