package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const compareCommand = "/repository/tools/hardware/compare"

// comparison is the outcome of tools/hardware/compare.
type comparison struct {
	Status        int
	Disagreements []string
}

// compare runs that command, after any variables. It also returns all the output.
func (m pretendedMachine) compare(t *testing.T, variables []string, args ...string) (comparison, string) {
	command := []string{compareCommand, "--verbose", "--gpu-agent", "/gpu-agent"}
	out, status := m.run(t, slices.Concat(variables, command, args)...)
	t.Log(out)
	got := comparison{Status: status}
	for _, line := range regexp.MustCompile(`(?m)^  DISAGREES +(.*)$`).FindAllStringSubmatch(out, -1) {
		got.Disagreements = append(got.Disagreements, line[1])
	}
	return got, unwrap(out)
}

// mislead makes gpu-agent alone see a copy of sysfs, which is at /lie. Its checks get further flags.
func (m pretendedMachine) mislead(t *testing.T, checkFlags string) {
	const wrapper = `#!/usr/bin/python3
import os, sys
more = {"version": "", "check": "--host /lie %s"}.get(sys.argv[1], "--host /lie")
os.execv("/lie/gpu-agent", sys.argv + more.split())
`
	testenv.Check(t, os.Mkdir(m.dir+"/lie", 0o755))
	testenv.Run(t, "cp", "-a", m.dir+"/sys", m.dir+"/gpu-agent", m.dir+"/lie")
	testenv.Check(t, os.WriteFile(m.dir+"/gpu-agent", fmt.Appendf(nil, wrapper, checkFlags), 0o755))
}

// plant changes a file in the copy of sysfs.
func (m pretendedMachine) plant(t *testing.T, name, truth, lie string) {
	path := m.dir + "/lie/" + name
	text := specimen.Read(t, path)
	mustContain(t, text, truth)
	specimen.Write(t, path, strings.Replace(text, truth, lie, 1))
}

func TestTheHardwareCommand(t *testing.T) {
	system := newROCmSystem(t)
	for name, test := range map[string]func(*testing.T, rocmSystem){
		"agrees with all three":       agreesWithAllThree,
		"agrees on many kinds":        agreesOnManyKindsOfGPU,
		"reports a wrong list":        reportsAWrongList,
		"reports a wrong reading":     reportsAWrongReading,
		"reports a wrong verdict":     reportsAWrongVerdict,
		"follows the environment":     followsTheEnvironment,
		"reads older amd-smi":         readsOlderAMDSMI,
		"is incomplete with no tools": isIncompleteWithoutTools,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, system)
		})
	}
}

func agreesWithAllThree(t *testing.T, system rocmSystem) {
	got, out := system.newMachine(t, "mi210", "rx9070xt").compare(t, nil)
	testenv.Equal(t, "outcome", got, comparison{})
	mustContain(t, out,
		"rocminfo: 14 agree, 0 disagree, 0 not compared",
		"agrees 0000:01:00.0 target: gpu-agent says gfx90a:sramecc+:xnack-, rocminfo says gfx90a:sramecc+:xnack-",
		"agrees 0000:01:00.0 power: gpu-agent says 150 W, amd-smi says 150 W",
		"agrees 0000:01:00.0 energy:",
		"agrees 0000:01:00.0 correctable ECC errors: gpu-agent says 3, amd-smi says 3",
		"not compared 0000:01:00.0 edge temperature: neither gives it",
		"agrees 0000:11:00.0 v6_gfx1201.hsaco: gpu-agent says loads, HIP says loads",
		"agrees 0000:01:00.0 v5_gfx90a.xnack_on.hsaco: gpu-agent says fails (feature-mismatch), HIP says fails")
	testenv.Equal(t, "shows a UUID", strings.Contains(out, "GPU-0"), false)
}

func agreesOnManyKindsOfGPU(t *testing.T, system rocmSystem) {
	m := system.newMachine(t, "mi300x", "raphael", "renoir", "rx5700xt", "rx6700xt", "rx7600", "--partition", "dpx")
	got, out := m.compare(t, nil, "--only", "rocminfo", "--only", "amd-smi")
	testenv.Equal(t, "outcome", got, comparison{})
	mustContain(t, out,
		"rocminfo: 49 agree, 0 disagree, 0 not compared",
		"agrees 0000:01:00.0 partition 1 compute units: gpu-agent says 152, rocminfo says 152",
		"not compared 0000:01:00.0 VRAM size: amd-smi gives it for a partition")
}

func reportsAWrongList(t *testing.T, system rocmSystem) {
	m := system.newMachine(t, "rx7900xtx", "mi210", "rx7600")
	m.mislead(t, "")
	m.plant(t, specimen.Topology+"/nodes/1/properties", "gfx_target_version 110000", "gfx_target_version 110001")
	m.plant(t, specimen.Topology+"/nodes/2/properties", "simd_count 416", "simd_count 440")
	// The third card is moved, so that each program has a GPU which the other lacks.
	m.plant(t, specimen.Topology+"/nodes/3/properties", "location_id 8448", "location_id 8704")
	testenv.Check(t, os.Remove(m.dir+"/lie/sys/bus/pci/devices/0000:21:00.0"))

	got, _ := m.compare(t, nil, "--only", "rocminfo")
	testenv.Equal(t, "outcome", got, comparison{Status: exitFails, Disagreements: []string{
		"0000:01:00.0 target: gpu-agent says gfx1101, rocminfo says gfx1100",
		"0000:11:00.0 compute units: gpu-agent says 110, rocminfo says 104",
		"0000:22:00.0: gpu-agent says that it is ready, rocminfo says that there is no such GPU",
		"21:00.0: gpu-agent says that there is no such GPU, rocminfo says that it is a gfx1102",
	}})
}

