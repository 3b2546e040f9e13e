package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func BenchmarkGate(b *testing.B) {
	testenv.Integration(b)
	program := testenv.Program(b)
	b.Setenv(testenv.CacheVariable, b.TempDir())
	// These are what action.yml and the runner give to the step that judges.
	for name, value := range map[string]string{
		"GATE_PROGRAM":        program,
		"GATE_TARGETS":        "gfx942",
		"GATE_RUNTIME":        "7.2",
		"GATE_STRICT":         "false",
		"GATE_DEEP":           "false",
		"GATE_DEPENDENCIES":   "false",
		"GITHUB_OUTPUT":       b.TempDir() + "/output",
		"GITHUB_STEP_SUMMARY": b.TempDir() + "/summary",
		"RUNNER_TEMP":         b.TempDir(),
	} {
		b.Setenv(name, value)
	}

	printHeader("Digests, the Action and completion", "Question", "Peer", "Its time", "Ours")
	compare := func(question, peerName, peer, ours string) {
		times := timer{turn: 100 * time.Millisecond}.medians(b, peer, ours)
		printRow(question, peerName, times[0], times[1])
	}
	check := program + " check --no-deps --runtime 7.2 --gpu gfx942 "
	compareAction := func(question, artifact string) {
		step := fmt.Sprintf("env GATE_ARTIFACTS=%s bash %s", artifact, testenv.Repo("deploy", "action", "gate.sh"))
		compare(question, "`check`", check+artifact, step)
	}
	wheel := testenv.Wheel(b, "bitsandbytes")
	afresh := check + "--no-cache " + wheel
	compare("JSON with the digest of a 50 MB wheel", "Text, which has none", afresh, afresh+" -o json")
	compare("The same from stored facts", "`sha256sum`", "sha256sum "+wheel, check+wheel+" -o json")
	compareAction("The Action's step, on one small library", specimen.Sample("libplain22.so"))
	compareAction("The Action's step, on that wheel with stored facts", wheel)
	compare("Completing `--gpu`", "`version`", program+" version", program+" __complete check --gpu g")
}
