package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/question"
	"github.com/gpu-agent/gpu-agent/software"
)

// mostFindings is how many findings a list shows.
const mostFindings = 20

// CheckVerbose shows each stack's verdict with all its evidence. The first stack is the answer.
func CheckVerbose(judgements []question.Judgement) *Document {
	d := &Document{}
	for i := range judgements {
		o := newOverview(judgements, i)
		d.heading("%s", o.headline())
		switch {
		case o.isFleet():
			d.fleetTable(o)
			d.fleetDetails(o.groups, o.Stack)
		case i == 0 || o.Verdict != compat.Loads:
			d.machine(o.Results[0].Report, o.Stack)
		}
	}
	if searched := judgements[0].Stack.Searched; len(searched) > 0 {
		d.heading("Looked in")
		for _, folder := range searched {
			d.item(folder)
		}
	}
	return d
}

// machine shows the report for a single machine.
func (d *Document) machine(report *compat.Report, stack *software.Stack) {
	for _, gpu := range report.Fold() {
		if report.Verdict != compat.NoGPUCode {
			d.heading("%s: %s", gpuTitle(gpu), gpu.Verdict)
		}
		if gpu.Verdict != compat.Masked {
			d.components(gpu.Components)
		}
		d.findings(without(gpu.Findings, report.Findings))
	}
	d.grounds(stack, report.Findings)
	if len(report.Advice) > 0 {
		d.heading("What to do")
		d.advice(report.Advice)
	}
}

func gpuTitle(gpu compat.Alike) string {
	title := cmp.Or(gpu.Target.String(), "GPU")
	if gpu.Count > 1 {
		title = fmt.Sprintf("%d x %s", gpu.Count, title)
	}
	if gpu.Name != "" {
		title += " (" + gpu.Name + ")"
	}
	if gpu.SeenAs.Processor != "" {
		title += ", seen as " + gpu.SeenAs.String()
	}
	return title
}

// components shows those that block first.
func (d *Document) components(components []compat.ComponentReport) {
	sorted := slices.Clone(components)
	slices.SortStableFunc(sorted, func(a, b compat.ComponentReport) int {
		return cmp.Compare(rankOf(a), rankOf(b))
	})
	var rows [][]string
	for _, component := range firstOf(sorted, mostRows) {
		rows = append(rows, componentRow(component))
	}
	d.table([]string{"COMPONENT", "VERDICT", "MATCH", "CODE", "COVERED", "ROLE", "PACKAGE"}, rows)
	if hidden := len(sorted) - len(rows); hidden > 0 {
		d.detail(fmt.Sprintf("%d more are in -o json.", hidden))
	}
}

// The order of the components in a table.
const (
	rankFails = iota
	rankUnknown
	rankAtRisk
	rankOptional
	rankLoads
)

func rankOf(component compat.ComponentReport) int {
	switch {
	case component.Optional:
		return rankOptional
	case component.Verdict == compat.Fails:
		return rankFails
	case component.Verdict == compat.Unknown:
		return rankUnknown
	case component.Verdict == compat.AtRisk:
		return rankAtRisk
	}
	return rankLoads
}

func componentRow(c compat.ComponentReport) []string {
	var covered, role string
	if c.BundlesMatched != nil && c.Bundles > 1 {
		covered = fmt.Sprintf("%d of %d bundles", *c.BundlesMatched, c.Bundles)
	}
	if c.Optional {
		role = "optional"
	}
	return []string{c.Name, string(c.Verdict), string(c.Match), c.Code.String(), covered, role, c.Package}
}

// without returns the findings that are not among the others.
func without(findings, others []software.Finding) []software.Finding {
	unwanted := make(map[software.Finding]bool, len(others))
	for _, finding := range others {
		unwanted[finding] = true
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f software.Finding) bool { return unwanted[f] })
}

func (d *Document) findings(findings []software.Finding) {
	for _, finding := range firstOf(findings, mostFindings) {
		text := finding.Message + " [" + finding.Code + "]"
		if finding.Path != "" {
			text = finding.Path + ": " + text
		}
		d.item(text)
	}
	if hidden := len(findings) - mostFindings; hidden > 0 {
		d.item(fmt.Sprintf("%d more are in -o json", hidden))
	}
}

// grounds shows what a verdict rests on: the findings that concern no one GPU, the runtimes, and
// the environment.
func (d *Document) grounds(stack *software.Stack, findings []software.Finding) {
	if len(findings) > 0 {
		d.heading("Findings")
		d.findings(findings)
	}
	for _, runtime := range compat.Runtimes(stack) {
		d.runtime(runtime)
	}
	variables := variablesOf(stack)
	if len(variables) > 0 {
		d.heading("Environment")
	}
	for _, variable := range variables {
		d.item(variable)
	}
}

func (d *Document) runtime(runtime *software.Runtime) {
	if runtime.Assumed {
		return // a finding has said so
	}
	d.heading("Runtime: %s", runtime)
	if runtime.Path == "" {
		return // the user named it
	}
	for _, evidence := range runtime.Evidence {
		d.item(evidence)
	}
}

func (d *Document) advice(all []compat.Advice) {
	for _, advice := range all {
		d.item(advice.Summary)
		for _, command := range advice.Commands() {
			d.command(command)
		}
	}
}
