package process

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gpu-agent/gpu-agent/internal/process/processtest"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// stranger is a user and a group that own none of a test's files.
const stranger = 987654

// systemWithDevices returns a system whose device files belong to us, and to our group.
func systemWithDevices(t *testing.T) string {
	system := t.TempDir()
	for _, name := range []string{"/dev/kfd", "/dev/dri/renderD128", "/dev/dri/renderD129"} {
		path := specimen.Write(t, system+name, "")
		testenv.Check(t, os.Chown(path, -1, os.Getgid()))
		testenv.Check(t, os.Chmod(path, 0o660))
	}
	return system
}

func devicesOf(t *testing.T, system string, p processtest.Process) *Devices {
	p.WriteTo(t, system)
	return testenv.Must(testenv.Must(Open(system, processtest.PID)).Devices())
}

func TestKFDIsOpenTo(t *testing.T) {
	const dacOverride, dacReadSearch = 1 << 1, 1 << 2
	uid := os.Getuid()
	gid := os.Getgid()
	type user = processtest.Process
	for name, c := range map[string]struct {
		process user
		want    bool
	}{
		"its owner":             {user{UID: uid, GID: stranger}, true},
		"its group":             {user{UID: stranger, GID: gid}, true},
		"a supplementary group": {user{UID: stranger, GID: stranger, Groups: []int{7654, gid}}, true},
		"other groups":          {user{UID: stranger, GID: stranger, Groups: []int{7654}}, false},
		"CAP_DAC_OVERRIDE":      {user{UID: stranger, GID: stranger, Capabilities: dacOverride}, true},
		"another capability":    {user{UID: stranger, GID: stranger, Capabilities: dacReadSearch}, false},
		"who has it open":       {user{UID: stranger, GID: stranger, OpenFiles: []string{kfdDevice}}, true},
	} {
		var want error
		if !c.want {
			want = &Denied{Path: "/dev/kfd", UID: stranger, GID: uint32(gid), Mode: 0o660}
		}
		testenv.Equal(t, name, devicesOf(t, systemWithDevices(t), c.process).KFD(), want)
	}
}

func TestAnACLIsReadFromTheFile(t *testing.T) {
	system := systemWithDevices(t)
	acl := strings.Replace(loginACL, "\xe8\x03", "\xe9\xfd", 1) // for user 65001
	if err := unix.Setxattr(system+kfdDevice, "system.posix_acl_access", []byte(acl), 0); err != nil {
		t.Skip("the temporary folder takes no access control list:", err)
	}
	devices := devicesOf(t, system, processtest.Process{UID: 65001, GID: stranger})
	testenv.Equal(t, "with a list", devices.KFD(), nil)
	testenv.Equal[error](t, "without", devices.Render("renderD128"),
		&Denied{Path: "/dev/dri/renderD128", UID: 65001, GID: uint32(os.Getgid()), Mode: 0o660})
}

func TestWhichRenderNodesWereGiven(t *testing.T) {
	const first = "/dev/dri/renderD128"
	for name, c := range map[string]struct{ open, want []string }{
		"before the runtime starts":     {nil, []string{"renderD128", "renderD129"}},
		"with only KFD open":            {[]string{kfdDevice}, []string{"renderD128", "renderD129"}},
		"with a node open for graphics": {[]string{first}, []string{"renderD128", "renderD129"}},
		"after the runtime has started": {[]string{kfdDevice, first}, []string{"renderD128"}},
	} {
		devices := devicesOf(t, systemWithDevices(t), processtest.Process{UID: os.Getuid(), OpenFiles: c.open})
		var given []string
		for _, node := range []string{"renderD128", "renderD129", "renderD130"} {
			err := devices.Render(node)
			if err == nil {
				given = append(given, node)
			} else if !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s: %v", name, err)
			}
		}
		testenv.Equal(t, name, given, c.want)
	}
}

func TestOurOwnCredentials(t *testing.T) {
	got := testenv.Must(testenv.Must(Self("/")).credentials())
	testenv.Equal(t, "uid", int(got.uid), os.Geteuid())
	for _, gid := range append(testenv.Must(os.Getgroups()), os.Getegid()) {
		if !got.inGroup(uint32(gid)) {
			t.Errorf("group %d is not among %v", gid, got.groups)
		}
	}
}

func TestAStatusThatLacksALineIsNotTakenForRoot(t *testing.T) {
	lines := []string{"Uid:\t1\t1\t1\t7", "Gid:\t1\t1\t1\t8", "CapEff:\t0000000000000000"}
	whole := "Name:\tx\n" + strings.Join(lines, "\n")
	testenv.Equal(t, "the user", testenv.Must(parseCredentials(whole)).uid, 7)
	for _, line := range lines {
		if _, err := parseCredentials(strings.Replace(whole, line, "", 1)); err == nil {
			t.Errorf("it was accepted without %q", line)
		}
	}
}

func FuzzParseCredentials(f *testing.F) {
	f.Add("Name:\tx\nUid:\t1 1 1 7\nGid:\t1 1 1 8\nGroups:\t4 24 106 \nNStgid:\t9\nCapEff:\t02\n")
	f.Add("\nGroups:\t-1")
	f.Fuzz(func(t *testing.T, status string) {
		user, err := parseCredentials(status)
		invented := func(gid uint32) bool { return !strings.Contains(status, strconv.FormatUint(uint64(gid), 10)) }
		if err == nil && slices.ContainsFunc(user.groups, invented) {
			t.Errorf("%v are not all in %q", user.groups, status)
		}
	})
}
