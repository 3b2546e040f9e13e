package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func BenchmarkPython(b *testing.B) {
	testenv.Integration(b)
	venv := b.TempDir()
	testenv.Run(b, "uv", "venv", "--python", "/usr/bin/python3", venv)
	install := func(wheel string) {
		testenv.Run(b, "uv", "pip", "install", "--no-cache", "--no-index", "--no-deps", "--compile-bytecode",
			"--python", venv, wheel)
	}
	install(testenv.OwnWheel(b, b.TempDir()))
	install(testenv.Wheel(b, "bitsandbytes"))

	printHeader("The Python module, with the start of Python", "Question", "Peer", "Its time", "Module", "Added")
	compare := func(question, peerName, peer, code string) {
		script := fmt.Sprintf(`%s/bin/python -I -c "import gpu_agent; %s"`, venv, code)
		times := timer{turn: 100 * time.Millisecond}.medians(b, peer, script)
		printRow(question, peerName, times[0], times[1], times[1]-times[0])
	}
	compareCheck := func(question, artifact string) {
		command := venv + "/bin/gpu-agent check --gpu gfx1100 " + artifact
		compare(question, "The command", command, fmt.Sprintf("gpu_agent.check('%s', gpu='gfx1100')", artifact))
	}
	compare("`import gpu_agent`", "Python alone", venv+"/bin/python -I -c pass", "")
	compareCheck("One small library", specimen.Sample("libplain22.so"))
	compareCheck("A system with ROCm 7.2", testenv.Corpus(b, "rocm72"))
	compare("This process, with bitsandbytes installed", "The command on its environment",
		venv+"/bin/gpu-agent check --gpu gfx900 "+venv+"/lib", "gpu_agent.check(gpu='gfx900')")
}
