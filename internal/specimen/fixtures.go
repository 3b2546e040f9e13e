package specimen

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// Times returns n of a card.
func (c Card) Times(n int) []Card { return slices.Repeat([]Card{c}, n) }

var cpx = MI300X.With(func(c *Card) { c.Mode = "CPX" })

// Fixtures are the machines of testdata/sysfs.
var Fixtures = map[string][]Card{
	"mi300x-x8":          MI300X.Times(8),
	"mi300x-x8-cpx":      cpx.Times(8),
	"mi210":              {MI210},
	"rx6700xt":           {RX6700XT},
	"raphael-rx7900xtx":  {Raphael, RX7900XTX},
	"rx7900xtx-asleep":   {RX7900XTX.With(func(c *Card) { c.Asleep = true })},
	"renoir":             {Renoir},
	"hd5870":             {HD5870},
	"no-gpu":             {},
	"mi300x-x8-hidden":   MI300X.With(func(c *Card) { c.Hidden = true }).Times(8),
	"mi210-job":          {MI210.With(func(c *Card) { c.Hidden = true }), MI210},
	"mi210-old-kernel":   {MI210.With(func(c *Card) { c.Version = 0 })},
	"newer-than-table":   {{DeviceID: 0x7fff, Version: 140201, SIMDs: 256, GC: [3]int{14, 2, 0}, VRAM: 48 * gib}},
	"mi210-x4-three-out": {MI210, MI210.With(func(c *Card) { c.NoNode = true }), MI210.With(func(c *Card) { c.Driver = "vfio-pci" }), MI210.With(func(c *Card) { c.Driver = "none" })},
}

// Fixture returns the path of a machine in testdata/sysfs.
func Fixture(name string) string { return testenv.Repo("testdata", "sysfs", name+".snapshot") }

// Folder writes a machine out and returns the folder that holds sys/.
func Folder(t testing.TB, machine *sysfs.Snapshot) string {
	t.Helper()
	dir := t.TempDir()
	Install(t, dir, machine)
	return dir
}

// Install gives a folder another sys/, in one step.
func Install(t testing.TB, dir string, machine *sysfs.Snapshot) {
	t.Helper()
	next, err := os.MkdirTemp(dir, ".machine")
	check(t, err)
	check(t, os.Chmod(next, 0o755))
	check(t, machine.Extract(next))
	old, _ := os.Readlink(filepath.Join(dir, "sys"))
	Symlink(t, filepath.Join(dir, "sys"), filepath.Join(filepath.Base(next), "sys"))
	if old != "" {
		check(t, os.RemoveAll(filepath.Join(dir, filepath.Dir(old))))
	}
}

// Write replaces a file in one step, as a package manager does, and makes its folder.
func Write[T string | []byte](t testing.TB, path string, data T) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path+".new", []byte(data), 0o644))
	check(t, os.Rename(path+".new", path))
	return path
}

// Symlink replaces a link in one step, and makes its folder.
func Symlink(t testing.TB, path, target string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.Symlink(target, path+".new"))
	check(t, os.Rename(path+".new", path))
}

// Tree is files by path. A value that starts with "-> " is a link.
type Tree map[string]string

// In writes the files below a folder, and returns that.
func (tree Tree) In(t testing.TB, dir string) string {
	t.Helper()
	for name, data := range tree {
		if len(data) > 3 && data[:3] == "-> " {
			Symlink(t, filepath.Join(dir, name), data[3:])
		} else {
			Write(t, filepath.Join(dir, name), data)
		}
	}
	return dir
}

// Dir writes the files to a new folder.
func (tree Tree) Dir(t testing.TB) string {
	t.Helper()
	return tree.In(t, t.TempDir())
}

// Sample returns the path of real compiler output in testdata/code.
func Sample(name string) string { return testenv.Repo("testdata", "code", name) }

// Read returns the content of a file.
func Read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

// Kpack unpacks the split libraries of testdata/code, and returns the folder of their cases.
func Kpack(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	untar(t, Sample("kpack.tar.gz"), dir)
	untar(t, dir+"/kpack/nested_symlink/tree.tar.gz", dir+"/kpack/nested_symlink")
	check(t, os.Remove(dir+"/kpack/nested_symlink/tree.tar.gz"))
	return dir + "/kpack"
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
