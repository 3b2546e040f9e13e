package steps

import (
	"context"
	"errors"
	"io/fs"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/internal/process"
	"github.com/gpu-agent/gpu-agent/topology"
)

// ThisMachine is the name of the machine that [Discover] returns.
const ThisMachine = "this machine"

// Discover returns this machine as this process has it, or as the process of the settings has it.
// GPUs that the process was not given are withheld, and those that it may not open are denied.
//
// If some of sysfs cannot be read, the machine holds the rest, and its Err says why.
func Discover(ctx context.Context, settings *call.Settings) (*compat.Machine, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	machine := ReadSysfs(ThisMachine, settings.Sysfs)
	if settings.PID != nil {
		WithholdHiddenFromJob(machine)
	} else {
		withholdHiddenFromUs(machine)
	}
	if len(machine.Host.GPUs) == 0 && settings.PID == nil {
		return machine, nil
	}
	devices, err := DevicesOfProcess(settings)
	if err != nil {
		return nil, err
	}
	applyDeviceAccess(machine, devices)
	return machine, nil
}

// openProcess returns the process of the settings, or else this one.
func openProcess(settings *call.Settings) (*process.Process, error) {
	if settings.PID == nil {
		return process.Self(settings.System)
	}
	proc, err := process.Open(settings.System, *settings.PID)
	if call.NamesNoFile(err) {
		return nil, call.Wrong("there is no process %d here", *settings.PID)
	}
	return proc, err
}

// ParseMachine returns an imagined machine. Its GPUs are given by target or by product, with commas
// between them: "gfx90a:xnack+", "mi300x", "gfx1100,gfx1036".
func ParseMachine(gpus string) (*compat.Machine, error) {
	host, err := topology.ParseGPUs(gpus)
	if err != nil {
		return nil, call.Wrong("%s: %w", phrase.GPUs, err)
	}
	return &compat.Machine{Name: gpus, Host: host}, nil
}

// ReadMachine returns the machine in a snapshot file, or in a folder that holds sys/. If it was
// recorded inside a job, the GPUs that the job was not given are withheld.
func ReadMachine(path string) (*compat.Machine, error) {
	root, err := OpenSysfs(path)
	if err != nil {
		return nil, err
	}
	machine := ReadSysfs(path, root)
	WithholdHiddenFromJob(machine)
	return machine, nil
}

// ReadSysfs returns the whole machine that a sysfs describes, whoever may use its GPUs. If some of
// it cannot be read, the machine holds the rest, and its Err says why.
func ReadSysfs(name string, root fs.FS) *compat.Machine {
	host, err := topology.Discover(root)
	if len(host.GPUs) == 0 && IsWSL(root) {
		err = errors.Join(errWSL, err)
	}
	return &compat.Machine{Name: name, Host: host, Err: err}
}
