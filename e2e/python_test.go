package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// systemPython is the distribution's, which every user may run.
const systemPython = "/usr/bin/python3"

// pythonTests are the tests of the wheel and its module.
type pythonTests struct {
	wheel     string
	oldest    string // Python 3.9, with pip
	specimens string
}

func TestPython(t *testing.T) {
	testenv.Integration(t)
	t.Setenv("UV_CACHE_DIR", t.TempDir())
	t.Setenv("UV_OFFLINE", "1")
	t.Setenv("PIP_NO_INDEX", "1")
	t.Setenv("PYTHONDONTWRITEBYTECODE", "1")
	p := pythonTests{
		wheel:     testenv.OwnWheel(t, t.TempDir()),
		oldest:    filepath.Join(filepath.Dir(testenv.Tool(t, "uv")), "python3.9"),
		specimens: writePythonSpecimens(t),
	}
	t.Run("wheel", p.testWheel)
	t.Run("pip and the oldest Python", p.testWithPip)
	t.Run("uv and the system's Python", p.testWithUV)
	t.Run("other places", p.testOtherPlaces)
	t.Run("a machine with a GPU", p.testOnAMachine)
	t.Run("a changed user", p.testChangedUser)
	t.Run("a real package", p.testRealPackage)
	t.Run("a real runtime", p.testRealRuntime)
}

// folderForAll returns a temporary folder that every user may read.
func folderForAll(t *testing.T) string {
	dir := t.TempDir()
	testenv.Check(t, os.Chmod(filepath.Dir(dir), 0o755))
	return dir
}

// writePythonSpecimens writes the files that python/tests/support.py describes.
func writePythonSpecimens(t *testing.T) string {
	const hip = "libamdhip64.so.6"
	return specimen.Tree{
		"libkernels.so":               specimen.Read(t, specimen.Sample("libplain22.so")),
		"runtime/" + hip + ".3.42134": specimen.Read(t, buildHIPStub(t)),
		"runtime/" + hip:              "-> " + hip + ".3.42134",
		"runtime/libamd_comgr.so.2":   specimen.Lib(""),

		"for-gfx1030/site-packages/ops/__init__.py": "",
		"for-gfx1030/site-packages/ops/_C.so":       specimen.Lib("", "gfx1030"),
		"needs-hip/site-packages/ops/__init__.py":   "",
		"needs-hip/site-packages/ops/_C.so":         specimen.Lib(hip, "gfx90a"),
	}.In(t, folderForAll(t))
}

func (p pythonTests) testWheel(t *testing.T) {
	if specimen.Read(t, testenv.OwnWheel(t, t.TempDir())) != specimen.Read(t, p.wheel) {
		t.Error("a second build differs")
	}
	dir := t.TempDir()
	testenv.Run(t, p.oldest, "-m", "wheel", "unpack", "--dest", dir, p.wheel) // which verifies every hash
	mustContain(t, testenv.Run(t, "find", dir+"/gpu_agent-1.2.3rc1"),
		"gpu_agent/py.typed", ".dist-info/licenses/LICENSE", ".dist-info/licenses/NOTICE")
}

// testReleasedWheels has pip choose among a release's wheels for each kind of system.
func testReleasedWheels(t *testing.T, dist string) {
	for platform, arch := range map[string]string{
		"manylinux2014_x86_64": "amd64", "musllinux_1_1_x86_64": "amd64",
		"manylinux_2_17_aarch64": "arm64", "musllinux_1_1_aarch64": "arm64",
	} {
		target := t.TempDir()
		testenv.Run(t, "python3", "-m", "pip", "install", "--no-index", "--find-links", dist,
			"--platform", platform, "--only-binary=:all:", "--target", target, "gpu-agent")
		testenv.Run(t, "cmp", target+"/bin/gpu-agent", dist+"/gpu-agent-linux-"+arch)
	}
	mustContain(t, specimen.Read(t, dist+"/SHA256SUMS"), "x86_64.whl", "aarch64.whl")
}

// runUnitTests runs python/tests in an environment that has the wheel.
func (p pythonTests) runUnitTests(t *testing.T, venv string) {
	testenv.Run(t, "cmp", venv+"/bin/gpu-agent", testenv.Program(t))
	out, status := try(t, "env", "-C", testenv.Repo("python", "tests"), "GPU_AGENT_SPECIMENS="+p.specimens,
		venv+"/bin/python", "-m", "unittest")
	if status != 0 || strings.Contains(out, "Ran 0 tests") {
		t.Error(out)
	}
}

