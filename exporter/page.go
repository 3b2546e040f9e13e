package exporter

import (
	"bytes"
	_ "embed"
	"strconv"
	"time"

	g "maragu.dev/gomponents"
	"maragu.dev/gomponents/components"
	h "maragu.dev/gomponents/html"

	"github.com/gpu-agent/gpu-agent/internal/flaghint"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/printable"
	"github.com/gpu-agent/gpu-agent/topology"
)

// The page is built with gomponents, which escapes all text and attributes. html/template would keep the
// linker from dropping unused methods, which costs the daemon 3 MB of memory.

//go:embed page.css
var pageStyle string

func encodePage(st *status) []byte {
	title := "gpu-agent"
	if st.Node != "" {
		title = st.Node + " · " + title
	}
	page := components.HTML5(components.HTML5Props{
		Title:    title,
		Language: "en",
		Head:     g.Group{h.StyleEl(g.Raw(pageStyle))},
		Body: g.Group{
			st.heading(),
			st.healthSection(),
			st.tasksSection(),
			st.gpusSection(),
			st.podsSection(),
			st.softwareSection(),
			st.labelsSection(),
		},
	})
	var encoded bytes.Buffer
	_ = page.Render(&encoded) // it fails only if the writer does
	return printable.Lines(encoded.Bytes())
}

func (st *status) heading() g.Node {
	links := h.Small(
		g.Text(st.Version+" · "),
		h.A(h.Href("metrics"), g.Text("metrics")),
		g.Text(" · "),
		h.A(h.Href("status.json"), g.Text("JSON")),
	)
	return g.Group{
		h.H1(g.Text("gpu-agent "), g.If(st.Node != "", g.Text("on "+st.Node+" ")), links),
		h.P(h.Class("dim"), g.Text("As of "), utc(st.Time)),
	}
}

func (st *status) healthSection() g.Node {
	troubled := g.Map(st.cardsInTrouble(), func(card health.Card) g.Node {
		reason := h.Span(h.Class(string(card.Status)), g.Text(card.Reason))
		return row(code(card.PCI), reason, utc(card.Since), g.Text(card.Detail))
	})
	remedies := g.Map(st.remedies(), func(remedy string) g.Node { return h.Li(g.Text(remedy)) })
	return g.Group{
		h.H2(g.Text("Health: "), coloured(st.Health.Status)),
		h.P(h.ID("health"), g.Text(st.Health.Summary()), aside(st.Health.Detail)),
		table("trouble", []string{"PCI", "Reason", "Since", "What was seen"}, troubled),
		g.If(len(remedies) > 0, g.Group{h.H3(g.Text("What to do")), h.Ul(remedies)}),
	}
}

func (st *status) tasksSection() g.Node {
	if len(st.Failing) == 0 {
		return nil
	}
	rows := g.Map(st.Failing, func(task FailingTask) g.Node {
		name := g.Group{failing(task.Task), g.If(task.Stack != "", g.Text(" of stack "+task.Stack))}
		return row(name, utc(task.Since), g.Text(flaghint.Add(task.Error)))
	})
	return g.Group{h.H2(g.Text("Failing tasks")), table("tasks", []string{"Task", "Since", "Error"}, rows)}
}

func (st *status) gpusSection() g.Node {
	columns := []string{"PCI", "Partition", "Name", "Target", "CUs", "Memory", "State"}
	return g.Group{
		h.H2(g.Text("GPUs")),
		g.If(st.Error != "", h.P(h.Class("fails"), g.Text("The list may be incomplete: "+flaghint.Add(st.Error)))),
		g.If(st.Error == "" && len(st.GPUs) == 0, h.P(g.Text("This machine has no AMD GPU."))),
		table("gpus", columns, g.Map(st.GPUs, st.gpuRow)),
	}
}

func (st *status) gpuRow(gpu topology.GPU) g.Node {
	return row(
		code(gpu.PCI),
		number(gpu.Partition),
		g.Text(gpu.Name),
		code(gpu.Target.String()),
		g.If(gpu.ComputeUnits > 0, number(gpu.ComputeUnits)),
		g.If(gpu.MemoryBytes() > 0, g.Text(nodelabel.Gibibytes(gpu.MemoryBytes())+" GiB")),
		g.Group{st.stateOf(&gpu), aside(gpu.Reason)},
	)
}

// stateOf puts a card's health before the state that its driver shows.
func (st *status) stateOf(gpu *topology.GPU) g.Node {
	card := st.Health.Card(gpu.PCI)
	if card.Status == health.Unhealthy {
		return failing(card.Reason)
	}
	if card.Status == health.Unknown {
		return g.Group{coloured(card.Status), g.Text(", last seen "), coloured(gpu.State)}
	}
	return coloured(gpu.State)
}

func (st *status) podsSection() g.Node {
	if len(st.Allocations) == 0 {
		return nil
	}
	columns := []string{"PCI", "Partition", "Pod", "Container"}
	return g.Group{h.H2(g.Text("Pods")), table("pods", columns, g.Map(st.Allocations, podRow))}
}

func podRow(a Allocation) g.Node {
	device := code(a.PCI)
	if a.PCI == "" {
		device = g.Group{coloured("unknown"), g.Text(" "), code(a.ID)}
	}
	var partition g.Node
	if a.Partition != nil {
		partition = number(*a.Partition)
	}
	return row(device, partition, g.Text(a.Namespace+"/"+a.Pod), g.Text(a.Container))
}

func (st *status) labelsSection() g.Node {
	content := h.P(g.Text("None."))
	if len(st.Labels) > 0 {
		content = h.Pre(h.ID("labels"), g.Text(st.Labels.Lines()))
	}
	return g.Group{h.H2(g.Text("Labels")), content}
}

// table returns nothing if there are no rows.
func table(id string, columns []string, rows g.Group) g.Node {
	if len(rows) == 0 {
		return nil
	}
	heads := g.Map(columns, func(column string) g.Node { return h.Th(g.Text(column)) })
	return h.Div(h.Class("wide"), h.Table(g.If(id != "", h.ID(id)), h.Tr(heads), rows))
}

func row(cells ...g.Node) g.Node {
	return h.Tr(g.Map(cells, func(cell g.Node) g.Node { return h.Td(cell) }))
}

// coloured shows a verdict or a state in the colour that page.css has for that word.
func coloured[Word ~string](word Word) g.Node {
	return h.Span(h.Class(string(word)), g.Text(string(word)))
}

func failing(text string) g.Node { return h.Span(h.Class("fails"), g.Text(text)) }

// aside adds a remark in grey, if there is one.
func aside(text string) g.Node {
	return g.If(text != "", g.Group{g.Text(" "), h.Span(h.Class("dim"), g.Text(text))})
}

func code(text string) g.Node { return h.Code(g.Text(text)) }

func number(n int) g.Node { return g.Text(strconv.Itoa(n)) }

func utc(t time.Time) g.Node {
	return g.If(!t.IsZero(), g.Text(t.UTC().Format("2006-01-02 15:04:05 MST")))
}
