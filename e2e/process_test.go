package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// TestARunningProcess judges a process in a mount namespace of its own, whose /dev holds plain
// files with the permissions of GPU devices. Field case C21 is the one without the group.
func TestARunningProcess(t *testing.T) {
	gpuAgent := testenv.Program(t)
	stubs := specimen.Write(t, t.TempDir()+"/hip.c", "void __hipRegisterFatBinary(){} void __hipRegisterFunction(){} void __hipUnregisterFatBinary(){} void __hipRegisterVar(){}")
	hip := t.TempDir() + "/libamdhip64.so.6.3.42134"
	testenv.Run(t, "gcc", "-shared", "-o", hip, stubs)
	start := func(groups, setup string, env ...string) string {
		p := testenv.Start(t, "unshare", append([]string{"-m", "sh", "-ec", `
			mount -t tmpfs -o mode=755 tmpfs /srv; cp "$0" "$1" /srv; chmod a+r /srv/*; shift
			mount -t tmpfs -o mode=755 tmpfs /dev; mkdir /dev/dri; cd /dev
			for f in kfd dri/renderD128 dri/renderD129; do touch $f; chown 0:106 $f; chmod 660 $f; done
			` + setup + `
			exec setpriv --reuid 65534 --regid 65534 ` + groups + ` env TOKEN=secret "$@" LD_PRELOAD="$(echo /srv/*)" sleep 600`,
			hip, specimen.Sample("libplain22.so")}, env...)...)
		pid := fmt.Sprint(p.Process.Pid)
		testenv.Eventually(t, func() error {
			maps, _ := os.ReadFile("/proc/" + pid + "/maps")
			return contains(string(maps), "/srv/libplain22.so", "libc.so", "/sleep")
		})
		return pid
	}
	judge := func(pid string) string {
		out, _ := try(t, gpuAgent, "check", "--pid", pid, "--host", specimen.Fixture("raphael-rx7900xtx"))
		if strings.Contains(out, "secret") {
			t.Errorf("a secret is shown:\n%s", out)
		}
		return strings.Join(strings.Fields(out), " ")
	}
	masked := start("--groups 106", "", "HIP_VISIBLE_DEVICES=1")
	must(t, contains(judge(masked), "loads: ", "Runtime: ROCm 6.3", "HIP_VISIBLE_DEVICES=1"))
	must(t, os.Remove("/proc/"+masked+"/root/srv/libplain22.so"))
	must(t, contains(judge(masked), "loads: ", "plain22"))
	must(t, contains(judge(start("--groups 106", "")), "fails: ", "/srv/libplain22.so", "other-gpu-lacks-code"))
	must(t, contains(judge(start("--groups 106", "rm dri/renderD128")), "loads: ", "has no renderD128"))
	must(t, contains(judge(start("--clear-groups", "")), "fails: ", "uid 65534 may not open /dev/kfd", "supplementalGroups: [106]", "[device-permission]"))
	must(t, contains(judge(start("--clear-groups", "rm dri/renderD128; setfacl -m u:65534:rw kfd dri/*")), "loads: "))
}
