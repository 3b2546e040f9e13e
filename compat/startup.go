package compat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
	"github.com/gpu-agent/gpu-agent/topology"
)

// firstDoorbellMajor is the first generation with the kind of doorbell that ROCr 7 needs.
const firstDoorbellMajor = 9

// startup follows a runtime's start, which decides what GPUs it offers and under what names.
type startup struct {
	rules   *runtimeRules
	devices []device
	env     environment

	gpus    []gpuState // by index in devices
	visible []int      // the GPUs that no step has left out yet, in the runtime's order
}

func startRuntime(rules *runtimeRules, devices []device, env environment, through api) *runtimeState {
	s := startup{rules: rules, devices: devices, env: env}
	s.openDevices()
	if s.startROCr() {
		switch through {
		case throughHIP:
			s.startHIP()
		case throughOpenCL:
			s.startOpenCL()
		}
	}
	s.markSeveral()
	return &runtimeState{rules: rules, api: through, gpus: s.gpus, offered: s.orderKinds()}
}

// leaveOut records why a GPU is not offered. The first reason stands.
func (s *startup) leaveOut(gpu int, verdict Verdict, code, message string) {
	state := &s.gpus[gpu]
	if state.offered() {
		state.verdict = verdict
		state.finding = software.Finding{Code: code, Message: message}
	}
}

// leaveOutAll records why the runtime offers no GPU.
func (s *startup) leaveOutAll(verdict Verdict, code, message string) {
	for _, gpu := range s.visible {
		s.leaveOut(gpu, verdict, code, message)
	}
	s.visible = nil
}

// openDevices finds the GPUs that the process can open, which are all that ROCr sees.
func (s *startup) openDevices() {
	s.gpus = make([]gpuState, len(s.devices))
	s.visible = make([]int, 0, len(s.devices))
	for i := range s.devices {
		d := &s.devices[i]
		s.gpus[i] = gpuState{target: d.target, actual: d.target.Processor, oldWaveSaveArea: d.oldWaveSaveArea}
		switch {
		case d.access == unreadable:
			s.leaveOut(i, Unknown, software.CodeUnreadable, d.reason)
		case d.access == cannotCompute && s.anyComputes():
			s.leaveOut(i, Masked, software.CodeGPUUnavailable, d.reason)
		case d.access == cannotCompute:
			s.leaveOut(i, Fails, software.CodeGPUUnavailable, d.reason)
		case d.access == withheld:
			s.leaveOut(i, Masked, software.CodeGPUMasked, d.reason)
		case d.access == denied:
			s.leaveOut(i, Fails, software.CodeDevicePermission, d.reason)
		case d.target.Processor == "":
			s.leaveOut(i, Unknown, software.CodeUncertain,
				"its processor is not known: neither KFD nor our table of PCI ids names it")
		default:
			s.visible = append(s.visible, i)
		}
	}
}

func (s *startup) anyComputes() bool {
	return slices.ContainsFunc(s.devices, func(d device) bool { return d.computes() })
}

