package view

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/software"
)

// footnotes says how far a verdict reaches, and what it rests on.
func (d *Document) footnotes(o *overview) {
	const mostFolders = 3
	d.labelled("Judged", someClauses(o.takenAs()))
	d.labelled("Not available", someClauses(o.unavailableUses()))
	d.labelled("Not judged", someClauses(o.notJudged()))
	d.labelled("Runtime", someClauses(runtimesOf(o.Stack)))
	d.labelled("Environment", strings.Join(variablesOf(o.Stack), " "))
	d.labelled("Looked in", some(o.Stack.Searched, mostFolders))
}

// labelled adds a footnote, unless there is nothing to say.
func (d *Document) labelled(label, text string) {
	if text != "" {
		d.footnote(label + ": " + text)
	}
}

// someClauses is like some, for items that have commas of their own.
func someClauses(clauses []string) string {
	const few = 4
	if len(clauses) <= few+1 {
		return strings.Join(clauses, "; ")
	}
	return strings.Join(clauses[:few], "; ") + "; and " + plural(len(clauses)-few, "other")
}

// standsIn reports whether a note says what was judged in place of what the user named.
func standsIn(code string) bool {
	return code == software.CodeTakenAs || code == software.CodeAttachedFacts
}

// takenAs says what was judged in place of a name that the user gave, such as a program on PATH.
func (o *overview) takenAs() []string {
	var clauses []string
	for _, note := range o.Stack.Notes {
		if standsIn(note.Code) {
			clauses = append(clauses, withSubject(note.Path, note.Message))
		}
	}
	return clauses
}

// extrasWith returns the optional components that have a verdict on some GPU where the rest loads,
// and for each the processors of those GPUs. It also counts the processors where the rest loads.
func (o *overview) extrasWith(verdict compat.Verdict) (where map[*software.Component][]string, usable int) {
	where = map[*software.Component][]string{}
	var processors []string
	for _, group := range o.groups {
		for _, gpu := range group.Fold() {
			if !gpu.Verdict.OK() {
				continue
			}
			processors = appendNew(processors, gpu.Target.Processor)
			for i, report := range gpu.Components {
				if report.Optional && report.Verdict == verdict {
					c := o.Stack.Components[i]
					where[c] = appendNew(where[c], gpu.Target.Processor)
				}
			}
		}
	}
	return where, len(processors)
}

// unavailableUses says what the optional components that would not load are for.
func (o *overview) unavailableUses() []string {
	type loss struct{ use, where string }
	var losses []loss
	components := map[loss][]*software.Component{}
	failsOn, usable := o.extrasWith(compat.Fails)
	for _, c := range o.Stack.Components {
		if failsOn[c] == nil {
			continue
		}
		key := loss{use: c.Use}
		if len(failsOn[c]) < usable {
			key.where = " on " + some(failsOn[c], 2)
		}
		if components[key] == nil {
			losses = append(losses, key)
		}
		components[key] = append(components[key], c)
	}
	var clauses []string
	for _, key := range losses {
		names := some(namesOf(components[key]), 2)
		if key.use != "" {
			names = key.use + " (" + names + ")"
		}
		clauses = append(clauses, names+key.where)
	}
	return clauses
}

// notJudged lists what the verdict says nothing about.
func (o *overview) notJudged() []string {
	var clauses, compilers []string
	for _, c := range o.causes {
		switch {
		case o.isShown(c), c.code == software.CodePartlyRead && !o.Verdict.OK():
		case c.code == software.CodeCompiledAtRunTime:
			for _, f := range c.files {
				compilers = appendNew(compilers, nameOfFile(f))
			}
		default:
			if clause := whatWasNotJudged(c); clause != "" {
				clauses = append(clauses, clause)
			}
		}
	}
	if len(compilers) > 0 {
		clauses = append(clauses, "kernels compiled at run time by "+some(compilers, 3))
	}
	unknownOn, _ := o.extrasWith(compat.Unknown)
	isKnown := func(c *software.Component) bool { return unknownOn[c] == nil }
	if unknown := slices.DeleteFunc(slices.Clone(o.Stack.Components), isKnown); len(unknown) > 0 {
		clauses = append(clauses, some(namesOf(unknown), 3)+" (optional)")
	}
	return slices.Compact(clauses)
}

func nameOfFile(f ownedFinding) string {
	if f.owner == nil {
		name, _, _ := strings.Cut(path.Base(f.Path), ".so")
		return strings.TrimPrefix(name, "lib")
	}
	return knownAs(f.owner)
}

// whatWasNotJudged returns a few words for a cause that leaves something out, and "" for any other.
func whatWasNotJudged(c *cause) string {
	switch {
	case c.weight == doubt && c.missing != nil:
		return c.missing.list(2) + " (not found)"
	case c.weight == doubt:
		return cmp.Or(c.subject(), "part of the question") + " [" + c.code + "]"
	case c.code == software.CodeLibraryNotFound:
		return "other libraries that were not found"
	case c.code == software.CodeArchiveSkipped:
		return "archives that are not installed"
	case c.code == software.CodePartlyRead:
		return "the inside of some compressed code, " + phrase.WhichDeepVerifies
	}
	return ""
}

func runtimesOf(stack *software.Stack) []string {
	var names []string
	for _, runtime := range compat.Runtimes(stack) {
		name := runtime.String()
		if runtime.Assumed {
			name += " (assumed: " + phrase.NameRuntime + ")"
		}
		names = appendNew(names, name)
	}
	return names
}

// variablesOf returns the variables that act on the GPU runtime, as NAME=VALUE.
func variablesOf(stack *software.Stack) []string {
	env := software.GPUVariables(stack.Env)
	var settings []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		settings = append(settings, name+"="+env[name])
	}
	return settings
}
