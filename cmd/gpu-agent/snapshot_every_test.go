package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// TestEverySnapshot needs no edit for a new file in testdata/sysfs. docs/snapshots.md describes it.
func TestEverySnapshot(t *testing.T) {
	files := testenv.Must(filepath.Glob(specimen.Fixture("*")))
	if len(files) < len(specimen.Fixtures) {
		t.Fatalf("only %d snapshots were found", len(files))
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".snapshot")
		t.Run(name, func(t *testing.T) {
			checkRoundTrip(t, file)
			checkInvariants(t, file)
			got := answersOn(t, file)
			testenv.Equal(t, "once recorded again", answersOn(t, recordToFile(t, file)), got)

			oddities := append(errorsIn(got), targetsUnlikeTheKernels(t, file)...)
			golden := strings.TrimSuffix(file, ".snapshot") + ".golden"
			_, err := os.Stat(golden)
			_, isGenerated := specimen.Fixtures[name]
			if err == nil || (testenv.Updating() && !isGenerated) {
				testenv.Golden(t, golden, goldenText(t, file, got, oddities))
				return
			}
			testenv.Equal(t, "oddities, which only a golden file can accept", oddities, nil)
		})
	}
}

func checkRoundTrip(t *testing.T, file string) {
	rewrite := func(text string) string {
		snapshot, err := sysfs.Decode(strings.NewReader(text))
		testenv.Check(t, err)
		var again strings.Builder
		testenv.Check(t, snapshot.Encode(&again))
		return again.String()
	}
	once := rewrite(specimen.Read(t, file))
	testenv.Equal(t, "written twice", rewrite(once), once)
}

// errorsIn returns what gpu-agent could not read or tell. A card that is known to be unhealthy is no error.
func errorsIn(got answers) (errs []string) {
	for _, result := range []outcome{got.List, got.Labels, got.Health} {
		if result.Log != "" || result.Status > exitFails {
			errs = append(errs, fmt.Sprintf("status %d: %s", result.Status, strings.TrimSpace(result.Log)))
		}
	}
	return append(errs, regexp.MustCompile(`task_failing.*`).FindAllString(got.Metrics, -1)...)
}

func goldenText(t *testing.T, file string, got answers, oddities []string) string {
	return "-- oddities --\n" + strings.Join(append(oddities, ""), "\n") +
		"-- list --\n" + resultOn(t, file, "list").Out +
		"-- labels --\n" + got.Labels.Out +
		"-- health --\n" + got.Health.Out +
		"-- device names --\n" + got.DeviceNames +
		"-- metrics --\n" + got.Metrics
}

// listedGPU is the part of list's JSON that the invariants read.
type listedGPU struct {
	PCI, State, Processor string
	Partition             int
	KFDNode               *int `json:"kfd_node"`
}

func listGPUs(t *testing.T, file string) []listedGPU {
	var list struct{ GPUs []listedGPU }
	testenv.Check(t, json.Unmarshal([]byte(try(t, "list", "-o", "json", "--host", file).Out), &list))
	return list.GPUs
}

const kfdNodes = "sys/class/kfd/kfd/topology/nodes"

// kfdProperty reads a number from a node of KFD, without the product's parser. It is 0 if there is none.
func kfdProperty(root fs.FS, node, key string) int {
	text, _ := fs.ReadFile(root, kfdNodes+"/"+node+"/properties")
	match := regexp.MustCompile(`(?m)^` + key + ` (\d+)$`).FindSubmatch(text)
	if match == nil {
		return 0
	}
	return testenv.Must(strconv.Atoi(string(match[1])))
}

// targetsUnlikeTheKernels is not among the invariants, since ROCr corrects some old kernels, and so do we.
func targetsUnlikeTheKernels(t *testing.T, file string) (unlike []string) {
	root := testenv.Must(sysfs.Open(file))
	for _, gpu := range listGPUs(t, file) {
		if gpu.KFDNode == nil {
			continue
		}
		// Its decimal digits are the major version, and two each for the minor version and the stepping.
		version := kfdProperty(root, strconv.Itoa(*gpu.KFDNode), "gfx_target_version")
		want := fmt.Sprintf("gfx%d%x%x", version/10000, version/100%100, version%100)
		if version != 0 && gpu.Processor != want {
			unlike = append(unlike, fmt.Sprintf("%s is %s, and the kernel says %s", gpu.PCI, gpu.Processor, want))
		}
	}
	return unlike
}

// checkInvariants checks what holds for the snapshot of any machine.
func checkInvariants(t *testing.T, file string) {
	realIDs := regexp.MustCompile(`(unique|hive)_id \d{4}`).FindAllString(specimen.Read(t, file), -1)
	testenv.Equal(t, "ids that could identify a card", realIDs, nil)
	checkEachGPUIsListedOnce(t, file)

	machine := testenv.Must(gpuagent.ReadMachine(file))
	if machine.Err != nil {
		return // Its labels do not claim to describe it.
	}
	labels := map[string]string{}
	for line := range strings.Lines(try(t, "labels", "--host", file, "--root", t.TempDir()).Out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		labels[key] = value
	}
	if computing := len(machine.Host.ComputeGPUs()); computing > 0 {
		testenv.Equal(t, "the label count", labels[nodelabel.KeyCount], strconv.Itoa(computing))
		whole := &compat.Machine{Host: machine.Host}
		checkSameVerdicts(t, new(nodelabel.Machines).Of("node", labels, nil), whole)
	}
}

func checkEachGPUIsListedOnce(t *testing.T, file string) {
	root := testenv.Must(sysfs.Open(file))
	want := map[string]int{}
	nodes, _ := fs.ReadDir(root, kfdNodes) // A machine may have no KFD.
	for _, node := range nodes {
		if kfdProperty(root, node.Name(), "simd_count") > 0 {
			want[node.Name()] = 1
		}
	}
	got := map[string]int{}
	seen := map[listedGPU]bool{}
	for _, gpu := range listGPUs(t, file) {
		if gpu.KFDNode != nil {
			got[strconv.Itoa(*gpu.KFDNode)]++
		}
		place := listedGPU{PCI: gpu.PCI, Partition: gpu.Partition}
		if gpu.PCI != "" && seen[place] {
			t.Errorf("%s partition %d is listed twice", gpu.PCI, gpu.Partition)
		}
		seen[place] = true
	}
	testenv.Equal(t, "how often each GPU of KFD is listed", got, want)
}

// checkSameVerdicts checks that a cluster judges a node by its labels as the node judges itself.
func checkSameVerdicts(t *testing.T, byLabels, whole *compat.Machine) {
	samples := []string{"libplain22.so", "libgeneric.so", "v5_gfx90a.xnack_on.hsaco", "v5_gfx942.hsaco"}
	for _, sample := range samples {
		for _, release := range []string{"5.7", "6.4", "7.2"} {
			options := []gpuagent.Option{gpuagent.WithRuntime(release), gpuagent.ForAnotherMachine()}
			stack, err := gpuagent.Inspect(t.Context(), []string{specimen.Sample(sample)}, options...)
			testenv.Check(t, err)
			testenv.Equal(t, sample+" on ROCm "+release+", by the labels",
				gpuagent.Check(byLabels, stack).Verdict, gpuagent.Check(whole, stack).Verdict)
		}
	}
}
