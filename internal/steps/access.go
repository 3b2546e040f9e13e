package steps

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/internal/process"
	"github.com/gpu-agent/gpu-agent/topology"
)

// A workload seldom has all of a machine. Slurm and container runtimes hide the GPUs of other jobs
// with a device cgroup, or leave out their device files. The runtime skips those GPUs, and we call
// them withheld. A GPU whose device file is there, with permissions that exclude the workload, is
// denied. That is a mistake in the set-up, and a failure.

const hiddenByCgroup = "the device cgroup hides it from this job or container"

var errNoKFD = errors.New("there is no /dev/kfd here: give the container that device and /dev/dri")

// withholdHiddenFromUs withholds the GPUs that the device cgroup hides from this process.
func withholdHiddenFromUs(machine *compat.Machine) {
	reason := hiddenByCgroup
	if allHidden(machine.Host) {
		reason += "; " + phrase.JudgeMachine
	}
	withholdHidden(machine, reason)
}

// WithholdHiddenFromJob withholds the GPUs that were hidden from whoever read the machine. From
// outside a GPU job, every GPU is hidden. The question is then about the machine, not about that job.
func WithholdHiddenFromJob(machine *compat.Machine) {
	if !allHidden(machine.Host) {
		withholdHidden(machine, hiddenByCgroup)
	}
}

func allHidden(host *topology.Host) bool {
	for i := range host.GPUs {
		if host.GPUs[i].State == topology.Ready {
			return false
		}
	}
	return true
}

func withholdHidden(machine *compat.Machine, reason string) {
	for i := range machine.Host.GPUs {
		if machine.Host.GPUs[i].State == topology.Hidden {
			withhold(machine, i, reason)
		}
	}
}

func withhold(machine *compat.Machine, gpu int, reason string) {
	if machine.Withheld == nil {
		machine.Withheld = map[int]string{}
	}
	machine.Withheld[gpu] = reason
}

func deny(machine *compat.Machine, gpu int, cause error) {
	if machine.Denied == nil {
		machine.Denied = map[int]string{}
	}
	machine.Denied[gpu] = cause.Error()
}

// DevicesOfProcess returns the device files of the process of the settings, or else of this one.
func DevicesOfProcess(settings *call.Settings) (*process.Devices, error) {
	proc, err := openProcess(settings)
	if err != nil {
		return nil, err
	}
	devices, err := proc.Devices()
	if err != nil {
		return nil, fmt.Errorf("cannot tell which devices the process may open: %w", err)
	}
	return devices, nil
}

// applyDeviceAccess takes away the GPUs whose device files a process lacks or may not open. Using
// a GPU takes /dev/kfd, which all GPUs share, and the GPU's own render node.
func applyDeviceAccess(machine *compat.Machine, devices *process.Devices) {
	kfdErr := devices.KFD()
	if errors.Is(kfdErr, fs.ErrNotExist) {
		kfdErr = errNoKFD
	}
	for i := range machine.Host.GPUs {
		if kfdErr != nil {
			deny(machine, i, kfdErr)
			continue
		}
		node := machine.Host.GPUs[i].RenderNode
		if node == "" {
			continue
		}
		err := devices.Render(node)
		if errors.Is(err, fs.ErrNotExist) {
			withhold(machine, i, "it was not given to the process, which has no "+node)
		} else if err != nil {
			deny(machine, i, err)
		}
	}
}

// ApplyDeviceAccessToNamed is applyDeviceAccess for machines that the caller named. They need not
// be the machine that the process runs on, so if it has no /dev/kfd, that says nothing about them.
func ApplyDeviceAccessToNamed(machines []*compat.Machine, devices *process.Devices) {
	if errors.Is(devices.KFD(), fs.ErrNotExist) {
		return
	}
	for _, machine := range machines {
		applyDeviceAccess(machine, devices)
	}
}
