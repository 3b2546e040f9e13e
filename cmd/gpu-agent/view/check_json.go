package view

import (
	"io"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/nodecondition"
	"github.com/gpu-agent/gpu-agent/internal/question"
	"github.com/gpu-agent/gpu-agent/software"
)

// WriteCheckJSON writes a check with one host to a line. It streams, and encodes a report that
// machines share only once, so that a large fleet costs no more memory than a small one. The health is
// nil unless a cluster was asked.
func WriteCheckJSON(
	w io.Writer, version string, judgements []question.Judgement, health *nodecondition.Cluster,
) error {
	answer, others := judgements[0], judgements[1:]
	firstNode := len(answer.Results) // A cluster's nodes come last.
	if health != nil {
		firstNode -= health.Nodes()
	}
	stream := newJSONStream(w)
	stream.object(func() {
		stream.member("schema", Schema)
		stream.member("version", version)
		writeJudgement(stream, answer, firstNode)
		stream.arrayOfObjects("other_stacks", len(others), func(i int) {
			writeJudgement(stream, others[i], firstNode)
		})
		if health != nil {
			stream.member("health", health)
		}
	})
	return stream.close()
}

func writeJudgement(stream *jsonStream, judgement question.Judgement, firstNode int) {
	stack := judgement.Stack
	stream.member("verdict", judgement.Verdict)
	if stack.Name != "" {
		stream.member("stack", stack.Name)
	}
	if len(stack.Artifacts) > 0 {
		stream.member("artifacts", stack.Artifacts)
	}
	if runtimes := compat.Runtimes(stack); len(runtimes) > 0 {
		stream.member("runtimes", runtimes)
	}
	if env := software.GPUVariables(stack.Env); len(env) > 0 {
		stream.member("env", env)
	}
	encoded := map[hostReport][]member{}
	stream.arrayOfObjects("hosts", len(judgement.Results), func(i int) {
		result := judgement.Results[i]
		report := hostReport{Report: result.Report, isNode: i >= firstNode}
		if encoded[report] == nil {
			encoded[report] = encodeReport(stream, report)
		}
		stream.member("name", result.Name)
		for _, m := range encoded[report] {
			stream.encodedMember(m)
		}
	})
}

// hostReport is the report of a machine, or of a cluster's node.
type hostReport struct {
	*compat.Report
	isNode bool
}

// gpus returns every GPU of a machine, but only one of each kind for a node. Labels do not tell those
// apart, and listing all would make a large cluster's output ten times as long.
func (r hostReport) gpus() []compat.GPUReport {
	if !r.isNode || len(r.GPUs) == 0 {
		return r.GPUs
	}
	var kinds []compat.GPUReport
	for _, alike := range r.Fold() {
		kinds = append(kinds, *alike.GPUReport)
	}
	return kinds
}

// encodeReport returns the members that a report has in JSON, except for the machine's name.
func encodeReport(stream *jsonStream, report hostReport) []member {
	members := []member{
		stream.encodeMember("verdict", report.Verdict),
		stream.encodeMember("gpus", report.gpus()),
	}
	if len(report.Findings) > 0 {
		members = append(members, stream.encodeMember("findings", report.Findings))
	}
	return append(members, stream.encodeMember("advice", report.Advice))
}
