package compat

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// mostFilesNotJudged bounds how many files are looked at to explain why a stack has nothing to judge.
const mostFilesNotJudged = 10

// judgement is an answered query. Its methods put the answer into words.
type judgement struct {
	machine  Key
	stack    *software.Stack
	query    *query
	outcomes []*outcome // by GPU

	withoutOverrides []*outcome // made when first needed
}

func (j *judgement) report() *Report {
	general := j.generalFindings()
	report := &Report{
		GPUs:     make([]GPUReport, len(j.outcomes)),
		Findings: slices.Concat(general, j.ignoredVariables()),
		Advice:   []Advice{},
	}
	for i, o := range j.outcomes {
		gpu := &report.GPUs[i]
		if first := slices.Index(j.outcomes, o); first < i {
			*gpu = report.GPUs[first]
		} else {
			*gpu = j.describeOutcome(i, general)
		}
		d := &j.query.devices[i]
		gpu.PCI = d.pci
		gpu.Partition = d.partition
		gpu.Name = d.name
		gpu.Target = d.target
		gpu.SeenAs = j.changedTarget(d.target, o.seenAs)
	}
	j.sumUp(report)
	return report
}

// incomplete reports whether something that could change the verdict was not read.
func (j *judgement) incomplete() bool {
	return j.machine.incomplete() || len(j.stack.Problems) > 0
}

// changedTarget returns the runtime's name for a GPU, if that is worth showing beside its own.
func (j *judgement) changedTarget(own, seenAs isa.Target) isa.Target {
	// With no variable set, a GPU whose features are not known differs only by what was assumed.
	onlyAssumed := len(j.query.env) == 0 && own == (isa.Target{Processor: own.Processor})
	if seenAs == own || onlyAssumed {
		return isa.Target{}
	}
	return seenAs
}

// describeOutcome returns the part of a GPU's report that it shares with those that fare alike.
func (j *judgement) describeOutcome(gpu int, general []software.Finding) GPUReport {
	o := j.outcomes[gpu]
	verdict := j.query.verdict(o)
	components := make([]ComponentReport, len(o.results))
	findings := newFindingList(o)
	var notes []software.Finding
	partlyRead := false
	for i, c := range j.stack.Components {
		r := &o.results[i]
		components[i] = describeComponent(c, r)
		partlyRead = partlyRead || r.partlyRead
		for _, f := range r.findings {
			if shown, isNote := weighFinding(c, r, locate(f.finding(), c, r)); isNote {
				notes = append(notes, shown)
			} else {
				findings.add(shown)
			}
		}
	}
	findings.add(j.overrideFindings(gpu, verdict)...)
	findings.add(notes...)
	if partlyRead && verdict.OK() {
		findings.add(software.Finding{
			Code:    software.CodePartlyRead,
			Message: "some code deep in compressed bundles was judged by its entry id; " + phrase.DeepVerifies,
		})
	}
	findings.add(general...)
	return GPUReport{Verdict: j.allowForUnread(verdict), Components: components, Findings: findings.list}
}

func describeComponent(c *software.Component, r *result) ComponentReport {
	report := ComponentReport{
		Name:     c.Name,
		Path:     c.Path,
		Package:  c.Package,
		Use:      c.Use,
		Verdict:  r.verdict,
		Match:    r.match,
		Optional: !counts(c, r),
		Bundles:  r.bundles,
	}
	if r.bundles > 0 {
		report.BundlesMatched = &r.bundlesMatched
	}
	if r.match != None {
		report.Code = r.code
	}
	return report
}

// locate ties an open question to the component, if it came up for code that matches the GPU, or
// for a driver that no other component uses.
func locate(f software.Finding, c *software.Component, r *result) software.Finding {
	if f.Code == software.CodeUncertain && (r.match != None || c.Kind == software.OpenCL) {
		f.Path = c.Path
	}
	return f
}

// allowForUnread returns a GPU's verdict in the light of what was not read.
func (j *judgement) allowForUnread(verdict Verdict) Verdict {
	noCode := len(j.stack.Components) == 0
	switch {
	case noCode && j.incomplete():
		return Unknown
	case noCode:
		return NoGPUCode
	case j.incomplete() && verdict != Masked:
		return Worst(verdict, Unknown)
	}
	return verdict
}

// overrideFindings says whether a GPU's override is needed, unless a hazard already speaks of it.
func (j *judgement) overrideFindings(gpu int, verdict Verdict) []software.Finding {
	o := j.outcomes[gpu]
	isHazard := func(r result) bool {
		return r.has(software.CodeOverrideAtRisk) || r.has(software.CodeOverrideIncompatible)
	}
	switch {
	case o.override == "" || slices.ContainsFunc(o.results, isHazard):
		return nil
	case j.loadsWithoutOverrides(gpu):
		message := o.override + " is not needed: everything loads without it"
		return []software.Finding{{Code: software.CodeOverrideNeedless, Message: message}}
	case verdict.OK():
		message := o.override + " is needed and safe: the GPU has all that code for " + o.seenAs.Processor + " assumes"
		return []software.Finding{{Code: software.CodeOverrideHarmless, Message: message}}
	}
	return nil
}

