package gpuagent

import (
	"context"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/steps"
	"github.com/gpu-agent/gpu-agent/software"
)

// ErrInvalidArgument matches, under [errors.Is], the error for an argument or option that is malformed,
// contradicts another, or names no file. Any other error is not the caller's doing.
var ErrInvalidArgument = call.ErrWrong

// Discover returns this machine as this process has it, or as the process of [WithProcess] has it.
// GPUs that the process was not given are withheld, and those that it may not open are denied.
//
// A machine without an AMD GPU is no error. If some of sysfs cannot be read, the machine holds the
// rest, and its Err says why.
func Discover(ctx context.Context, options ...Option) (*compat.Machine, error) {
	settings, err := call.New(options...)
	if err != nil {
		return nil, err
	}
	return steps.Discover(ctx, settings)
}

// ParseMachine returns an imagined machine. Its GPUs are given by target or by product, with commas
// between them: "gfx90a:xnack+", "mi300x", "gfx1100,gfx1036".
func ParseMachine(gpus string) (*compat.Machine, error) {
	return steps.ParseMachine(gpus)
}

// ReadMachine returns the machine in a snapshot file, or in a folder that holds sys/. If it was
// recorded inside a job, the GPUs that the job was not given are withheld.
func ReadMachine(path string) (*compat.Machine, error) {
	return steps.ReadMachine(path)
}

// Inspect reads files and folders as one stack, with the libraries that they need. With the option of
// package archives it also reads wheels, packages and images. With [WithProcess] and no paths, it reads
// what that process has loaded.
//
// What is there and cannot be read is no error. It is among the stack's problems, which keep
// [Check] from saying that it loads.
func Inspect(ctx context.Context, paths []string, options ...Option) (*software.Stack, error) {
	return steps.Inspect(ctx, paths, options)
}

// Check says whether a stack loads on a machine, why not, and what would cure it. It reads
// nothing, changes neither argument, and is safe for concurrent use.
func Check(machine *compat.Machine, stack *software.Stack) *compat.Report {
	return compat.Check(machine, stack)
}
