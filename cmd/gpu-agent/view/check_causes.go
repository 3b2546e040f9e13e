package view

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/fleet"
	"github.com/gpu-agent/gpu-agent/software"
)

// cause is the findings that say the same, of any file and on any GPU.
type cause struct {
	code    string
	weight  weight
	message string // that of the first finding

	files   []ownedFinding    // one for each path
	missing *missingLibraries // nil unless the cause is that libraries were not found
	// likewise are components that lack code too, and hold other targets than the message lists.
	likewise []*software.Component

	gpus         []string // the processors that it was found on
	isOnEveryGPU bool
	masked       int // how many GPUs have it, if none of them counts
}

// isMissingCode reports whether the cause is that components have no code or data for a GPU.
func (c *cause) isMissingCode() bool {
	return c.code == software.CodeNoCodeForTarget || c.code == software.CodeTensileDataMissing
}

// groupFindings returns the causes of a verdict, the main one first.
func groupFindings(groups []*fleet.Group, stack *software.Stack, verdict compat.Verdict) []*cause {
	type causeKey struct{ code, wording string }
	type fileKey struct {
		cause *cause
		path  string
	}
	var causes []*cause
	byKey := map[causeKey]*cause{}
	seen := map[fileKey]bool{}
	for _, f := range sortedFindings(groups, stack, verdict) {
		f.Message = withoutOwnName(f.Finding)
		missing := parseMissingLibrary(f.Finding)
		wording := wordingOf(f, missing)
		key := causeKey{code: f.Code, wording: wording}
		c := byKey[key]
		if c == nil {
			c = &cause{code: f.Code, weight: f.weight, message: f.Message}
			if !f.counts {
				c.masked = f.masked
			}
			byKey[key] = c
			causes = append(causes, c)
		}
		c.missing = c.missing.with(missing)
		for _, gpu := range f.gpus {
			c.gpus = appendNew(c.gpus, gpu)
		}
		file := fileKey{cause: c, path: f.Path}
		if f.Path == "" || seen[file] {
			continue
		}
		seen[file] = true
		if wording == "" && f.Message != c.message && f.owner != nil {
			c.likewise = append(c.likewise, f.owner)
		} else {
			c.files = append(c.files, f)
		}
	}
	processors := countProcessors(groups)
	for _, c := range causes {
		c.isOnEveryGPU = len(c.gpus) == processors
	}
	return withoutEchoes(causes)
}

func countProcessors(groups []*fleet.Group) int {
	processors := map[string]bool{}
	for _, group := range groups {
		for _, gpu := range group.Fold() {
			processors[processorOf(gpu)] = true
		}
	}
	return len(processors)
}

func processorOf(gpu compat.Alike) string {
	return cmp.Or(gpu.Target.Processor, gpu.PCI, "a GPU")
}

// withoutEchoes drops missing Tensile data where the same libraries also lack code for the same GPUs.
// One build cures both.
func withoutEchoes(causes []*cause) []*cause {
	first := slices.IndexFunc(causes, func(c *cause) bool { return c.code == software.CodeNoCodeForTarget })
	if first < 0 {
		return causes
	}
	noCode := causes[first]
	return slices.DeleteFunc(causes, func(c *cause) bool {
		return c.code == software.CodeTensileDataMissing &&
			isSubset(c.gpus, noCode.gpus) &&
			isSubset(c.components(), noCode.components())
	})
}

// components returns the owners of all the cause's files. It holds nil for a file that has none.
func (c *cause) components() []*software.Component {
	components := slices.Clone(c.likewise)
	for _, f := range c.files {
		components = append(components, f.owner)
	}
	return components
}

func isSubset[T comparable](part, whole []T) bool {
	return !slices.ContainsFunc(part, func(item T) bool { return !slices.Contains(whole, item) })
}

// wordingOf returns what the messages of one cause have in common. It is empty for missing code, which is
// one cause whatever targets each file holds instead.
func wordingOf(f ownedFinding, missing *missingLibraries) string {
	switch {
	case missing != nil:
		return missing.origin + " not found " + missing.rest
	case f.owner != nil && (f.Code == software.CodeNoCodeForTarget || f.Code == software.CodeTensileDataMissing):
		return ""
	}
	return f.Message
}

// withoutOwnName returns a message that does not start with the name of its file, so that it can be
// said of several.
func withoutOwnName(f software.Finding) string {
	rest, startsWithName := strings.CutPrefix(f.Message, path.Base(f.Path)+" ")
	if !startsWithName {
		return f.Message
	}
	return "it " + rest
}