func (j *judgement) loadsWithoutOverrides(gpu int) bool {
	if j.withoutOverrides == nil {
		unset := envEdit{}
		for name := range j.query.env {
			if software.IsOverride(name) {
				unset[name] = nil
			}
		}
		j.withoutOverrides = j.query.withEnv(unset).outcomes()
	}
	return j.query.verdict(j.withoutOverrides[gpu]).OK()
}

// generalFindings returns what holds whatever the GPU.
func (j *judgement) generalFindings() []software.Finding {
	var findings []software.Finding
	if j.machine.incomplete() {
		findings = append(findings, j.machine.problem)
	}
	for _, f := range slices.Concat(j.stack.Problems, j.stack.Notes) {
		f.Transient = false // That is for whoever read the stack, and may read it again.
		findings = append(findings, f)
	}
	for _, rt := range Runtimes(j.stack) {
		findings = append(findings, runtimeFindings(rt)...)
	}
	if len(j.stack.Components) == 0 {
		findings = append(findings, filesNotJudged(j.stack.Files)...)
	}
	return findings
}

func runtimeFindings(rt *software.Runtime) []software.Finding {
	if rt.Assumed {
		message := strings.Join(rt.Evidence, "; ") + "; " + phrase.NameRuntime
		return []software.Finding{{Code: software.CodeRuntimeAssumed, Message: message}}
	}
	newest := max(rt.HIP.From, rt.ROCr.From)
	if newest > newestKnown && newest != software.Latest {
		message := fmt.Sprintf("ROCm %s is newer than this gpu-agent, so the rules of %s apply", newest, newestKnown)
		return []software.Finding{{Code: software.CodeRuntimeNewer, Path: rt.Path, Message: message}}
	}
	return nil
}

func filesNotJudged(files []software.File) []software.Finding {
	var findings []software.Finding
	for _, f := range files[:min(len(files), mostFilesNotJudged)] {
		if f.NotJudged != "" {
			message := "it is not judged, being " + f.NotJudged
			findings = append(findings, software.Finding{Code: software.CodeNotJudged, Path: f.Path, Message: message})
		}
	}
	return findings
}

// ignoredVariables names the settings that look as if they acted, and do not.
func (j *judgement) ignoredVariables() []software.Finding {
	env := j.query.env
	var findings []software.Finding
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if why := j.whyIgnored(name); why != "" {
			message := fmt.Sprintf("%s=%.40q has no effect: %s", name, env[name], why)
			findings = append(findings, software.Finding{Code: software.CodeVariableIgnored, Message: message})
		}
	}
	return findings
}

func (j *judgement) whyIgnored(name string) string {
	isFeature := name == software.EnvXNACK || name == software.EnvSRAMECC
	setting := j.query.env.setting(name)
	xnackIsOff := func(o *outcome) bool { return o.seenAs.XNACK == isa.Off }
	mayBeNamed := func(d device) bool { return !d.hasNode || nodeOverride(d.node) == name }
	switch {
	case isFeature && setting == isa.Unset:
		return "only 0 and 1 count"
	case name == software.EnvXNACK && setting == isa.On && slices.ContainsFunc(j.outcomes, xnackIsOff):
		return "the kernel refuses xnack while the process can open a GPU that cannot retry page faults"
	case isNodeOverride(name) && !slices.ContainsFunc(j.query.devices, mayBeNamed):
		return "that number is no GPU's; it is the KFD node, and CPU nodes count"
	}
	return ""
}

// sumUp gives the machine the worst verdict of its GPUs. An integrated GPU that fails beside
// discrete ones that load is only a risk, since few programs would pick it.
func (j *judgement) sumUp(report *Report) {
	all, discrete := Masked, Masked
	for i := range report.GPUs {
		all = Worst(all, report.GPUs[i].Verdict)
		if !j.query.devices[i].integrated {
			discrete = Worst(discrete, report.GPUs[i].Verdict)
		}
	}
	switch {
	case len(report.GPUs) == 0 && j.machine.incomplete():
		report.Verdict = Unknown
	case len(report.GPUs) == 0:
		report.Verdict = NoGPU
	case all == Masked:
		report.Verdict = Fails
		report.Findings = append(report.Findings, software.Finding{
			Code:    software.CodeNoVisibleGPU,
			Message: fmt.Sprintf("0 of %d GPUs are visible to the workload", len(report.GPUs)),
		})
	case all == Fails && discrete == Unknown && j.incomplete():
		report.Verdict = Unknown
	case all == Fails && discrete.OK():
		report.Verdict = AtRisk
		report.Findings = append(report.Findings, software.Finding{
			Code:    software.CodeIntegratedGPUFails,
			Message: "every discrete GPU loads, but a program that picks the integrated one fails: hide it",
		})
	default:
		report.Verdict = all
	}
}

// findingList keeps findings in order, each once.
type findingList struct {
	list []software.Finding
	seen map[software.Finding]bool
}

// newFindingList returns a list with room for the findings of an outcome. It is empty in JSON,
// rather than null.
func newFindingList(o *outcome) findingList {
	count := 0
	for i := range o.results {
		count += len(o.results[i].findings)
	}
	return findingList{list: make([]software.Finding, 0, count), seen: make(map[software.Finding]bool, count)}
}

func (l *findingList) add(findings ...software.Finding) {
	for _, f := range findings {
		if !l.seen[f] {
			l.seen[f] = true
			l.list = append(l.list, f)
		}
	}
}
