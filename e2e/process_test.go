package e2e

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// buildHIPStub returns a library with the name of HIP 6.3, and enough of it for a GPU library to be loaded.
func buildHIPStub(t *testing.T) string {
	const source = `
		void hipLaunchKernel() {}
		void __hipPopCallConfiguration() {}
		void __hipRegisterFatBinary() {}
		void __hipRegisterFunction() {}
		void __hipRegisterVar() {}
		void __hipUnregisterFatBinary() {}`
	dir := t.TempDir()
	library := dir + "/libamdhip64.so.6.3.42134"
	testenv.Run(t, "gcc", "-shared", "-Wl,-soname,libamdhip64.so.6", "-o", library,
		specimen.Write(t, dir+"/hip.c", source))
	return library
}

// gpuProcess describes a process of the user nobody that has loaded HIP and a GPU library from /srv.
// It runs in a mount namespace of its own, whose /dev holds plain files with the permissions of GPU devices.
type gpuProcess struct {
	inRenderGroup bool   // 106, the group of the devices
	changeDevices string // a script to run in /dev
	env           []string
}

// start returns the process's id once it has loaded its libraries.
func (p gpuProcess) start(t *testing.T, hip string) string {
	groups := "--clear-groups"
	if p.inRenderGroup {
		groups = "--groups 106"
	}
	script := `
		mount -t tmpfs -o mode=755 tmpfs /srv
		cp "$0" "$1" /srv
		chmod a+r /srv/*
		shift

		mount -t tmpfs -o mode=755 tmpfs /dev
		cd /dev
		mkdir dri
		for f in kfd dri/renderD128 dri/renderD129; do touch $f; chown 0:106 $f; chmod 660 $f; done
		` + p.changeDevices + `

		exec setpriv --reuid 65534 --regid 65534 ` + groups + ` \
			env TOKEN=secret "$@" LD_PRELOAD="$(echo /srv/*)" sleep 600`
	args := []string{"-m", "sh", "-ec", script, hip, specimen.Sample("libplain22.so")}
	process := testenv.Start(t, "unshare", append(args, p.env...)...)
	pid := strconv.Itoa(process.Process.Pid)
	testenv.Eventually(t, func() error {
		maps, _ := os.ReadFile("/proc/" + pid + "/maps")
		return contains(string(maps), "/srv/libplain22.so", "libc.so", "/sleep")
	})
	return pid
}

// checkProcess returns check's output for a process, on a machine whose first GPU its library has no code for.
func checkProcess(t *testing.T, pid string) string {
	out, _ := try(t, testenv.Program(t), "check", "--verbose", "--pid", pid,
		"--host", specimen.Fixture("raphael-rx7900xtx"))
	if strings.Contains(out, "secret") {
		t.Errorf("a secret is shown:\n%s", out)
	}
	return unwrap(out)
}

func TestARunningProcess(t *testing.T) {
	testenv.Integration(t)
	hip := buildHIPStub(t)
	for name, c := range map[string]struct {
		process gpuProcess
		want    []string
	}{
		"with both GPUs": {
			process: gpuProcess{inRenderGroup: true},
			want:    []string{"fails: ", "/srv/libplain22.so", "other-gpu-lacks-code"},
		},
		"with a mask": {
			process: gpuProcess{inRenderGroup: true, env: []string{"HIP_VISIBLE_DEVICES=1"}},
			want:    []string{"loads: ", "Runtime: ROCm 6.3", "HIP_VISIBLE_DEVICES=1"},
		},
		"with one device": {
			process: gpuProcess{inRenderGroup: true, changeDevices: "rm dri/renderD128"},
			want:    []string{"loads: ", "has no renderD128"},
		},
		"without the group": {
			process: gpuProcess{},
			want: []string{
				"fails: ", "uid 65534 may not open /dev/kfd", "supplementalGroups: [106]", "[device-permission]",
			},
		},
		"with an ACL in place of the group": {
			process: gpuProcess{changeDevices: "rm dri/renderD128; setfacl -m u:65534:rw kfd dri/*"},
			want:    []string{"loads: "},
		},
	} {
		t.Run(name, func(t *testing.T) {
			mustContain(t, checkProcess(t, c.process.start(t, hip)), c.want...)
		})
	}
}

func TestAProcessWhoseLibraryWasDeleted(t *testing.T) {
	testenv.Integration(t)
	pid := gpuProcess{inRenderGroup: true, env: []string{"HIP_VISIBLE_DEVICES=1"}}.start(t, buildHIPStub(t))
	testenv.Check(t, os.Remove("/proc/"+pid+"/root/srv/libplain22.so"))
	mustContain(t, checkProcess(t, pid), "loads: ", "plain22")
}
