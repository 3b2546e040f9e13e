package view

import (
	"io"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/nodecondition"
	"github.com/gpu-agent/gpu-agent/software"
)

// WriteCheckJSON writes a check with one host to a line. It streams, and encodes a report that
// machines share only once, so that a large fleet costs no more memory than a small one. The health is
// nil unless a cluster was asked.
func WriteCheckJSON(w io.Writer, judgements []gpuagent.Judgement, health *nodecondition.Cluster) error {
	answer, others := judgements[0], judgements[1:]
	stream := newJSONStream(w)
	stream.object(func() {
		stream.member("schema", Schema)
		writeJudgement(stream, answer)
		stream.arrayOfObjects("other_stacks", len(others), func(i int) {
			writeJudgement(stream, others[i])
		})
		if health != nil {
			stream.member("health", health)
		}
	})
	return stream.close()
}

func writeJudgement(stream *jsonStream, judgement gpuagent.Judgement) {
	stack := judgement.Stack
	stream.member("verdict", judgement.Verdict)
	if stack.Name != "" {
		stream.member("stack", stack.Name)
	}
	if runtimes := compat.Runtimes(stack); len(runtimes) > 0 {
		stream.member("runtimes", runtimes)
	}
	if env := software.GPUVariables(stack.Env); len(env) > 0 {
		stream.member("env", env)
	}
	encoded := map[*compat.Report][]member{}
	stream.arrayOfObjects("hosts", len(judgement.Results), func(i int) {
		result := judgement.Results[i]
		if encoded[result.Report] == nil {
			encoded[result.Report] = encodeReport(stream, result.Report)
		}
		stream.member("name", result.Name)
		for _, m := range encoded[result.Report] {
			stream.encodedMember(m)
		}
	})
}

// encodeReport returns the members that a report has in JSON, except for the machine's name.
func encodeReport(stream *jsonStream, report *compat.Report) []member {
	members := []member{
		stream.encodeMember("verdict", report.Verdict),
		stream.encodeMember("gpus", report.GPUs),
	}
	if len(report.Findings) > 0 {
		members = append(members, stream.encodeMember("findings", report.Findings))
	}
	return append(members, stream.encodeMember("advice", report.Advice))
}
