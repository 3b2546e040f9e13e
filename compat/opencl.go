package compat

import (
	"slices"

	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// ROCm's OpenCL driver is built from the same source as HIP, and so knows the same processors. It
// has a mask of its own, and leaves out one generation that HIP offers. Source: CLR, Device::init in
// rocdevice.cpp and Isa::runtimeRocSupported in device.hpp.

// polarisMajor is the generation that OpenCL leaves out: Polaris, Fiji and Tonga.
const polarisMajor = 8

func (s *startup) startOpenCL() {
	fromROCr := slices.Clone(s.visible)
	if value := s.env[software.EnvOpenCLMask]; unquote(value) != "" {
		s.applyMask(software.EnvOpenCLMask, func(uuids []string) []int { return hipMask(value, uuids, s.rules) })
	}
	s.dropPolaris()
	for _, gpu := range fromROCr {
		s.gpus[gpu].leftOutByOpenCL = !s.gpus[gpu].offered()
	}
	s.dropUnknownTo(hip)
}

func (s *startup) dropPolaris() {
	kept := s.visible[:0]
	for _, gpu := range s.visible {
		processor := s.gpus[gpu].target.Processor
		version, _ := isa.VersionOf(processor)
		if version.Major != polarisMajor || s.offersPolaris() {
			kept = append(kept, gpu)
			continue
		}
		message := "ROCm's OpenCL driver leaves out a " + processor
		if s.rules.has(openCLPolarisVariable) {
			message += " unless " + software.EnvPreVega + "=1 is set"
		}
		s.leaveOut(gpu, Fails, software.CodeRuntimeLacksGPU, message)
	}
	s.visible = kept
}

func (s *startup) offersPolaris() bool {
	asked := s.env.flag(software.EnvPreVega) == isa.On
	return (asked && s.rules.has(openCLPolarisVariable)) || s.rules.has(openCLOffersPolaris)
}
