package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// compile builds a C program or library.
func compile(t *testing.T, output, source string, flags ...string) string {
	file := specimen.Write(t, output+".c", source)
	testenv.Run(t, "gcc", append([]string{"-o", output, file, "-Wl,--no-as-needed"}, flags...)...)
	return output
}

// onMockDriver is a Python program that runs a command as the oracle runs its probes: with a real
// HIP and ROCr, on a mock driver with one GPU.
const onMockDriver = `
import os, resource, sys
from pathlib import Path
oracle, release, gpu, scratch, agent, *command = sys.argv[1:]
sys.path.insert(0, oracle)
sys.dont_write_bytecode = True
from oraclelib import probe, topology
from oraclelib.gpu import Gpu
from oraclelib.runtimes import RUNTIMES
tree = Path(scratch) / "kfd"
topology.write(tree, [Gpu.parse(gpu)])
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
os.execvp("sh", ["sh", probe.MOUNT_TOPOLOGY, tree, "env", *probe.DEFAULT_ENV,
    agent, "run", "--gpu", gpu, "--", *probe.launcher(RUNTIMES[release], []), *command])
`

// hipProgram opens a library, and aborts unless HIP loads one of its kernels.
const hipProgram = `
#include <dlfcn.h>
#include <stdlib.h>
void *hip, *lastKernel;

void __hipRegisterFunction(void *module, void *kernel, void *function, void *name, unsigned limit,
		void *tid, void *bid, void *block, void *grid, void *size) {
	void (*real)() = dlsym(hip, "__hipRegisterFunction");
	real(module, kernel, function, name, limit, tid, bid, block, grid, size);
	lastKernel = kernel;
}

// The mock has no GPU to copy the code to.
int hsa_executable_freeze() { return 0; }

int main(int argc, char **argv) {
	long attributes[64];
	dlopen("libunrelated.so", RTLD_NOW);
	hip = dlopen("libamdhip64.so.5", RTLD_NOW);
	if (!hip || !dlopen(argv[1], RTLD_NOW)) return 100;
	int (*hipFuncGetAttributes)(void *, void *) = dlsym(hip, "hipFuncGetAttributes");
	if (hipFuncGetAttributes(attributes, lastKernel)) abort();
}`

func TestRunNamesTheLibraryThatKillsARealHIPProgram(t *testing.T) {
	const release = "5.7+stepping"
	agent := testenv.Program(t)
	oracle := testenv.Repo("tools", "oracle")
	testenv.Oracle(t, "setup", release)
	program := compile(t, t.TempDir()+"/solver", hipProgram, "-rdynamic")
	rocRAND := testenv.Corpus(t, "debian13") + "/usr/lib/x86_64-linux-gnu/librocrand.so.1"
	runOn := func(gpu string) (string, int) {
		return try(t, "python3", "-c", onMockDriver, oracle, release, gpu, t.TempDir(), agent, program, rocRAND)
	}

	out, status := runOn("gfx1030")
	testenv.Equal(t, "output on a GPU that rocRAND has code for", out, "")
	testenv.Equal(t, "its status", status, 0)

	out, status = runOn("gfx942")
	t.Log(out)
	mustContain(t, unwrap(out), "fails: ", "rocrand", "[no-code-for-target]")
	if status == 0 || strings.Contains(out, "unrelated") {
		t.Errorf("status %d:\n%s", status, out)
	}
}

func TestRunJudgesWhatDidNotLoad(t *testing.T) {
	agent := testenv.Program(t)
	dir := t.TempDir() + "/odd [0]; name"
	testenv.Check(t, os.Mkdir(dir, 0o755))
	hip := buildHIPStub(t)
	gone := compile(t, dir+"/libgone.so", "", "-shared", "-Wl,-soname,libgone.so")
	plugin := compile(t, dir+"/libplugin.so", "", "-shared", hip, gone)
	unrelated := compile(t, dir+"/libunrelated.so", "", "-shared", gone)
	linked := compile(t, dir+"/linked", "int main() {}", hip, gone)
	opener := compile(t, dir+"/opener", `
		#include <dlfcn.h>
		int main(int argc, char **argv) {
			while (*++argv) dlopen(*argv, RTLD_LAZY | RTLD_GLOBAL);
			return 42;
		}`)
	testenv.Check(t, os.Remove(gone))
	kernels := specimen.Sample("libplain22.so")
	run := func(t *testing.T, args ...string) string {
		// The program is a child that is gone by the time that the command fails.
		command := []string{"run", "--gpu", "gfx1030", "sh", "-c", `"$@" 2>/dev/null; exit 42`, "sh"}
		out, status := try(t, agent, append(command, args...)...)
		testenv.Equal(t, "status", status, 42)
		t.Log(out)
		return unwrap(out)
	}

	mustContain(t, run(t, opener, hip, kernels), "fails: ", filepath.Base(kernels))
	mustContain(t, run(t, opener, plugin), "libplugin.so", "libgone.so")
	mustContain(t, run(t, linked), "linked", "libgone.so")
	mustContain(t, run(t, opener, "librocblas.so.99"), "unknown: ", "librocblas.so.99", "[load-failed]")
	testenv.Equal(t, "without GPU software", run(t, opener, unrelated, "libabsent.so"), "")
	if out := run(t, opener, "libamdhip64.so.99", hip, kernels, unrelated); strings.Contains(out, "load-failed") {
		t.Errorf("a harmless failure is blamed: %s", out)
	}
}

// atATerminal is a Python program that runs a command on a terminal, and types Ctrl-C once it speaks.
const atATerminal = `
import os, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], sys.argv[1:])
os.read(terminal, 100)
os.write(terminal, b"\x03")
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), os.read(terminal, 1000))
`

func TestRunPassesOneCtrlCAndGivesNoReport(t *testing.T) {
	agent := testenv.Program(t)
	// It exits with the number of interrupts that came before a signal which it sends through run.
	counter := compile(t, t.TempDir()+"/counter", `
		#include <dlfcn.h>
		#include <signal.h>
		#include <unistd.h>
		volatile int interrupts, done;
		void count(int s) { if (s == SIGINT) interrupts++; else done = 1; }
		int main() {
			dlopen("librocblas.so.99", RTLD_NOW);
			signal(SIGINT, count);
			signal(SIGUSR1, count);
			write(1, "?", 1);
			while (!interrupts) usleep(1000);
			kill(getppid(), SIGUSR1);
			while (!done) usleep(1000);
			return isatty(0) && isatty(1) ? interrupts : 100;
		}`)
	out := testenv.Run(t, "python3", "-c", atATerminal, agent, "run", counter)
	testenv.Equal(t, "status and output", out, "1 b'^C'\n")
}
