package question

import (
	"context"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/steps"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestMachinesKeepTheirOrder(t *testing.T) {
	mi210 := specimen.Read(t, specimen.Fixture("mi210"))
	folder := specimen.Tree{
		"d-link":       "-> " + specimen.Fixture("mi300x-x8"),
		"b-cut":        mi210[:len(mi210)/2],
		"a-whole":      mi210,
		"c-dangling":   "-> nowhere",
		"e-extracted":  "-> " + specimen.Folder(t, specimen.Machine(specimen.MI210)),
		"f-other/file": mi210,
		".git/config":  "",
	}.Dir(t)
	testenv.Check(t, syscall.Mkfifo(folder+"/g-pipe", 0o600))

	var fleet Fleet
	fleet.AddListed(func(_ context.Context, add func(*compat.Machine)) error {
		add(testenv.Must(steps.ParseMachine("gfx1030")))
		return nil
	})
	fleet.AddImagined("gfx90a,gfx90a")
	fleet.AddHost(folder)
	fleet.AddImagined("gfx942")

	type read struct {
		Name    string
		GPUs    int
		Damaged bool
	}
	var got []read
	for _, machine := range testenv.Must(fleet.Machines(t.Context())) {
		got = append(got, read{filepath.Base(machine.Name), len(machine.Host.GPUs), machine.Err != nil})
	}
	testenv.Equal(t, "machines", got, []read{
		{"gfx90a,gfx90a", 2, false},
		{"a-whole", 1, false},
		{"b-cut", 0, true},
		{"c-dangling", 0, true},
		{"d-link", 8, false},
		{"e-extracted", 1, false},
		{"f-other", 0, true},
		{"g-pipe", 0, true},
		{"gfx942", 1, false},
		{"gfx1030", 1, false},
	})
}

func TestEqualMachinesShareTheirHost(t *testing.T) {
	var fleet Fleet
	fleet.AddHost(specimen.Fixture("mi210"))
	fleet.AddHost(specimen.Fixture("mi210"))
	machines := testenv.Must(fleet.Machines(t.Context()))
	if machines[0].Host != machines[1].Host {
		t.Error("each has a Host of its own, so memory grows with the fleet")
	}
}

func TestAHostThatNamesNoMachineIsAWrongCall(t *testing.T) {
	for name, path := range map[string]string{
		"a missing file":      t.TempDir() + "/missing",
		"a path below a file": specimen.Fixture("mi210") + "/sys",
		"an empty folder":     t.TempDir(),
		"only other folders":  specimen.Tree{"class/kfd/x": "", "bus/pci/x": ""}.Dir(t),
	} {
		var fleet Fleet
		fleet.AddImagined("mi210")
		fleet.AddHost(path)
		if _, err := fleet.Machines(t.Context()); !call.IsWrong(err) {
			t.Errorf("%s: got %#v", name, err)
		}
	}
}
