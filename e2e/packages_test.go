package e2e

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestRelease(t *testing.T) {
	testenv.Integration(t)
	dist := t.TempDir()
	testenv.Run(t, "bash", testenv.Repo("deploy", "release"), dist)
	only := func(pattern string) string { return testenv.Must(filepath.Glob(dist + "/" + pattern))[0] }
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		f := testenv.Must(elf.Open(dist + "/gpu-agent-linux-" + arch))
		testenv.Equal(t, "machine, and needed libraries", []any{f.Machine, len(testenv.Must(f.ImportedLibraries()))}, []any{machine, 0})
		must(t, f.Close())
		must(t, contains(testenv.Run(t, "dpkg-deb", "-c", only("*"+arch+".deb")), "gpu-agent.service", "bash-completion/completions/gpu-agent", "LICENSE"))
	}
	must(t, contains(testenv.Run(t, "rpm", "-qlp", only("*x86_64.rpm"), only("*aarch64.rpm")), "/usr/bin/gpu-agent", "gpu-agent.service", "site-functions/_gpu-agent"))

	t.Run("image", func(t *testing.T) {
		dir := t.TempDir()
		testenv.Run(t, "skopeo", "--insecure-policy", "copy", "oci-archive:"+only("*.oci.tar"), "oci:"+dir+"/oci:x")
		testenv.Run(t, "umoci", "unpack", "--image", dir+"/oci:x", dir+"/bundle")
		must(t, contains(testenv.Run(t, "chroot", "--userspec=65532:65532", dir+"/bundle/rootfs", "/gpu-agent", "list", "--gpu", "mi300x"), "gfx942"))
	})
	t.Run("systemd", func(t *testing.T) { testUnit(t, only("*amd64.deb")) })
}

func testUnit(t *testing.T, deb string) {
	testenv.Run(t, "systemd-analyze", "security", "--offline=true", "--threshold=20", testenv.Repo("deploy", "systemd", "gpu-agent.service"))
	dir := testenv.Must(os.MkdirTemp(t.TempDir(), "gpu-agent-test"))
	cgroups := strings.Fields(testenv.Run(t, "findmnt", "-n", "-t", "cgroup2", "-o", "TARGET"))[0]
	t.Cleanup(func() {
		testenv.Eventually(t, func() error { return removeCgroup(filepath.Join(cgroups, filepath.Base(dir))) })
	})
	boot := testenv.Start(t, "sh", testenv.Repo("e2e", "boot.sh"), dir, deb, node(t, "mi210", "gfx90a"))
	inside := func(script string) string {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", boot.Process.Pid))
		pid := strings.TrimSpace(string(children))
		if name, _ := os.ReadFile("/proc/" + pid + "/comm"); string(name) != "systemd\n" {
			return "systemd has not started"
		}
		out, _ := try(t, "nsenter", "-a", "-t", pid, "sh", "-c", script)
		return out
	}
	await := func(script string, want ...string) {
		t.Helper()
		testenv.Eventually(t, func() error { return contains(inside(script), want...) })
	}
	await("systemctl start systemd-journald.socket gpu-agent && systemctl show gpu-agent", "ActiveState=active", "Type=notify")
	must(t, contains(inside("systemd-analyze verify --recursive-errors=no /usr/lib/systemd/system/gpu-agent.service 2>&1 && echo verified"), "verified"))
	// Being active means being ready, so there is no waiting for these.
	const metrics = "curl -s --noproxy '*' 127.0.0.1:9942/metrics"
	must(t, contains(inside(metrics), `stack="system",processor="gfx90a",verdict="loads"} 1`))
	must(t, contains(inside("cd / && gpu-agent check --host /srv/host"), "loads: "))
	must(t, contains(inside(`bash -c '. /usr/share/bash-completion/completions/gpu-agent; COMP_WORDS=(gpu-agent check --ru); COMP_CWORD=2; _gpu_agent; echo "${COMPREPLY[@]}"'`), "--runtime"))

	// Nothing but the reload tells of this change, since the generation stays the same.
	pid := inside("systemctl show -p MainPID gpu-agent")
	inside("echo Renamed > /srv/host/" + specimen.DeviceDir(0) + "/product_name; systemctl reload gpu-agent")
	await(metrics, `name="Renamed"`)
	await("sleep 5; systemctl show -p MainPID -p NRestarts -p ActiveState gpu-agent", pid, "NRestarts=0", "ActiveState=active")

	inside("kill -STOP " + strings.TrimPrefix(pid, "MainPID="))
	await("systemctl show gpu-agent", "NRestarts=1", "ActiveState=active")
	await("journalctl -o cat -u gpu-agent", "msg=judged gpus=1", "Watchdog timeout")
	must(t, contains(inside("dpkg -r gpu-agent; systemctl is-active gpu-agent"), "inactive"))
}

func removeCgroup(dir string) error {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.IsDir() {
			_ = removeCgroup(filepath.Join(dir, e.Name())) // its parent's removal fails if this did
		}
	}
	if err := os.Remove(dir); !os.IsNotExist(err) {
		return err
	}
	return nil
}
