package question

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/fleet"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/process"
	"github.com/gpu-agent/gpu-agent/internal/steps"
	"github.com/gpu-agent/gpu-agent/software"
)

// Caller is the process that started this one, and so has the same root, rights and devices. Our
// environment is the one that it has now, whereas procfs shows the one that it was started with.
type Caller struct {
	PID int
	// ImportPath is its sys.path, if it is a Python.
	ImportPath []string
}

// CheckCaller judges what the caller has loaded and what it can import, as [Fleet.Check] judges other
// software. This machine's libraries and the caller's environment count whichever machines the fleet has.
func (f *Fleet) CheckCaller(ctx context.Context, caller Caller, options ...call.Option) ([]Judgement, error) {
	settings, err := steps.SettingsFor(nil, options)
	if err != nil {
		return nil, err
	}
	machines, err := f.machinesOfWorkload(ctx, settings)
	if err != nil {
		return nil, err
	}
	state, err := readCaller(settings, caller.PID)
	if err != nil {
		return nil, err
	}
	opts := settings.InspectOptions()
	notes := state.restoreLinkerVariables(opts.Inherited)
	stack, err := call.Read(ctx, settings, func(reader *inspect.Reader) (*software.Stack, error) {
		return reader.Interpreter(ctx, opts, state.libraries, caller.ImportPath)
	})
	if err != nil {
		return nil, err
	}
	stack.Notes = append(stack.Notes, notes...)

	judgement := f.judge(machines, stack)
	if state.runtimeHasStarted && f.isEmpty() && judgement.Verdict.OK() {
		stack.Problems = append(stack.Problems, state.lateVariables(machines, stack, opts.Env)...)
		judgement = f.judge(machines, stack)
	}
	return []Judgement{judgement}, nil
}

// callerState is what procfs says of the caller.
type callerState struct {
	libraries         map[string]string
	envAtStart        map[string]string
	runtimeHasStarted bool
}

func readCaller(settings *call.Settings, pid int) (*callerState, error) {
	proc, err := process.Open(settings.System, pid)
	if err != nil {
		return nil, fmt.Errorf("cannot find the calling process: %w", err)
	}
	libraries, err := proc.Libraries()
	if err != nil {
		return nil, err
	}
	devices, err := proc.Devices()
	if err != nil {
		return nil, err
	}
	environ, err := proc.Environ()
	if err != nil {
		return nil, err
	}
	// setproctitle, which Ray and vLLM use, writes a title and zeros over the first environment.
	if slices.Contains(environ, "") {
		environ = settings.Inherited
	}
	return &callerState{
		libraries:         libraries,
		envAtStart:        software.ParseEnv(environ),
		runtimeHasStarted: devices.RuntimeHasStarted(),
	}, nil
}

// restoreLinkerVariables gives ld.so's variables the values that it read when the process started. It
// returns a note for each that has been changed since.
func (s *callerState) restoreLinkerVariables(env map[string]string) []software.Finding {
	var notes []software.Finding
	for _, name := range call.LinkerVariables {
		if env[name] == s.envAtStart[name] {
			continue
		}
		env[name] = s.envAtStart[name]
		notes = append(notes, software.Finding{
			Code:    software.CodeVariableIgnored,
			Message: name + " was changed after the process started, and ld.so reads it only at the start",
		})
	}
	return notes
}

// lateVariables returns a problem if the stack loads only with variables that the process has changed. The
// runtime reads them once, and nothing shows whether that was before the change. Those that the user gave
// are not in doubt.
func (s *callerState) lateVariables(
	machines []*compat.Machine, stack *software.Stack, given map[string]string,
) []software.Finding {
	atStart := *stack
	atStart.Env = software.GPUVariables(s.envAtStart)
	maps.Copy(atStart.Env, given)
	if worstOf(fleet.Check(machines, &atStart)).OK() {
		return nil
	}
	const format = "it loads only because the process changed %s, and the runtime may have started before that: " +
		"check before the first use of the GPU, or make the change before the process starts"
	changed := changedVariables(atStart.Env, stack.Env)
	message := fmt.Sprintf(format, strings.Join(changed, ", "))
	return []software.Finding{{Code: software.CodeVariableSetLate, Message: message}}
}

// changedVariables returns the names of the GPU variables that were set, changed or unset.
func changedVariables(before, after map[string]string) []string {
	either := software.GPUVariables(before)
	maps.Copy(either, software.GPUVariables(after))
	return slices.DeleteFunc(slices.Sorted(maps.Keys(either)), func(name string) bool {
		old, wasSet := before[name]
		value, isSet := after[name]
		return old == value && wasSet == isSet
	})
}
