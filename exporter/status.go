package exporter

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/printable"
	"github.com/gpu-agent/gpu-agent/software"
	"github.com/gpu-agent/gpu-agent/topology"
)

// statusSchema is the version of the JSON.
const statusSchema = 1

// statusLife is how long a status in which nothing has changed keeps its time. Slow clients hold on to
// the bodies that they were given, and this keeps those few.
const statusLife = 15 * time.Second

// status is the content of the page and of its JSON.
type status struct {
	Schema  int               `json:"schema"`
	Version string            `json:"version"`
	Node    string            `json:"node,omitempty"`
	Time    time.Time         `json:"time"`
	Health  health.Report     `json:"health"`
	Failing []FailingTask     `json:"failing_tasks"`
	GPUs    []topology.GPU    `json:"gpus"`
	Error   string            `json:"error,omitempty"`
	Faults  map[string]string `json:"faults,omitempty"`
	Stacks  []stackStatus     `json:"stacks"`
	Labels  nodelabel.Labels  `json:"labels"`

	// Allocations is nil if they are not known, and empty if there are none.
	Allocations []Allocation `json:"allocations,omitzero"`
}

type stackStatus struct {
	compat.Report
	Runtimes []*software.Runtime `json:"runtimes,omitempty"`
	Kinds    []compat.Alike      `json:"-"`
}

func (s *Server) status(state *nodelabel.State) *status {
	// The lists are never nil, which JSON would give as null.
	st := &status{
		Schema:  statusSchema,
		Version: s.Version,
		Node:    s.Node,
		Time:    toSecond(time.Now()),
		Health:  state.Health,
		Failing: s.Tasks.Failing(),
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
	allocations, known := s.allocations()
	if known {
		st.Allocations = append([]Allocation{}, allocations...)
	}
	return st
}

// cardsInTrouble returns the cards that are unhealthy, or whose health is unknown.
func (st *status) cardsInTrouble() []health.Card {
	isHealthy := func(card health.Card) bool { return card.Status == health.Healthy }
	return slices.DeleteFunc(slices.Clone(st.Health.Cards), isHealthy)
}

// remedies returns what to do about the node's health, each thing once.
func (st *status) remedies() []string {
	all := []string{health.Advice(st.Health.Reason)}
	for _, card := range st.cardsInTrouble() {
		all = append(all, card.Advice)
	}
	var remedies []string
	for _, remedy := range all {
		if remedy != "" && !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	return remedies
}

// statusOf gives a stack with the verdict that its label has.
func statusOf(stack nodelabel.Stack) stackStatus {
	report := *stack.Report
	report.Name = stack.Name
	report.Verdict = report.EveryGPU()
	return stackStatus{Report: report, Runtimes: compat.Runtimes(stack.Stack), Kinds: report.Fold()}
}

func (s *Server) servePage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	respond(w, "text/html; charset=utf-8", s.statusBody(&s.page, encodePage))
}

func (s *Server) serveJSON(w http.ResponseWriter, _ *http.Request) {
	respond(w, "application/json", s.statusBody(&s.json, encodeJSON))
}

func (s *Server) statusBody(body *sharedBody, encode func(*status) []byte) []byte {
	source := bodySource{state: s.current.Load(), tasksVersion: s.Tasks.version()}
	return body.get(source, statusLife, func() []byte { return encode(s.status(source.state.State)) })
}

func encodeJSON(st *status) []byte {
	var encoded bytes.Buffer
	_ = json.NewEncoder(&encoded).Encode(st) // a status holds nothing that JSON cannot
	return printable.JSON(encoded.Bytes())
}
