package view

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/question"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
)

func decoded(data []byte) map[string]any {
	var value map[string]any
	if err := json.Unmarshal(data, &value); err != nil {
		panic(err.Error() + " in " + string(data))
	}
	return value
}

func TestCheckJSONIsWhatPackageJSONWouldWrite(t *testing.T) {
	full := &compat.Report{
		Name:     "the first of its kind",
		Verdict:  compat.Fails,
		GPUs:     []compat.GPUReport{{PCI: "0000:05:00.0", Verdict: compat.Fails}},
		Findings: []software.Finding{{Code: "unreadable", Message: `"}]`}},
		Advice:   []compat.Advice{{Summary: "Rebuild."}},
	}
	for field, value := range reflect.ValueOf(*full).Fields() {
		if value.IsZero() {
			t.Fatalf("give Report.%s a value here, so that the test sees whether it is written", field.Name)
		}
	}
	bare := &compat.Report{Verdict: compat.NoGPU}
	host := func(name string, report *compat.Report) compat.Report {
		named := *report
		named.Name = name
		return named
	}
	system := &software.Stack{
		Name:       "system",
		Env:        map[string]string{"HSA_XNACK": "1", "TOKEN": "secret"},
		Components: []*software.Component{{Runtime: software.Stock(604)}},
	}
	results := []question.Result{{Name: "a", Report: full}, {Name: "\"b\n", Report: full}, {Name: "c", Report: bare}}
	other := question.Judgement{Stack: &software.Stack{}, Verdict: compat.NoGPU, Results: results[2:]}

	var got bytes.Buffer
	answer := question.Judgement{Stack: system, Verdict: compat.Fails, Results: results}
	testenv.Check(t, WriteCheckJSON(&got, "1.2.3", []question.Judgement{answer, other, other}, nil))

	wantOther := map[string]any{"verdict": "no-gpu", "hosts": []compat.Report{host("c", bare)}}
	want := testenv.Must(json.Marshal(map[string]any{
		"schema":       1,
		"version":      "1.2.3",
		"verdict":      "fails",
		"stack":        "system",
		"runtimes":     []*software.Runtime{software.Stock(604)},
		"env":          map[string]string{"HSA_XNACK": "1"},
		"hosts":        []compat.Report{host("a", full), host("\"b\n", full), host("c", bare)},
		"other_stacks": []any{wantOther, wantOther},
	}))
	testenv.Equal(t, "document", decoded(got.Bytes()), decoded(want))
}

// largestWrite keeps the size of the largest write.
type largestWrite int

func (largest *largestWrite) Write(data []byte) (int, error) {
	*largest = max(*largest, largestWrite(len(data)))
	return len(data), nil
}

func TestCheckJSONStreams(t *testing.T) {
	report := &compat.Report{Verdict: compat.Loads, GPUs: make([]compat.GPUReport, 8)}
	judgement := question.Judgement{Stack: &software.Stack{}, Results: make([]question.Result, 5000)}
	for i := range judgement.Results {
		judgement.Results[i] = question.Result{Name: "node", Report: report}
	}
	var largest largestWrite
	testenv.Check(t, WriteCheckJSON(&largest, "1.2.3", []question.Judgement{judgement}, nil))
	if largest > 64<<10 {
		t.Errorf("%d bytes were held at once", largest)
	}
}