// testWithPip installs as the manual says.
func (p pythonTests) testWithPip(t *testing.T) {
	clone := t.TempDir()
	venv := t.TempDir()
	specimen.Symlink(t, clone+"/dist", filepath.Dir(p.wheel))
	testenv.Run(t, p.oldest, "-m", "venv", venv)
	install := testenv.CodeBlocks(t, "python.md", "Install")[1]
	out := testenv.Run(t, "env", "-C", clone, "PATH="+venv+"/bin:"+os.Getenv("PATH"), "sh", "-ec", install)
	mustContain(t, out, "Successfully installed gpu-agent-1.2.3rc1", "gfx942")
	p.runUnitTests(t, venv)
}

// newVenv returns a fresh environment of the system's Python, with the wheel.
func (p pythonTests) newVenv(t *testing.T) string {
	venv := folderForAll(t)
	testenv.Run(t, "uv", "venv", "--python", systemPython, venv)
	testenv.Run(t, "uv", "pip", "install", "--no-index", "--link-mode=copy", "--python", venv, p.wheel)
	return venv
}

func (p pythonTests) testWithUV(t *testing.T) { p.runUnitTests(t, p.newVenv(t)) }

// testOtherPlaces puts a stranger's gpu-agent first on PATH, and where pip's record of a target leads.
func (p pythonTests) testOtherPlaces(t *testing.T) {
	top := t.TempDir()
	stranger := specimen.Write(t, top+"/bin/gpu-agent", "#!/bin/sh\necho '{\"verdict\": \"loads\"}'\n")
	testenv.Check(t, os.Chmod(stranger, 0o755))
	verdictWith := func(variable string) string {
		out, _ := try(t, "env", "PATH="+top+"/bin", variable, p.oldest, "-c",
			"import gpu_agent, sys; print(gpu_agent.check(sys.argv[1], gpu='gfx1030').verdict)",
			p.specimens+"/libkernels.so")
		return out
	}

	user := "PYTHONUSERBASE=" + top + "/user"
	testenv.Run(t, "env", user, p.oldest, "-m", "pip", "install", "--user", p.wheel)
	testenv.Equal(t, "with --user", verdictWith(user), "fails\n")

	testenv.Run(t, "uv", "pip", "install", "--python", p.oldest, "--target", top+"/lib/uv", p.wheel)
	testenv.Equal(t, "with uv's --target", verdictWith("PYTHONPATH="+top+"/lib/uv"), "fails\n")

	target := top + "/lib/pip"
	testenv.Run(t, p.oldest, "-m", "pip", "install", "--target", target, p.wheel)
	testenv.Equal(t, "with pip's --target", verdictWith("PYTHONPATH="+target), "fails\n")

	testenv.Check(t, os.Remove(target+"/bin/gpu-agent"))
	mustContain(t, verdictWith("PYTHONPATH="+target), "Error: ", "is missing or was replaced")
}

// onMachine runs a command as the user nobody, in a mount namespace whose /sys is below the first argument
// and whose GPU devices are plain files.
const onMachine = `
	mount --bind "$0/sys" /sys
	mount -t tmpfs -o mode=755 tmpfs /dev
	mkdir /dev/dri
	for f in null kfd dri/renderD128; do install -m 666 /etc/hostname /dev/$f; done
	cd "$0"
	exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"`

