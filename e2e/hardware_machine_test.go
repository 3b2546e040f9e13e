package e2e

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// rocmSystem is Debian's rocminfo, amd-smi and HIP, with a mock of the driver for them to run on.
type rocmSystem struct {
	root  string
	mocks string // a folder of libraries
}

func newROCmSystem(t *testing.T) rocmSystem {
	system := rocmSystem{root: testenv.Corpus(t, "workstation"), mocks: t.TempDir()}
	build := func(library string, sources ...string) {
		flags := []string{"-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-idirafter", system.root + "/usr/include"}
		flags = append(flags, "-o", filepath.Join(system.mocks, library))
		testenv.Run(t, "gcc", append(flags, sources...)...)
	}
	probes := testenv.Repo("tools", "oracle", "probes")
	build("mock.so", probes+"/mock_kfd.c", probes+"/mock_drm.c")
	build("mock_more.so", "testdata/hardware/mock_more.c")
	return system
}

// pretendedMachine is the root of a machine on which a rocmSystem runs.
type pretendedMachine struct {
	rocmSystem
	dir string
}

// newMachine takes the arguments of tools/mkhost.
func (s rocmSystem) newMachine(t *testing.T, cards ...string) pretendedMachine {
	m := pretendedMachine{rocmSystem: s, dir: testenv.MakeHost(t, cards...)}
	m.addWhatROCmReads(t)
	m.addSensors(t)
	m.setVirtual(t, false)
	m.append(t, "dev/kfd", "")
	for _, node := range m.glob("sys/class/drm/renderD*") {
		m.append(t, "dev/dri/"+filepath.Base(node), "")
	}
	m.append(t, "etc/ld.so.preload", "/mock_more.so /mock.so\n")
	testenv.Run(t, "cp", s.mocks+"/mock.so", s.mocks+"/mock_more.so", testenv.Program(t), m.dir)
	return m
}

func (m pretendedMachine) glob(pattern string) []string {
	var names []string
	for _, path := range testenv.Must(filepath.Glob(filepath.Join(m.dir, pattern))) {
		names = append(names, strings.TrimPrefix(path, m.dir))
	}
	return names
}

func (m pretendedMachine) append(t *testing.T, name, text string) {
	path := filepath.Join(m.dir, name)
	before, _ := os.ReadFile(path) // It may be new.
	specimen.Write(t, path, string(before)+text)
}

// addWhatROCmReads adds the parts of sysfs that gpu-agent has no use for, and without which ROCm stops.
func (m pretendedMachine) addWhatROCmReads(t *testing.T) {
	const (
		cpu      = specimen.Topology + "/nodes/0"
		gpuSizes = "max_waves_per_simd 8\narray_count 4\nsimd_arrays_per_engine 1\ncu_per_simd_array 16\n" +
			"max_slots_scratch_cu 32\nnum_sdma_engines 2\nnum_cp_queues 24\nfw_version 800\n" +
			"caches_count 2\nsimd_id_base 4096\n"
		cache = "processor_id_low 4096\nlevel %d\nsize 16\ncache_line_size 64\ntype 9\nsibling_map 1\n"
		link  = "type 2\nnode_from 0\nnode_to %s\nweight 20\nflags 1\nmin_bandwidth 312\nmax_bandwidth 64000\n"
	)
	gpus := m.glob(specimen.Topology + "/nodes/[1-9]*")
	m.append(t, "sys/module/amdgpu/initstate", "live\n")
	m.append(t, specimen.Topology+"/system_properties", "platform_oem 0\n")
	m.append(t, cpu+"/properties", fmt.Sprintf("mem_banks_count 1\nio_links_count %d\n", len(gpus)))
	m.append(t, cpu+"/mem_banks/0/properties", "heap_type 0\nsize_in_bytes 17179869184\n")
	for i, gpu := range gpus {
		m.append(t, fmt.Sprintf("%s/io_links/%d/properties", cpu, i), fmt.Sprintf(link, filepath.Base(gpu)))
		m.append(t, gpu+"/properties", gpuSizes)
		m.append(t, gpu+"/io_links/0/properties", "min_bandwidth 312\n")
		m.append(t, gpu+"/caches/0/properties", fmt.Sprintf(cache, 1))
		m.append(t, gpu+"/caches/1/properties", fmt.Sprintf(cache, 2))
	}
}

// gpuMetrics is the kernel's struct gpu_metrics_v1_3.
type gpuMetrics struct {
	Size                  uint16
	Major, Minor          uint8
	Edge, Hotspot, Memory uint16
	_                     [3]uint16
	GFXActivity           uint16
	UMCActivity           uint16
	_                     uint16
	Watts                 uint16
	Energy                uint64
	_                     [88]byte
}

// addSensors adds the files from which amd-smi takes what gpu-agent reads elsewhere, with mkhost's values.
func (m pretendedMachine) addSensors(t *testing.T) {
	metrics := gpuMetrics{
		Size: 120, Major: 1, Minor: 3,
		Hotspot: 45, Memory: 38, GFXActivity: 37, UMCActivity: 12, Watts: 150, Energy: 1 << 30,
	}
	for _, card := range m.glob("sys/bus/pci/devices/*") {
		m.append(t, card+"/gpu_metrics", string(testenv.Must(binary.Append(nil, binary.LittleEndian, metrics))))
	}
	const umcAndGFX = "feature mask: 0x00000005\n"
	for _, ras := range m.glob("sys/bus/pci/devices/*/ras") {
		m.append(t, ras+"/features", umcAndGFX)
	}
}

// setVirtual sets the CPU's flag by which amd-smi tells a virtual machine.
func (m pretendedMachine) setVirtual(t *testing.T, virtual bool) {
	flags := "flags\t\t: fpu"
	if virtual {
		flags += " hypervisor"
	}
	cpus := regexp.MustCompile(`(?m)^flags.*$`).ReplaceAllString(specimen.Read(t, "/proc/cpuinfo"), flags)
	specimen.Write(t, m.dir+"/cpuinfo", cpus)
}

// run runs a command on the machine, once. It returns what that prints, and its exit status.
func (m pretendedMachine) run(t *testing.T, command ...string) (string, int) {
	enter := []string{"--map-root-user", "--mount", "sh", "testdata/hardware/enter.sh", m.root, m.dir, testenv.Repo()}
	return try(t, "unshare", append(enter, command...)...)
}
