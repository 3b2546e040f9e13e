package compat

import (
	"slices"

	"github.com/gpu-agent/gpu-agent/software"
)

// Runtimes returns the distinct runtimes of a stack, in the order of their first components.
func Runtimes(stack *software.Stack) []*software.Runtime {
	var all []*software.Runtime
	for _, c := range stack.Components {
		if !slices.ContainsFunc(all, func(rt *software.Runtime) bool { return sameRuntime(rt, c.Runtime) }) {
			all = append(all, c.Runtime)
		}
	}
	return all
}

// sameRuntime compares by value, since a stack that came through JSON has a copy of its runtime in
// each component.
func sameRuntime(a, b *software.Runtime) bool {
	if a == b {
		return true
	}
	if a == nil || b == nil {
		return false
	}
	sameReleases := a.HIP == b.HIP && a.ROCr == b.ROCr && a.Comgr == b.Comgr
	sameBuild := a.Stepping == b.Stepping && a.SPIRV == b.SPIRV &&
		a.Kpack == b.Kpack && a.KpackFallThrough == b.KpackFallThrough
	sameOrigin := a.Assumed == b.Assumed && a.Path == b.Path && slices.Equal(a.Evidence, b.Evidence)
	return sameReleases && sameBuild && sameOrigin
}

// Releases returns the releases of ROCm that have rules of their own, the oldest first. Early previews
// are left out.
func Releases() []software.Release {
	var all []software.Release
	for i := range releases {
		if !releases[i].preview {
			all = append(all, releases[i].since)
		}
	}
	return all
}
