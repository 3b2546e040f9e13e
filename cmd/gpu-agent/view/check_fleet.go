package view

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/fleet"
	"github.com/gpu-agent/gpu-agent/internal/question"
	"github.com/gpu-agent/gpu-agent/software"
)

// fleetTable shows many machines as one row for each kind.
func (d *Document) fleetTable(o *overview) {
	var rows [][]string
	for _, group := range o.groups {
		rows = append(rows, []string{
			strconv.Itoa(len(group.Names)),
			group.GPUs,
			string(group.Verdict),
			some(blockersOf(group.Report, o.Stack), 2),
			some(group.Names, 2),
		})
	}
	kind := "GPUS"
	if o.Unit == question.GPUs {
		kind = "TARGET"
	}
	d.table([]string{countHeader(o.Unit), kind, "VERDICT", "BLOCKED BY", "NAMES"}, rows)
}

// countHeader returns the header of a column that counts machines.
func countHeader(unit question.Unit) string {
	return strings.ToUpper(unit.String() + "s")
}

// fleetDetails shows the findings and advice of each kind of machine. What all have in common is
// about the software, and is shown once.
func (d *Document) fleetDetails(groups []*fleet.Group, stack *software.Stack) {
	common := commonFindings(groups)
	for _, group := range groups {
		own := without(allFindings(group.Report), common)
		if group.Verdict != compat.Loads && len(own) > 0 {
			d.heading("%s: %s", some(group.Names, 2), group.Verdict)
			d.findings(own)
			d.advice(group.Advice)
		}
	}
	d.grounds(stack, common)
}

func commonFindings(groups []*fleet.Group) []software.Finding {
	common := groups[0].Findings
	for _, group := range groups[1:] {
		lacking := without(common, group.Findings)
		common = without(common, lacking)
	}
	return common
}

// allFindings returns the findings of a machine, and then those of each kind of its GPUs.
func allFindings(report *compat.Report) []software.Finding {
	findings := slices.Clone(report.Findings)
	for _, gpu := range report.Fold() {
		findings = append(findings, without(gpu.Findings, report.Findings)...)
	}
	return findings
}