func reportsAWrongReading(t *testing.T, system rocmSystem) {
	const hwmon = "sys/class/hwmon/hwmon0"
	m := system.newMachine(t, "mi210", "rx7600")
	m.setVirtual(t, true)
	m.mislead(t, "")
	m.plant(t, hwmon+"/temp2_input", "45000", "49000")
	m.plant(t, hwmon+"/temp3_input", "38000", "40000") // This is within the tolerance.
	testenv.Check(t, os.Remove(m.dir+"/lie/"+hwmon+"/device/mem_info_gtt_total"))
	testenv.Check(t, os.Remove(m.dir+"/lie/sys/bus/pci/devices/0000:11:00.0"))
	testenv.Check(t, os.RemoveAll(m.dir+"/lie/"+specimen.Topology+"/nodes/2"))

	got, out := m.compare(t, nil, "--only", "amd-smi")
	mustContain(t, out, "not compared 0000:01:00.0 energy: amd-smi does not give it") // as in any virtual machine
	testenv.Equal(t, "outcome", got, comparison{Status: exitFails, Disagreements: []string{
		"0000:11:00.0: gpu-agent says that there is no such GPU, amd-smi says that there is",
		"0000:01:00.0 junction temperature: gpu-agent says 49 C, amd-smi says 45 C (tolerance 3 C)",
		"0000:01:00.0 GTT size: gpu-agent says nothing, amd-smi says 32768 MiB",
	}})
}

func reportsAWrongVerdict(t *testing.T, system rocmSystem) {
	m := system.newMachine(t, "rx7600")
	m.mislead(t, "--root /")
	m.plant(t, specimen.Topology+"/nodes/1/properties", "gfx_target_version 110002", "gfx_target_version 120001")

	got, _ := m.compare(t, nil, "--only", "HIP")
	const falseLoads = ": gpu-agent says loads, HIP says fails (hipErrorNoBinaryForGpu)"
	testenv.Equal(t, "outcome", got, comparison{Status: exitFails, Disagreements: []string{
		"0000:01:00.0 v6_gfx12-generic.hsaco" + falseLoads,
		"0000:01:00.0 v6_gfx1201.hsaco" + falseLoads,
	}})
}

func followsTheEnvironment(t *testing.T, system rocmSystem) {
	variables := []string{"ROCR_VISIBLE_DEVICES=1", "HSA_OVERRIDE_GFX_VERSION=10.3.0"}
	got, out := system.newMachine(t, "mi210", "rx6700xt").compare(t, variables, "--only", "rocminfo")
	testenv.Equal(t, "outcome", got, comparison{})
	mustContain(t, out,
		"Ignored: HSA_OVERRIDE_GFX_VERSION",
		"not compared 0000:01:00.0: rocminfo does not list it, as gpu-agent expects: masked",
		"rocminfo says gfx1031")
}

func isIncompleteWithoutTools(t *testing.T, system rocmSystem) {
	m := system.newMachine(t, "mi210")
	specimen.Symlink(t, m.dir+"/only/python3", "/usr/bin/python3")
	got, out := m.compare(t, []string{"PATH=/only"}, "--only", "rocminfo", "--only", "amd-smi")
	testenv.Equal(t, "outcome", got, comparison{Status: exitUnknown})
	mustContain(t, out, "rocminfo is neither on PATH nor in /opt/rocm/bin", "amd-smi: 0 agree")
}

// The shapes are those of amdsmi_cli/amdsmi_commands.py in ROCm 6.0 and 6.2.
func readsOlderAMDSMI(t *testing.T, system rocmSystem) {
	const script = `#!/usr/bin/python3
import sys
if "--help" in sys.argv:
    print("-p, --power  Current power usage")
else:
    print("WARNING: User is missing the following required groups: render")
    print('[{"gpu": 0, "bdf": "0000:01:00.0"}]' if "list" in sys.argv else '%s')
`
	for _, metrics := range []string{
		`{"gpu": 0, "usage": "N/A", "power": {"current_power": 151}}`,
		`[{"gpu": 0, "usage": "N/A", "power": {"socket_power": {"value": 151, "unit": "W"}}}]`,
	} {
		m := system.newMachine(t, "mi210")
		path := specimen.Write(t, m.dir+"/old/amd-smi", fmt.Sprintf(script, metrics))
		testenv.Check(t, os.Chmod(path, 0o755))
		got, out := m.compare(t, []string{"PATH=/old:/usr/bin"}, "--only", "amd-smi")
		testenv.Equal(t, "outcome", got, comparison{})
		mustContain(t, out, "amd-smi: 1 agree", "power: gpu-agent says 150 W, amd-smi says 151 W")
	}
}
