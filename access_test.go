package gpuagent

import (
	"fmt"
	"os"
	"testing"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/process/processtest"
	"github.com/gpu-agent/gpu-agent/internal/question"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// onSystem has some cards, and a folder with proc and dev, stand in for this machine.
func onSystem(cards []specimen.Card, folder string) Option {
	return call.NewOption(func(s *call.Settings) {
		s.Sysfs = specimen.Machine(cards...)
		s.System = folder
	})
}

// devices gives the mode of each device file.
type devices map[string]os.FileMode

// newSystem writes device files, which belong to us, and one process.
func newSystem(t *testing.T, files devices, process processtest.Process) string {
	system := t.TempDir()
	for name, mode := range files {
		path := specimen.Write(t, system+"/dev/"+name, "")
		testenv.Check(t, os.Chown(path, -1, os.Getgid()))
		testenv.Check(t, os.Chmod(path, mode))
	}
	process.WriteTo(t, system)
	return system
}

// access is what a workload cannot have of a machine.
type access struct{ Withheld, Denied map[int]string }

func accessTo(machine *compat.Machine) access {
	return access{Withheld: machine.Withheld, Denied: machine.Denied}
}

var (
	stranger  = processtest.Process{UID: 987654, GID: 987654}
	openToAll = devices{"kfd": 0o666, "dri/renderD128": 0o666, "dri/renderD129": 0o666}
)

func TestDiscoverHonoursDeviceAccess(t *testing.T) {
	denied := func(name string) string {
		return fmt.Sprintf("uid 987654 may not open %s (mode 0660, gid %d): "+
			"add the user to group %[2]d, or give the pod supplementalGroups: [%[2]d]", name, os.Getgid())
	}
	const noKFD = "there is no /dev/kfd here: give the container that device and /dev/dri"
	member := stranger
	member.Groups = []int{os.Getgid()}
	forTheGroup := devices{"kfd": 0o660, "dri/renderD128": 0o660, "dri/renderD129": 0o660}

	for name, c := range map[string]struct {
		files   devices
		process processtest.Process
		want    access
	}{
		"all is open":  {openToAll, stranger, access{}},
		"in the group": {forTheGroup, member, access{}},
		"not in the group": {
			forTheGroup, stranger,
			access{Denied: map[int]string{0: denied("/dev/kfd"), 1: denied("/dev/kfd")}},
		},
		"one render node is closed": {
			devices{"kfd": 0o666, "dri/renderD128": 0o666, "dri/renderD129": 0o660}, stranger,
			access{Denied: map[int]string{1: denied("/dev/dri/renderD129")}},
		},
		"one render node is missing": {
			devices{"kfd": 0o666, "dri/renderD129": 0o666}, stranger,
			access{Withheld: map[int]string{0: "it was not given to the process, which has no renderD128"}},
		},
		"KFD is missing": {
			devices{"dri/renderD128": 0o666, "dri/renderD129": 0o666}, stranger,
			access{Denied: map[int]string{0: noKFD, 1: noKFD}},
		},
	} {
		system := onSystem(specimen.MI210.Times(2), newSystem(t, c.files, c.process))
		ours := testenv.Must(Discover(t.Context(), system))
		testenv.Equal(t, name+", for this process", accessTo(ours), c.want)
		theirs := testenv.Must(Discover(t.Context(), system, WithProcess(processtest.PID)))
		testenv.Equal(t, name+", for another process", accessTo(theirs), c.want)
	}
}

func TestHiddenGPUsAreWithheld(t *testing.T) {
	const hidden = "the device cgroup hides it from this job or container"
	const hint = hidden + `; to judge the machine instead, read it from the folder "/"`
	second := map[int]string{1: hidden}
	for fixture, want := range map[string]struct{ ours, recorded map[int]string }{
		"mi210-job": {ours: second, recorded: second},
		"mi300x-x8-hidden": {
			ours: map[int]string{0: hint, 1: hint, 2: hint, 3: hint, 4: hint, 5: hint, 6: hint, 7: hint},
		},
	} {
		system := newSystem(t, openToAll, stranger)
		for minor := 128; minor < 192; minor++ {
			testenv.Check(t, os.Chmod(specimen.Write(t, fmt.Sprint(system, "/dev/dri/renderD", minor), ""), 0o666))
		}
		here := onSystem(specimen.Fixtures[fixture], system)
		ours := testenv.Must(Discover(t.Context(), here))
		testenv.Equal(t, fixture+", for this process", ours.Withheld, want.ours)
		theirs := testenv.Must(Discover(t.Context(), here, WithProcess(processtest.PID)))
		testenv.Equal(t, fixture+", for another process", theirs.Withheld, want.recorded)
		recorded := testenv.Must(ReadMachine(specimen.Fixture(fixture)))
		testenv.Equal(t, fixture+", recorded", recorded.Withheld, want.recorded)
	}
}

func TestAProcessIsJudgedByWhatItHasLoaded(t *testing.T) {
	const hip = "/opt/hip/libamdhip64.so.6.4.1"
	process := stranger
	process.Maps = []string{processtest.Code(hip), processtest.Code("/app/libgood.so")}
	withBad := process
	withBad.Maps = append([]string{processtest.Code("/app/libbad.so")}, process.Maps...)
	withUpgraded := process
	withUpgraded.Maps = append([]string{"a000-b000 r-xp 00000000 08:01 9 /app/libnew.so (deleted)"}, process.Maps...)
	masked := process
	masked.Env = []string{"HIP_VISIBLE_DEVICES=7"}
	closed := devices{"kfd": 0o600, "dri/renderD128": 0o600}

	type outcome struct {
		Verdict  compat.Verdict
		Blockers []string
	}
	for name, c := range map[string]struct {
		process processtest.Process
		files   devices
		host    string
		want    outcome
	}{
		"only what is mapped counts":   {process, openToAll, "", outcome{compat.Loads, nil}},
		"a library for another GPU":    {withBad, openToAll, "", outcome{compat.Fails, []string{"bad"}}},
		"a library since replaced":     {withUpgraded, openToAll, "", outcome{compat.Fails, []string{"new"}}},
		"its own environment":          {masked, openToAll, "", outcome{compat.Fails, nil}},
		"its rights":                   {process, closed, "", outcome{compat.Fails, nil}},
		"its rights on a named host":   {process, closed, "mi210", outcome{compat.Fails, nil}},
		"no devices, and a named host": {process, nil, "mi210", outcome{compat.Loads, nil}},
	} {
		system := newSystem(t, c.files, c.process)
		specimen.ROCm("opt/hip", "6.4").With(specimen.Tree{
			"app/libgood.so":                specimen.Lib("libamdhip64.so.6", "gfx90a"),
			"app/libbad.so":                 specimen.Lib("libamdhip64.so.6", "gfx1100"),
			"app/libnew.so":                 specimen.Lib("libamdhip64.so.6", "gfx90a"),
			"proc/4242/map_files/a000-b000": specimen.Lib("libamdhip64.so.6", "gfx1100"),
		}).In(t, system)
		var fleet question.Fleet
		if c.host != "" {
			fleet.AddHost(specimen.Fixture(c.host))
		}
		here := onSystem(specimen.MI210.Times(1), system)
		answer := testenv.Must(fleet.Check(t.Context(), nil, here, WithProcess(processtest.PID)))[0]
		testenv.Equal(t, name, outcome{answer.Verdict, answer.Results[0].Blockers()}, c.want)
	}
}
