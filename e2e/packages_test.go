package e2e

import (
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestRelease(t *testing.T) {
	testenv.Integration(t)
	dist := t.TempDir()
	testenv.Run(t, "bash", testenv.Repo("deploy", "release"), dist)
	released := func(pattern string) string { return testenv.Must(filepath.Glob(dist + "/" + pattern))[0] }

	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		binary := testenv.Must(elf.Open(dist + "/gpu-agent-linux-" + arch))
		testenv.Equal(t, arch+" machine", binary.Machine, machine)
		testenv.Equal(t, arch+" needed libraries", len(testenv.Must(binary.ImportedLibraries())), 0)
		testenv.Check(t, binary.Close())

		inDeb := testenv.Run(t, "dpkg-deb", "-c", released("*"+arch+".deb"))
		mustContain(t, inDeb, "gpu-agent.service", "bash-completion/completions/gpu-agent", "LICENSE")
	}
	inRPMs := testenv.Run(t, "rpm", "-qlp", released("*x86_64.rpm"), released("*aarch64.rpm"))
	mustContain(t, inRPMs, "/usr/bin/gpu-agent", "gpu-agent.service", "site-functions/_gpu-agent")

	t.Run("checksums", func(t *testing.T) { testChecksums(t, dist) })
	t.Run("sbom", func(t *testing.T) { testSBOMs(t, dist) })
	t.Run("image", func(t *testing.T) { testImage(t, released("*.oci.tar")) })
	t.Run("arm64", func(t *testing.T) { testARM64(t, released("*-amd64"), released("*-arm64")) })
	t.Run("wheels", func(t *testing.T) { testReleasedWheels(t, dist) })
	t.Run("rpm", func(t *testing.T) { testRPM(t, released("*x86_64.rpm")) })
	t.Run("systemd", func(t *testing.T) { testUnit(t, released("*amd64.deb")) })
}

func testImage(t *testing.T, archive string) {
	dir := t.TempDir()
	testenv.Run(t, "skopeo", "--insecure-policy", "copy", "oci-archive:"+archive, "oci:"+dir+"/oci:x")
	testenv.Run(t, "umoci", "unpack", "--image", dir+"/oci:x", dir+"/bundle")
	out := testenv.Run(t, "chroot", "--userspec=65532:65532", dir+"/bundle/rootfs",
		"/gpu-agent", "list", "--gpu", "mi300x")
	mustContain(t, out, "gfx942")
	out = testenv.Run(t, "chroot", "--userspec=65532:65532", dir+"/bundle/rootfs", "/gpu-placer", "--help")
	mustContain(t, out, "--release-all")

	var bundle struct{ Process struct{ Env []string } }
	testenv.Check(t, json.Unmarshal([]byte(specimen.Read(t, dir+"/bundle/config.json")), &bundle))
	if !slices.Contains(bundle.Process.Env, "PATH=/") {
		t.Errorf("the programs are not on the PATH of %q", bundle.Process.Env)
	}
	// This is the first place where Go looks for them, and Let's Encrypt's root is one that must be there.
	authorities := dir + "/bundle/rootfs/etc/ssl/certs/ca-certificates.crt"
	mustContain(t, testenv.Run(t, "openssl", "storeutl", "-noout", "-text", authorities), "ISRG Root X1")

	index := testenv.Run(t, "tar", "-xOf", archive, "index.json")
	set := objectsOf[appsv1.DaemonSet](t, testenv.Run(t, "helm", helmArgs()...), "DaemonSet")[0]
	mustContain(t, index, fmt.Sprintf(`"io.containerd.image.name": %q`, set.Spec.Template.Spec.Containers[0].Image))
}

// testARM64 has the two binaries answer the same questions, which reach each parser of binary data.
func testARM64(t *testing.T, amd64, arm64 string) {
	type answer struct {
		Output string
		Status int
	}
	ask := func(program string, args ...string) answer {
		output, status := try(t, program, args...)
		return answer{Output: output, Status: status}
	}
	questions := [][]string{{"scan", "--deep", "-o", "json", testenv.Repo("testdata", "code")}}
	for _, fixture := range []string{"mi300x-x8-cpx", "mi210", "raphael-rx7900xtx"} {
		host := "--host=" + specimen.Fixture(fixture)
		questions = append(questions,
			[]string{"list", "-o", "json", host},
			[]string{"labels", "--amd-labels", host},
			[]string{"health", host},
			[]string{"check", "--runtime=6.4", host, testenv.Repo("testdata", "code", "libccob3_zstd.so")})
	}
	for _, args := range questions {
		want := ask(amd64, args...)
		if want.Status == exitUsage {
			t.Fatalf("%q is no question: %s", args, want.Output)
		}
		testenv.Equal(t, strings.Join(args, " "), ask("qemu-aarch64", append([]string{arm64}, args...)...), want)
	}
}

// testRPM installs, upgrades and erases the package in a root that has nothing else but a shell.
func testRPM(t *testing.T, file string) {
	root := t.TempDir()
	rpm := func(args ...string) []string {
		return append([]string{"--root", root, "--dbpath", "/var/lib/rpm"}, args...)
	}
	refusal, _ := try(t, "rpm", rpm("--install", file)...)
	mustContain(t, refusal, "/bin/sh is needed by gpu-agent")

	// No package brings this shell, so rpm has to be told that all is there.
	specimen.Tree{"dev/null": ""}.In(t, root)
	testenv.Run(t, "install", "-D", testenv.Tool(t, "busybox"), root+"/bin/sh")
	testenv.Equal(t, "what rpm says", testenv.Run(t, "rpm", rpm("--install", "--nodeps", file)...), "")
	testenv.Run(t, "rpm", rpm("--verify", "--nodeps", "gpu-agent")...)
	mustContain(t, testenv.Run(t, "chroot", root, "/usr/bin/gpu-agent", "list", "--gpu", "mi300x"), "gfx942")

	const setting = "GPU_AGENT_RUNTIME=6.4\n"
	settings := specimen.Write(t, root+"/etc/default/gpu-agent", setting)
	testenv.Run(t, "rpm", rpm("--upgrade", "--force", "--nodeps", file)...)
	testenv.Equal(t, "the settings after an upgrade", specimen.Read(t, settings), setting)

	testenv.Run(t, "rpm", rpm("--erase", "gpu-agent")...)
	testenv.Equal(t, "files that are left", testenv.Run(t, "find", root+"/usr", "-type", "f"), "")
}

