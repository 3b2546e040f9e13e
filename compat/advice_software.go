package compat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/software"
)

// mostNames is how many items a list in a piece of advice has, "and 7 more" included.
const mostNames = 4

var (
	// runtimeCodes are the findings that another release of the runtime may cure.
	runtimeCodes = []string{
		software.CodeRuntimeLacksGPU, software.CodeOldGPUStopsRuntime,
		software.CodeUnsupportedObjectVersion, software.CodeUnsupportedCompression,
		software.CodeKpackUnsupported, software.CodeKpackKernelMissing, software.CodeGFX1151WaveSaveArea,
	}
	// overrideCodes are the findings at which users reach for an override.
	overrideCodes = []string{
		software.CodeNoCodeForTarget, software.CodeTensileDataMissing,
		software.CodeKpackArchiveMissing, software.CodeRuntimeLacksGPU,
	}
)

// adviseSoftware returns the advice to install something else, and the advice to rebuild.
func adviseSoftware(a *advisor, variablesHelp bool) (install, rebuild *Advice) {
	runtimeAtFault := a.hadFinding(runtimeCodes...)
	var otherRelease *Advice
	if runtimeAtFault {
		if release, after := nearestCuringRelease(a, *a.query); after != nil {
			otherRelease = &Advice{Summary: fmt.Sprintf("Run it on ROCm %s.", release) + a.caveat(after)}
		}
	}
	needs := findNeeds(a.query, a.before)
	if len(needs.components) == 0 {
		return otherRelease, nil
	}

	rebuilt := *a.query
	rebuilt.rebuilt = true
	after := rebuilt.outcomes()
	if !a.isCure(after) {
		if runtimeAtFault && otherRelease == nil {
			return adviseReleaseAndBuild(a, rebuilt)
		}
		return otherRelease, nil
	}

	caveat := a.caveat(after)
	switch {
	case len(needs.packages) > 0:
		install = &Advice{Summary: "Install the device package " + listSome(needs.packages) + "." + caveat}
	case otherRelease != nil:
		install = otherRelease
	default:
		install = &Advice{Summary: "Install " + needs.build() + "." + caveat}
	}
	rebuild = &Advice{Summary: "Rebuild " + needs.rebuild() + "." + caveat}
	if !variablesHelp && a.hadFinding(overrideCodes...) {
		rebuild.Summary += " No safe override reaches the code that is there."
	}
	return install, rebuild
}

// adviseReleaseAndBuild is for a failure that takes both another runtime and a new build. It names
// only the components that would still fail on that runtime.
func adviseReleaseAndBuild(a *advisor, rebuilt query) (install, rebuild *Advice) {
	release, after := nearestCuringRelease(a, rebuilt)
	if after == nil {
		return nil, nil
	}
	moved := *a.query
	moved.runtime = software.Stock(release)
	needs := findNeeds(&moved, moved.outcomes())
	if len(needs.components) == 0 {
		return nil, nil
	}
	move := fmt.Sprintf("Run it on ROCm %s, and ", release)
	caveat := a.caveat(after)
	install = &Advice{Summary: move + "install " + needs.build() + "." + caveat}
	rebuild = &Advice{Summary: move + "rebuild " + needs.rebuild() + "." + caveat}
	return install, rebuild
}

// buildNeeds is what a better build of the failing components has. Its lists hold repeats.
type buildNeeds struct {
	components []string
	processors []string
	packages   []string
	flags      []string
}

func findNeeds(q *query, outcomes []*outcome) buildNeeds {
	var needs buildNeeds
	for _, o := range distinct(outcomes) {
		own := q.devices[slices.Index(outcomes, o)].target
		// Under an override, it is the new name for which code is sought.
		processor := cmp.Or(o.seenAs, own).Processor
		for i, c := range q.components {
			r := &o.results[i]
			if matters(c, r) && r.failsByItself() && !r.refused {
				needs.add(c, r, processor)
			}
		}
	}
	return needs
}

func (n *buildNeeds) add(c *software.Component, r *result, processor string) {
	n.components = append(n.components, installedName(c))
	if !slices.Contains(n.processors, processor) {
		n.processors = append(n.processors, processor)
	}
	if prefix := devicePackagePrefix(c.Path); prefix != "" && r.has(software.CodeKpackArchiveMissing) {
		n.packages = append(n.packages, prefix+processor)
	}
	if r.has(software.CodeUnsupportedCompression) {
		n.flags = append(n.flags, "--no-offload-compress")
	}
	if r.has(software.CodeUnsupportedObjectVersion) {
		n.flags = append(n.flags, "-mcode-object-version=4")
	}
}

// build describes what to install.
func (n *buildNeeds) build() string {
	return "a build of " + listSome(n.components) + " that has " + listProcessors(n.processors)
}

// rebuild describes what to rebuild, and how.
func (n *buildNeeds) rebuild() string {
	targets := "--offload-arch=" + strings.Join(sortProcessors(n.processors), ",")
	return listSome(n.components) + " with " + strings.Join(append(sortedSet(n.flags), targets), " ")
}

// devicePackagePrefix returns the name, up to the processor, of the package that adds a GPU's
// archives to a split library. It returns "" for a library of no known distribution.
func devicePackagePrefix(path string) string {
	switch {
	case strings.Contains(path, "_rocm_sdk_"):
		return "rocm-sdk-device-"
	case strings.Contains(path, "torch/lib/"):
		return "amd-torch-device-"
	case strings.Contains(path, "/opt/rocm/core"):
		return "amdrocm-*-"
	}
	return ""
}

// nearestCuringRelease returns the nearest release under which a query loads, preferring a later one.
// It also returns the outcomes under that release, which are nil if there is none.
func nearestCuringRelease(a *advisor, q query) (software.Release, []*outcome) {
	current := q.components[0].Runtime.HIP.From
	var later, earlier []software.Release
	for i := range releases {
		row := &releases[i]
		if row.preview {
			continue
		}
		if row.since > current {
			later = append(later, row.since)
		} else {
			earlier = append(earlier, row.since)
		}
	}
	slices.Reverse(earlier)
	for _, release := range slices.Concat(later, earlier) {
		q.runtime = software.Stock(release)
		if after := q.outcomes(); a.isCure(after) {
			return release, after
		}
	}
	return 0, nil
}

// listSome lists a few names, and counts the rest.
func listSome(names []string) string {
	names = sortedSet(names)
	if len(names) <= mostNames {
		return strings.Join(names, ", ")
	}
	shown := names[:mostNames-1]
	return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-len(shown))
}

func sortedSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
