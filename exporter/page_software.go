package exporter

import (
	"fmt"
	"slices"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/flaghint"
	"github.com/gpu-agent/gpu-agent/software"
)

func (st *status) softwareSection() g.Node {
	if len(st.Stacks) == 0 {
		const none = "No GPU software was found in the folders that the agent can see."
		return g.Group{h.H2(g.Text("Software")), h.P(g.Text(none))}
	}
	return g.Map(st.Stacks, stackSection)
}

func stackSection(stack stackStatus) g.Node {
	runtimes := g.Map(stack.Runtimes, func(runtime *software.Runtime) g.Node {
		return h.P(h.Class("dim"), g.Textf("Runtime: %s", runtime))
	})
	advice := g.Map(stack.Advice, func(advice compat.Advice) g.Node {
		commands := g.Map(advice.Commands(), func(command string) g.Node { return h.Pre(g.Text(command)) })
		return h.Li(g.Text(advice.Summary), commands)
	})
	return g.Group{
		h.H2(g.Text("Stack "+stack.Name+": "), coloured(stack.Verdict)),
		runtimes,
		componentTable(stack.Kinds),
		findingList(&stack),
		g.If(len(advice) > 0, g.Group{h.H3(g.Text("What to do")), h.Ol(advice)}),
	}
}

// componentTable has a row for each component, and a column for each kind of GPU.
func componentTable(kinds []compat.Alike) g.Node {
	if len(kinds) == 0 {
		return nil
	}
	columns := []string{"Component"}
	for _, kind := range kinds {
		columns = append(columns, fmt.Sprintf("%d × %s", kind.Count, kind.Target))
	}
	var rows g.Group
	for i, component := range kinds[0].Components {
		cells := []g.Node{g.Text(component.Name)}
		for _, kind := range kinds {
			// A GPU that is not judged, such as one that is masked, has no components.
			var cell g.Node
			if i < len(kind.Components) {
				cell = componentCell(&kind.Components[i])
			}
			cells = append(cells, cell)
		}
		rows = append(rows, row(append(cells, code(component.Path))...))
	}
	return table("", append(columns, "Path"), rows)
}

func componentCell(component *compat.ComponentReport) g.Node {
	remark := string(component.Match)
	if component.Optional {
		remark += ", optional"
	}
	return g.Group{coloured(component.Verdict), aside(remark)}
}

// findingList has the findings of each kind of GPU, and then those of the whole stack.
func findingList(stack *stackStatus) g.Node {
	var items g.Group
	for _, kind := range stack.Kinds {
		for _, finding := range kind.Findings {
			if !slices.Contains(stack.Findings, finding) {
				items = append(items, h.Li(g.Textf("%s: ", kind.Target), findingText(finding)))
			}
		}
	}
	for _, finding := range stack.Findings {
		items = append(items, h.Li(findingText(finding)))
	}
	return h.Ul(items)
}

func findingText(finding software.Finding) g.Node {
	return g.Group{
		h.B(g.Textf("%s", finding.Code)),
		g.Text(" "),
		g.If(finding.Path != "", g.Group{code(finding.Path), g.Text(": ")}),
		g.Text(flaghint.AddToReport(finding.Message)),
	}
}