// visibleProcessors returns the distinct names that the visible GPUs have. Most machines have many
// GPUs and one name.
func (s *startup) visibleProcessors(nameOf func(*gpuState) string) []string {
	var names []string
	for _, gpu := range s.visible {
		if name := nameOf(&s.gpus[gpu]); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// startROCr reports whether ROCr starts.
func (s *startup) startROCr() bool {
	rt := s.rules.runtime
	if min(rt.HIP.From, rt.ROCr.From) < software.Oldest {
		s.leaveOutAll(Unknown, software.CodeUncertain,
			fmt.Sprintf("the rules of %s are not known; they start at %s", rt, software.Oldest))
		return false
	}
	if !s.applyOverrides() || !s.checkOldGPUs() {
		return false
	}
	s.setFeatures()
	if value, set := s.env[software.EnvROCrMask]; set {
		s.applyMask(software.EnvROCrMask, func(uuids []string) []int { return rocrMask(value, uuids) })
	}
	s.dropUnknownTo(rocr)
	return true
}

// applyOverrides renames the GPUs. It returns false if a malformed override stops the runtime.
func (s *startup) applyOverrides() bool {
	perNode := s.env.hasNodeOverride()
	for _, gpu := range s.visible {
		name := software.EnvOverride
		if perNode {
			name = s.overrideVariable(gpu)
		}
		value, set := s.env[name]
		if !set || (value == "" && s.rules.has(rocrIgnoresEmptyOverride)) {
			continue
		}
		version, ok := parseOverride(value)
		if !ok {
			s.leaveOutAll(Fails, software.CodeOverrideMalformed, fmt.Sprintf(
				"%s=%.40q is not three decimal numbers such as 10.3.0, so the runtime finds no GPU at all",
				name, value))
			return false
		}
		s.gpus[gpu].override = name + "=" + version.String()
		s.gpus[gpu].target.Processor = processorOf(version)
	}
	return true
}

// overrideVariable returns the variable that would rename a GPU, when some node has its own.
func (s *startup) overrideVariable(gpu int) string {
	d := &s.devices[gpu]
	if !d.hasNode {
		if s.rules.has(rocrNodeOverride) {
			s.leaveOut(gpu, Unknown, software.CodeUncertain,
				"an override is set for one KFD node, and this GPU's node number is hidden")
		}
		return software.EnvOverride
	}
	own := nodeOverride(d.node)
	if _, set := s.env[own]; set && s.rules.has(rocrNodeOverride) {
		return own
	}
	return software.EnvOverride
}

// processorOf names a version. One that no name can spell, such as 1.0.48, must not pass for the
// processor that its digits happen to form.
func processorOf(version isa.Version) string {
	name := version.Name()
	if parsed, _ := isa.VersionOf(name); parsed != version {
		return "version " + version.String()
	}
	return name
}

// checkOldGPUs returns false if ROCr gives up at a GPU that it has dropped. It looks before it
// applies its mask, and no override fools it.
func (s *startup) checkOldGPUs() bool {
	for _, processor := range s.visibleProcessors(func(gpu *gpuState) string { return gpu.actual }) {
		version, _ := isa.VersionOf(processor)
		if version.Major < firstDoorbellMajor && s.rules.has(rocrNeedsNewDoorbell) {
			s.leaveOutAll(Fails, software.CodeOldGPUStopsRuntime, fmt.Sprintf(
				"%s does not start while it can open a %s, even a masked one: it has dropped the GPUs before gfx9",
				s.rules.name(rocr), processor))
			return false
		}
	}
	return true
}

// setFeatures gives each GPU the xnack and sramecc that go with the name that it now has.
func (s *startup) setFeatures() {
	xnack := s.xnackMode()
	for _, gpu := range s.visible {
		target := &s.gpus[gpu].target
		processor, _ := isa.Lookup(target.Processor)
		*target = isa.Target{Processor: processor.Name}
		if s.hasXNACKMode(processor) {
			target.XNACK = xnack
			if xnack == isa.Unset {
				target.XNACK = isa.FeatureOf(s.rules.assume("whether xnack is on by default on this machine"))
			}
		}
		if processor.HasSRAMECC() {
			target.SRAMECC = s.sramecc(s.devices[gpu].target)
		}
	}
}

func (s *startup) hasXNACKMode(processor isa.Processor) bool {
	if processor.Name == "gfx90c" {
		return !s.rules.has(rocrGFX90cLacksXNACK)
	}
	return processor.HasXNACK()
}

// xnackMode returns the one mode that the kernel gives the process. Every GPU that it can open has
// a say, by the way in which it retries page faults.
func (s *startup) xnackMode() isa.Feature {
	var kinds []*topology.GPU
	for _, gpu := range s.visible {
		retry := s.devices[gpu].retry
		if !slices.ContainsFunc(kinds, func(kind *topology.GPU) bool { return kind.Retry == retry }) {
			kinds = append(kinds, &topology.GPU{Retry: retry})
		}
	}
	return topology.XNACK(kinds, s.env.setting(software.EnvXNACK))
}

func (s *startup) sramecc(actual isa.Target) isa.Feature {
	asked := s.env.setting(software.EnvSRAMECC)
	if asked != isa.Unset && s.rules.has(rocrSRAMECCVariable) {
		return asked
	}
	processor, _ := isa.Lookup(actual.Processor)
	switch {
	case !processor.HasSRAMECC():
		return isa.Off
	case actual.SRAMECC == isa.Unset:
		return isa.FeatureOf(s.rules.assume("whether sramecc is on for the " + actual.Processor))
	}
	return actual.SRAMECC
}

// applyMask keeps the GPUs that a variable chooses, in its order.
func (s *startup) applyMask(name string, choose func(uuids []string) []int) {
	value := s.env[name]
	namesUUID := strings.Contains(strings.ToUpper(value), uuidPrefix)
	uuids := make([]string, len(s.visible))
	for position, gpu := range s.visible {
		d := &s.devices[gpu]
		if namesUUID && d.uuidWithheld && d.uuid == "" {
			s.leaveOutAll(Unknown, software.CodeUncertain,
				name+" names GPUs by UUID, and this machine's UUIDs are not known: use indexes")
			return
		}
		uuids[position] = d.uuid
	}
	var kept []int
	for _, position := range choose(uuids) {
		kept = append(kept, s.visible[position])
	}
	message := fmt.Sprintf("%s=%.200q hides it (the variable chooses among %d, counted from 0)",
		name, value, len(s.visible))
	for _, gpu := range s.visible {
		if !slices.Contains(kept, gpu) {
			s.leaveOut(gpu, Masked, software.CodeGPUMasked, message)
		}
	}
	s.visible = kept
}

// dropUnknownTo leaves out the GPUs that a layer has no name for.
func (s *startup) dropUnknownTo(l layer) {
	unknown := s.visibleProcessors(func(gpu *gpuState) string { return gpu.target.Processor })
	unknown = slices.DeleteFunc(unknown, func(processor string) bool {
		_, isProcessor := isa.VersionOf(processor)
		return isProcessor && s.rules.knows(l, processor)
	})
	known := s.visible[:0]
	for _, gpu := range s.visible {
		state := &s.gpus[gpu]
		if !slices.Contains(unknown, state.target.Processor) {
			known = append(known, gpu)
			continue
		}
		message := s.rules.name(l) + " does not know " + state.target.Processor + ", and leaves this GPU out"
		if state.override != "" {
			message += "; that name comes from " + state.override
		}
		s.leaveOut(gpu, Fails, software.CodeRuntimeLacksGPU, message)
	}
	s.visible = known
}

func (s *startup) startHIP() {
	if i := slices.IndexFunc(hipMasks, s.hipReadsMask); i >= 0 {
		name := hipMasks[i]
		s.applyMask(name, func(uuids []string) []int { return hipMask(s.env[name], uuids, s.rules) })
	}
	fromROCr := len(s.visible)
	s.dropUnknownTo(hip)
	someDropped := len(s.visible) > 0 && len(s.visible) < fromROCr
	if someDropped && s.rules.has(hipStrangerCrashes) {
		s.leaveOutAll(Fails, software.CodeOtherGPULacksCode,
			s.rules.name(hip)+" aborts when it meets a visible GPU that it does not know")
	}
}

// hipReadsMask reports whether HIP takes a variable to be set. A pair of quotes is not.
func (s *startup) hipReadsMask(name string) bool {
	value, set := s.env[name]
	if set && value == "" {
		return s.rules.has(hipEmptyMaskHides)
	}
	return unquote(value) != ""
}

// markSeveral marks the GPUs that one job could span. Few jobs would take in an integrated one.
func (s *startup) markSeveral() {
	discrete := 0
	for _, gpu := range s.visible {
		if !s.devices[gpu].integrated {
			discrete++
		}
	}
	for _, gpu := range s.visible {
		s.gpus[gpu].amongSeveral = discrete > 1 && !s.devices[gpu].integrated
	}
}

// orderKinds returns the distinct targets of the offered GPUs, and tells each GPU its place.
func (s *startup) orderKinds() []*gpuKind {
	var kinds []*gpuKind
	for _, gpu := range s.visible {
		state := &s.gpus[gpu]
		state.kindsAhead = len(kinds)
		isNew := !slices.ContainsFunc(kinds, func(kind *gpuKind) bool { return kind.Target == state.target })
		if isNew {
			kinds = append(kinds, newGPUKind(state.target))
		} else if len(kinds) == 1 {
			// Only its own kind is ahead of it, so it can share the first GPU's outcome.
			state.kindsAhead = 0
		}
	}
	return kinds
}