// container is a throw-away system that boot.sh has installed the package in. Its GPUs and its ROCm
// are at /srv/host.
type container struct {
	t    *testing.T
	boot *testenv.Process
}

func bootContainer(t *testing.T, deb, host string) container {
	// boot.sh names its cgroup after this folder.
	scratch := testenv.Must(os.MkdirTemp(t.TempDir(), "gpu-agent-test"))
	cgroups := strings.Fields(testenv.Run(t, "findmnt", "-n", "-t", "cgroup2", "-o", "TARGET"))[0]
	t.Cleanup(func() {
		testenv.Eventually(t, func() error { return removeCgroup(filepath.Join(cgroups, filepath.Base(scratch))) })
	})
	return container{t: t, boot: testenv.Start(t, "sh", testenv.Repo("e2e", "boot.sh"), scratch, deb, host)}
}

func removeCgroup(dir string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			_ = removeCgroup(filepath.Join(dir, entry.Name())) // its parent's removal fails if this did
		}
	}
	if err := os.Remove(dir); !os.IsNotExist(err) {
		return err
	}
	return nil
}

// run returns the output of a shell script in the container.
func (c container) run(script string) string {
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", c.boot.Process.Pid))
	pid := strings.TrimSpace(string(children))
	name, _ := os.ReadFile("/proc/" + pid + "/comm")
	if string(name) != "systemd\n" {
		return "systemd has not started"
	}
	out, _ := try(c.t, "nsenter", "-a", "-t", pid, "sh", "-c", script)
	return out
}

func (c container) expect(script string, want ...string) {
	c.t.Helper()
	mustContain(c.t, c.run(script), want...)
}

// await runs a script again and again until its output has what is wanted.
func (c container) await(script string, want ...string) {
	c.t.Helper()
	testenv.Eventually(c.t, func() error { return contains(c.run(script), want...) })
}

func testUnit(t *testing.T, deb string) {
	const (
		unit    = "/usr/lib/systemd/system/gpu-agent.service"
		metrics = "curl -s --noproxy '*' 127.0.0.1:9942/metrics"
	)
	testenv.Run(t, "systemd-analyze", "security", "--offline=true", "--threshold=20",
		testenv.Repo("deploy", "systemd", "gpu-agent.service"))
	system := bootContainer(t, deb, newRoot(t, "mi210", "gfx90a"))
	system.await("systemctl start systemd-journald.socket gpu-agent && systemctl show gpu-agent",
		"ActiveState=active", "Type=notify")
	system.expect("systemd-analyze verify --recursive-errors=no "+unit+" 2>&1 && echo verified", "verified")

	// Being active means being ready, so there is no waiting for these.
	system.expect(metrics, `stack="system",processor="gfx90a",verdict="loads"} 1`)
	system.expect("cd / && gpu-agent check --host /srv/host", "loads: ")
	system.expect(`bash -c '
		. /usr/share/bash-completion/completions/gpu-agent
		COMP_WORDS=(gpu-agent check --ru)
		COMP_CWORD=2
		COMP_LINE=${COMP_WORDS[*]}
		COMP_POINT=${#COMP_LINE}
		_gpu_agent
		echo "${COMPREPLY[@]}"'`, "--runtime")

	// What the service remembers, any user can read, and root can change.
	const health = "gpu-agent health --host /srv/host --state-dir /var/lib/gpu-agent"
	const asNobody = "setpriv --reuid 65534 --regid 65534 --clear-groups "
	system.await(asNobody+"cat /var/lib/gpu-agent/health.json", specimen.Address(0))
	system.expect(health+" --acknowledge && "+asNobody+health+" && echo status 0", "status 0")

	system.run(testenv.CodeBlocks(t, "systemd.md", "Write a file or a socket")[0])
	system.await(asNobody+"cat "+nfdFolder+"/gpu-agent", "gpu-agent/target=gfx90a")

	// Nothing but the reload tells of this change, since KFD's generation stays the same.
	mainPID := system.run("systemctl show -p MainPID gpu-agent")
	system.run("echo Renamed > /srv/host/" + specimen.DeviceDir(0) + "/product_name; systemctl reload gpu-agent")
	system.await(metrics, `name="Renamed"`)

	// The watchdog, which boot.sh sets to 4 seconds, spares an agent that works and restarts one that hangs.
	system.await("sleep 5; systemctl show -p MainPID -p NRestarts -p ActiveState gpu-agent",
		mainPID, "NRestarts=0", "ActiveState=active")
	system.run("kill -STOP " + strings.TrimPrefix(mainPID, "MainPID="))
	system.await("systemctl show gpu-agent", "NRestarts=1", "ActiveState=active")
	system.await("journalctl -o cat -u gpu-agent", "msg=judged gpus=1", "Watchdog timeout")

	system.expect("dpkg -r gpu-agent; systemctl is-active gpu-agent", "inactive")
}
