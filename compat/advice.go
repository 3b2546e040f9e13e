package compat

import (
	"maps"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// mostSingleRemovals is how many variables are still tried one by one. More are only tried together.
const mostSingleRemovals = 4

// advise returns the cures for a failure or a risk, the most lasting first.
func advise(q *query, before []*outcome) []Advice {
	a := newAdvisor(q, before)
	if len(before) == 0 || a.verdictBefore == Loads || a.verdictBefore == Unknown {
		return []Advice{}
	}
	// While an obstacle stands, nothing else would cure the failure.
	if cures := adviseObstacles(a); len(cures) > 0 {
		markEasiest(cures)
		return append(cures, adviseThoseThatStart(q)...)
	}
	all := adviseChanges(a)
	if len(all) == 0 && a.verdictBefore != AtRisk {
		all = adviseFallback(a)
	}
	markEasiest(all)
	return all
}

// markEasiest marks the first change of variables, or else the first piece.
func markEasiest(all []Advice) {
	if len(all) == 0 {
		return
	}
	first := slices.IndexFunc(all, func(advice Advice) bool { return len(advice.Env) > 0 })
	all[max(first, 0)].Easiest = true
}

// adviseChanges returns the changes that the judge finds to be a cure.
func adviseChanges(a *advisor) []Advice {
	env := adviseVariables(a)
	variablesHelp := env.remove != nil || env.setting != nil || env.override != nil
	install, rebuild := adviseSoftware(a, variablesHelp)
	if env.hide != nil && env.override != nil && risksMoreThanItGains(a, env.override.Env) {
		env.override = nil
	}
	all := listAdvice(install, env.hide, env.remove, env.setting, env.override, rebuild)
	for i := range all {
		if all[i].Env != nil {
			all[i].Summary += a.caveat(a.outcomesWith(all[i].Env))
		}
	}
	return all
}

// listAdvice leaves out the pieces that were not found.
func listAdvice(pieces ...*Advice) []Advice {
	all := []Advice{}
	for _, advice := range pieces {
		if advice != nil {
			all = append(all, *advice)
		}
	}
	return all
}

// variableAdvice is the first cure of each kind that only changes variables.
type variableAdvice struct {
	hide, remove, setting, override *Advice
}

// adviseVariables tries each kind of cure as things are, and then with variables removed, since one
// that is set may stand in a cure's way.
func adviseVariables(a *advisor) variableAdvice {
	var found variableAdvice
	for _, base := range removals(a) {
		if len(base) > 0 && a.curedBy(base) {
			found.remove = &Advice{Summary: removalSummary(base), Env: base}
			break
		}
		if found.hide == nil {
			found.hide = adviseHiding(a, base)
		}
		if found.setting == nil {
			found.setting = adviseXNACK(a, base)
		}
		if found.setting == nil {
			found.setting = advisePolaris(a, base)
		}
		if found.override == nil {
			found.override = adviseOverride(a, base)
		}
	}
	return found
}

func removalSummary(removal envEdit) string {
	return "Remove " + strings.Join(slices.Sorted(maps.Keys(removal)), " and ") + " from the environment."
}

// removals returns the variables to try without: none, each alone, then all.
func removals(a *advisor) []envEdit {
	all := envEdit{}
	for name := range a.query.env {
		// A mask may be a scheduler's, so it is doubted only if it leaves no GPU.
		keep := software.IsPathVariable(name) || (isMask(name) && a.verdictBefore != Masked)
		if !keep {
			all[name] = nil
		}
	}
	edits := []envEdit{{}}
	if len(all) <= mostSingleRemovals {
		for _, name := range slices.Sorted(maps.Keys(all)) {
			edits = append(edits, envEdit{name: nil})
		}
	}
	if len(all) > 1 {
		edits = append(edits, all)
	}
	return edits
}

// adviseXNACK tries the other xnack mode.
func adviseXNACK(a *advisor, base envEdit) *Advice {
	for _, o := range distinct(a.outcomesWith(base)) {
		if o.seenAs.XNACK == isa.Unset ||
			!a.hasFinding(o, software.CodeFeatureMismatch, software.CodeKpackArchiveMissing) {
			continue
		}
		value, mode := "1", "on"
		if o.seenAs.XNACK == isa.On {
			value, mode = "0", "off"
		}
		edit := base.and(envEdit{software.EnvXNACK: &value})
		if a.curedBy(edit) {
			return &Advice{Summary: "Turn xnack " + mode + ", as the code was built for.", Env: edit}
		}
	}
	return nil
}

// advisePolaris asks OpenCL for the GPUs that it leaves out by default.
func advisePolaris(a *advisor, base envEdit) *Advice {
	isOpenCL := func(c *software.Component) bool { return c.Kind == software.OpenCL && !c.Optional }
	if !slices.ContainsFunc(a.query.components, isOpenCL) {
		return nil
	}
	edit := base.and(envEdit{software.EnvPreVega: new("1")})
	if !a.curedBy(edit) {
		return nil
	}
	return &Advice{Summary: "Have ROCm's OpenCL driver offer the GPUs before Vega.", Env: edit}
}

// listProcessors names each processor once, oldest first.
func listProcessors(processors []string) string {
	return strings.Join(sortProcessors(processors), " and ")
}

func sortProcessors(processors []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(processors), isa.Order))
}
