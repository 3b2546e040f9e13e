package inventory

import (
	"path"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/ldso"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/software"
)

// matches reports whether a pattern of --require or --optional means a component, by its name or its file's.
func matches(pattern, name, file string) bool {
	pattern = strings.ToLower(strings.TrimSpace(pattern))
	for _, candidate := range []string{name, path.Base(file)} {
		candidate = strings.ToLower(candidate)
		fits, _ := path.Match(pattern, candidate) // a malformed pattern matches nothing, which Finish reports
		isLibrary := facts.LibraryStem(pattern) == candidate || pattern == "lib"+candidate
		isPackage := strings.ReplaceAll(pattern, "-", "_") == candidate // pip has dashes where Python has none
		if fits || isLibrary || isPackage {
			return true
		}
	}
	return false
}

func matchesAny(patterns []string, name, file string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, name, file) })
}

// isMeant reports whether some pattern means a component, or the package that owns it.
func isMeant(patterns []string, c *software.Component) bool {
	return matchesAny(patterns, c.Name, c.Path) || (c.Package != "" && matchesAny(patterns, c.Package, c.Path))
}

func hasComponent(stack *software.Stack, pattern string) bool {
	return slices.ContainsFunc(stack.Components, func(c *software.Component) bool {
		return isMeant([]string{pattern}, c)
	})
}

// dropIncomplete keeps the loss of files from reading as a failure. It leaves out whatever is judged
// by which files there are.
func dropIncomplete(stack *software.Stack) {
	stack.Components = slices.DeleteFunc(stack.Components, func(c *software.Component) bool {
		return c.Code == nil || c.Code.KpackRef != nil
	})
	for _, c := range stack.Components {
		c.Tensile = nil
		c.AOTriton = nil
	}
}

// makeOptional takes the user's word over that of the table of roles.
func makeOptional(c *software.Component) {
	c.Optional = true
	c.NeededOn = nil
	c.ForSeveralGPUs = false
}

// extendOptional makes optional the libraries outside the scope that are there only because of what the
// user called optional. Naming such a library would not do, since another copy of it may be required.
func (b *builder) extendOptional() {
	if len(b.opts.Optional) == 0 {
		return
	}
	isOptional := map[*node]bool{} // for each file of the scope
	for _, where := range b.code {
		file := where.File
		named := software.Component{Name: libraryStem(b.fs, file), Path: file.Path(), Package: b.owners.of(file)}
		isOptional[file] = isMeant(b.opts.Optional, &named)
	}
	isNeeded := map[*software.Component]bool{}
	for _, p := range b.processes {
		for _, library := range p.Libraries {
			if c := p.components[library.File]; c != nil {
				isNeeded[c] = isNeeded[c] || !areAllOptional(p.Dependents(library), isOptional)
			}
		}
	}
	for c, needed := range isNeeded {
		if !needed {
			makeOptional(c)
		}
	}
}

// areAllOptional looks at those of some libraries that are in the scope. It is false if none is, as for
// the dependents of a library that is preloaded.
func areAllOptional(libraries []*ldso.Library, isOptional map[*node]bool) bool {
	anyInScope := false
	for _, library := range libraries {
		optional, inScope := isOptional[library.File]
		if inScope && !optional {
			return false
		}
		anyInScope = anyInScope || inScope
	}
	return anyInScope
}

// applyChoices applies --require and --optional. Where nothing else is required, what is optional is
// what the user asks about.
func applyChoices(stack *software.Stack, opts *Options) {
	nothingRequired := true
	for _, c := range stack.Components {
		if isMeant(opts.Optional, c) {
			makeOptional(c)
		}
		if !c.Optional && c.Variants == nil && !c.OnlyEmbedded() {
			nothingRequired = false
		}
	}
	for _, c := range stack.Components {
		// OpenCL is reported beside HIP's libraries, and never stands in for them.
		standsIn := nothingRequired && (c.Kind != software.OpenCL || len(stack.Components) == 1)
		c.Required = standsIn || isMeant(opts.Require, c)
		c.Optional = c.Optional && !c.Required
	}
}

// Merge adds one stack to another.
func Merge(into, other *software.Stack) {
	into.Components = append(into.Components, other.Components...)
	into.Files = append(into.Files, other.Files...)
	into.Excused = append(into.Excused, other.Excused...)
	into.Problems = append(into.Problems, other.Problems...)
	into.Notes = append(into.Notes, other.Notes...)
}

// Finish puts a stack in order, and adds a problem for each required component that it lacks.
func Finish(stack *software.Stack, require []string) {
	slices.SortStableFunc(
		stack.Components,
		func(a, b *software.Component) int { return strings.Compare(a.Name, b.Name) },
	)
	slices.SortStableFunc(stack.Files, func(a, b software.File) int { return strings.Compare(a.Path, b.Path) })
	for _, pattern := range require {
		if !hasComponent(stack, pattern) {
			stack.Problems = append(stack.Problems, software.Finding{
				Code:    software.CodeMissingComponent,
				Path:    pattern,
				Message: "it is required, and no component has that name; there are: " + componentNames(stack),
			})
		}
	}
	stack.Excused = overlay.Unique(stack.Excused)
	stack.Problems = overlay.Unique(stack.Problems)
	stack.Notes = overlay.Unique(stack.Notes)
}

func componentNames(stack *software.Stack) string {
	const mostNames = 20
	var names []string
	for _, c := range stack.Components {
		names = append(names, c.Name)
	}
	names = slices.Compact(names)
	return strings.Join(names[:min(len(names), mostNames)], ", ")
}