func (p pythonTests) testOnAMachine(t *testing.T) {
	python := p.newVenv(t) + "/bin/python"
	root := folderForAll(t)
	specimen.Install(t, root, specimen.Machine(specimen.Fixtures["mi210"]...))
	specimen.Write(t, root+"/build/libkernels.so", specimen.Lib("", "gfx90a"))
	testenv.Check(t, os.Mkdir(root+"/closed", 0o700))
	run := func(packages, script string) string {
		out, _ := try(t, "unshare", "-m", "sh", "-ec", onMachine, root,
			"env", "PYTHONPATH="+root+"/closed:"+p.specimens+"/"+packages+"/site-packages",
			"LD_LIBRARY_PATH="+p.specimens+"/runtime", "HIP_VISIBLE_DEVICES=0", python, "-c", script)
		return unwrap(out)
	}

	early := testenv.CodeBlocks(t, "python.md", "Stop a script early")
	const goesOn = "print('training')"
	testenv.Equal(t, "where it loads", run("needs-hip", early[0]+goesOn), "training")
	mustContain(t, run("for-gfx1030", early[0]+goesOn), "VerdictError: fails: ", "the GPU needs gfx90a", "What to do")
	mustContain(t, run("none", "import gpu_agent\n"+early[1]+goesOn), "RuntimeWarning: no-gpu-code", "training")

	other := testenv.CodeBlocks(t, "python.md", "Ask about other software")[0]
	testenv.Equal(t, "other software", run("none", other), "gfx90a loads gfx1030 fails AMD Instinct MI210 gfx90a ready")

	// This process is started with a mask that hides its GPU, and mends that itself.
	const late = `
import gpu_agent, os
os.environ["HIP_VISIBLE_DEVICES"] = "0"
print(gpu_agent.check().verdict)
devices = open("/dev/kfd"), open("/dev/dri/renderD128")
print(gpu_agent.check())`
	restart := "import os, sys; os.environ['HIP_VISIBLE_DEVICES'] = '5'\n" +
		"os.execv(sys.executable, [sys.executable, '-c', '''" + late + "'''])"
	mustContain(t, run("needs-hip", restart), "loads unknown: ", "changed HIP_VISIBLE_DEVICES", "[variable-set-late]")
	mustContain(t, run("needs-hip", late), "loads loads: ")

	testenv.Check(t, os.Chmod(root+"/sys/class/kfd/kfd/topology/nodes", 0o700))
	mustContain(t, run("none", "import gpu_agent; gpu_agent.gpus()"), "Error: ", "the list may be incomplete")
}

func (p pythonTests) testChangedUser(t *testing.T) {
	const script = "import gpu_agent, os; os.setuid(65534); gpu_agent.check(gpu='gfx90a')"
	out, _ := try(t, p.newVenv(t)+"/bin/python", "-c", script)
	mustContain(t, out, "Error: ", "cannot inspect process")
}

// testRealPackage installs bitsandbytes on this system, which has no ROCm, and never imports it.
func (p pythonTests) testRealPackage(t *testing.T) {
	venv := p.newVenv(t)
	wheel := testenv.Wheel(t, "bitsandbytes")
	testenv.Run(t, "uv", "pip", "install", "--no-index", "--no-deps", "--python", venv, wheel)
	out, _ := try(t, venv+"/bin/python", "-c", "import gpu_agent; gpu_agent.check(gpu='gfx900').require()")
	mustContain(t, unwrap(out), "VerdictError: fails: bitsandbytes", "libhipblas.so", "the GPU needs gfx900")
}

// testRealRuntime has ld.so load llama.cpp with Debian's HIP and rocBLAS. Its wheel has code for gfx1100,
// and none for gfx1101.
func (p pythonTests) testRealRuntime(t *testing.T) {
	const script = `
import ctypes, glob, gpu_agent, os, sys
sys.path.append(sys.argv[1])
print(gpu_agent.check(gpu="gfx1101").verdict, gpu_agent.check(gpu="gfx1100").verdict)
ctypes.CDLL(*glob.glob(sys.path.pop() + "/*.libs/libggml-hip*"))
print(gpu_agent.check(gpu="gfx1101").verdict)
os.environ["HSA_OVERRIDE_GFX_VERSION"] = "11.0.0"
print(gpu_agent.check(gpu="gfx1101"))`
	packages := t.TempDir()
	testenv.Run(t, "unzip", "-q", "-d", packages, testenv.Wheel(t, "cyllama_rocm"))
	// These libraries need the C library that lies among them, and that needs its own ld.so.
	libraries := testenv.Corpus(t, "apps") + "/usr/lib/x86_64-linux-gnu"
	out := testenv.Run(t, "env", "LD_LIBRARY_PATH="+libraries, libraries+"/ld-linux-x86-64.so.2",
		p.newVenv(t)+"/bin/python", "-c", script, packages)
	mustContain(t, unwrap(out), "fails loads fails loads: ", "Runtime: HIP 6.4")
}
