package process

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/process/processtest"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestLibrariesAreTheFilesMappedAsCode(t *testing.T) {
	system := t.TempDir()
	dir := processtest.Process{Maps: []string{
		processtest.Code("/opt/rocm/lib/librocblas.so.4"),
		processtest.Code("/home/a user/libk.so"),
		processtest.Code(system + "/usr/lib/libinchroot.so"),
		processtest.Code(system + "2/libbeside.so"),
		"7f00000a0000-7f00000b0000 r-xp 00000000 08:01 78 /usr/lib/libupgraded.so (deleted)",
		"7f00000c0000-7f00000d0000 r--p 00000000 08:01 79 /usr/lib/locale/locale-archive",
		"7f00000d0000-7f00000e0000 r-xs 00000000 00:01 80 /memfd:jit (deleted)",
		"7f00000e0000-7f00000f0000 rwxp 00000000 00:01 81 /dev/zero (deleted)",
		"7f0000100000-7f0000110000 rwxp 00000000 00:00 0",
		"7ffd00000000-7ffd00002000 r-xp 00000000 00:00 0 [vdso]",
	}}.WriteTo(t, system)

	got := testenv.Must(testenv.Must(Open(system, processtest.PID)).Libraries())
	testenv.Equal(t, "libraries", got, map[string]string{
		"/opt/rocm/lib/librocblas.so.4": "",
		"/home/a user/libk.so":          "",
		"/usr/lib/libinchroot.so":       "",
		system + "2/libbeside.so":       "",
		"/usr/lib/libupgraded.so":       dir + "/map_files/7f00000a0000-7f00000b0000",
	})
}

func TestARealProcessHasItsProgramMapped(t *testing.T) {
	libraries := testenv.Must(testenv.Must(Open("/", os.Getpid())).Libraries())
	if _, found := libraries[testenv.Must(os.Executable())]; !found {
		t.Errorf("the test's program is not among %v", libraries)
	}
}

func TestAProcessThatIsNotThere(t *testing.T) {
	system := t.TempDir()
	processtest.Process{}.WriteTo(t, system)
	if _, err := Open(system, processtest.PID+1); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want fs.ErrNotExist", err)
	}
}

func TestAnEnvironmentThatWasOverwrittenHasEmptyEntries(t *testing.T) {
	system := t.TempDir()
	env := []string{"worker", "", "", "A=1"}
	processtest.Process{Env: env}.WriteTo(t, system)
	testenv.Equal(t, "environment", testenv.Must(testenv.Must(Open(system, processtest.PID)).Environ()), env)
}
