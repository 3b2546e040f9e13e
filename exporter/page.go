package exporter

import (
	_ "embed"
	"encoding/json"
	"html/template"
	"net/http"
	"slices"
	"sync"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/software"
	"github.com/gpu-agent/gpu-agent/topology"
)

//go:embed page.html
var pageText string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"gib": nodelabel.Gibibytes}).Parse(pageText))
})

// statusSchema is the version of the JSON.
const statusSchema = 1

// status is the content of the page and of its JSON.
type status struct {
	Schema  int               `json:"schema"`
	Version string            `json:"version"`
	GPUs    []topology.GPU    `json:"gpus"`
	Error   string            `json:"error,omitempty"`
	Faults  map[string]string `json:"faults,omitempty"`
	Stacks  []stackStatus     `json:"stacks"`
	Labels  nodelabel.Labels  `json:"labels"`
}

type stackStatus struct {
	compat.Report
	Runtimes []*software.Runtime `json:"runtimes,omitempty"`
	Kinds    []compat.Alike      `json:"-"`
}

func (s *Server) status() *status {
	state := s.current.Load()
	// The lists are never nil, which JSON would give as null.
	st := &status{
		Schema:  statusSchema,
		Version: s.Version,
		GPUs:    append([]topology.GPU{}, state.Host.GPUs...),
		Faults:  map[string]string{},
		Stacks:  []stackStatus{},
		Labels:  state.Labels(s.AMDLabels),
	}
	if state.HostErr != nil {
		st.Error = state.HostErr.Error()
	}
	for _, card := range state.Health.Cards {
		if card.Status == health.Unhealthy {
			st.Faults[card.PCI] = card.Reason
		}
	}
	for _, stack := range state.Stacks {
		st.Stacks = append(st.Stacks, statusOf(stack))
	}
	return st
}

// statusOf gives a stack with the verdict that its label has.
func statusOf(stack nodelabel.Stack) stackStatus {
	report := *stack.Report
	report.Name = stack.Name
	report.Verdict = report.EveryGPU()
	return stackStatus{Report: report, Runtimes: compat.Runtimes(stack.Stack), Kinds: report.Fold()}
}

// OwnFindings returns a GPU's findings without those that the whole report has.
func (s stackStatus) OwnFindings(g *compat.GPUReport) []software.Finding {
	shared := func(f software.Finding) bool { return slices.Contains(s.Findings, f) }
	return slices.DeleteFunc(slices.Clone(g.Findings), shared)
}

func (s *Server) servePage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	_ = pageTemplate().Execute(w, s.status()) // it fails only if the client has gone
}

func (s *Server) serveJSON(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(s.status()) // it fails only if the client has gone
}
