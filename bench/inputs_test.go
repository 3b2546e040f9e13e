package bench

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// What Debian 12's rocSPARSE holds.
const (
	rocSPARSEBundles = 111
	rocSPARSETargets = 7
)

func rocSPARSE(b *testing.B) string {
	return testenv.Corpus(b, "debian12") + "/usr/lib/x86_64-linux-gnu/librocsparse.so.0.1"
}

// debianPackages downloads packages of this machine's Debian release, and installs nothing. It returns
// a folder that holds the .deb files, and their content under root/.
func debianPackages(b *testing.B, packages ...string) string {
	const script = `cd "$0"; apt-get -qq download "$@"; for p in *.deb; do dpkg-deb -x $p root; done`
	dir := b.TempDir()
	testenv.Run(b, "sh", append([]string{"-ec", script, dir}, packages...)...)
	return dir
}

// compressedRocSPARSE returns a library with rocSPARSE's bundles, each compressed by LLVM's own bundler.
func compressedRocSPARSE(b *testing.B) string {
	library := testenv.Must(elf.Open(rocSPARSE(b)))
	defer library.Close()
	section := testenv.Must(library.Section(".hip_fatbin").Data())

	dir := b.TempDir()
	var bundles []string
	for len(section) > bundleAlignment {
		var entries []bundleEntry
		entries, section = cutBundle(section)
		bundles = append(bundles, compressBundle(b, dir, entries))
	}
	testenv.Equal(b, "bundles", len(bundles), rocSPARSEBundles)
	return specimen.Write(b, dir+"/librocsparse.so", specimen.Library{Bundles: bundles}.String())
}

const bundleAlignment = 4096

type bundleEntry struct {
	id      string
	payload []byte
}

// cutBundle returns the entries of the uncompressed offload bundle at the start of some data, and the
// data from the next bundle on.
func cutBundle(data []byte) (entries []bundleEntry, rest []byte) {
	header := data[len("__CLANG_OFFLOAD_BUNDLE__"):]
	nextNumber := func() int {
		number := binary.LittleEndian.Uint64(header)
		header = header[8:]
		return int(number)
	}
	end := 0
	for range nextNumber() {
		offset := nextNumber()
		size := nextNumber()
		idLength := nextNumber()
		entries = append(entries, bundleEntry{id: string(header[:idLength]), payload: data[offset : offset+size]})
		header = header[idLength:]
		end = max(end, offset+size)
	}
	// At least one byte of padding follows a bundle.
	next := (end/bundleAlignment + 1) * bundleAlignment
	return entries, data[min(len(data), next):]
}

func compressBundle(b *testing.B, dir string, entries []bundleEntry) string {
	output := dir + "/bundle"
	args := []string{"--type=o", fmt.Sprint("--bundle-align=", bundleAlignment), "--compress", "--output=" + output}
	var ids []string
	for i, entry := range entries {
		if strings.HasPrefix(entry.id, "host") {
			entry.id = "host-x86_64-unknown-linux-gnu-" // as today's bundler wants it spelt
		}
		ids = append(ids, entry.id)
		args = append(args, "--input="+specimen.Write(b, fmt.Sprint(dir, "/", i), entry.payload))
	}
	args = append(args, "--targets="+strings.Join(ids, ","))
	testenv.Run(b, "clang-offload-bundler-22", args...)
	return specimen.Read(b, output)
}

// machineWith returns a folder that holds the sys/ of a machine with n GPUs.
func machineWith(b *testing.B, n int) string {
	return specimen.Folder(b, specimen.Machine(specimen.MI210.Times(n)...))
}

// libraryWith returns a library with n bundles.
func libraryWith(b *testing.B, n int) string {
	bundles := slices.Repeat([]string{specimen.Bundle("gfx90a", "gfx942")}, n)
	return specimen.Write(b, b.TempDir()+"/lib.so", specimen.Library{Bundles: bundles}.String())
}

// libraries returns a folder with n libraries that have code for gfx90a and one more target.
func libraries(b *testing.B, n int, target string) string {
	files := specimen.Tree{}
	for i := range n {
		files[fmt.Sprint("lib", i, ".so")] = specimen.Lib("", "gfx90a", target)
	}
	return files.Dir(b)
}

// ordinaryFiles returns a folder with n files that hold no GPU code, and one library that does.
func ordinaryFiles(b *testing.B, n int) string {
	const filesPerFolder, foldersPerParent = 50, 100
	root := specimen.Tree{"libk.so": specimen.Lib("", "gfx942")}.Dir(b)
	for i := range n {
		folder := i / filesPerFolder
		dir := fmt.Sprintf("%s/%d/%d", root, folder/foldersPerParent, folder%foldersPerParent)
		testenv.Check(b, os.MkdirAll(dir, 0o755))
		testenv.Check(b, os.WriteFile(fmt.Sprint(dir, "/module", i, ".py"), []byte("import os\n"), 0o600))
	}
	return root
}

// hostFlags returns n --host flags. It changes to the folder of their snapshots, since thousands of
// full paths would be too long for one argument of hyperfine.
func hostFlags(b *testing.B, n int) string {
	b.Chdir(testenv.Repo("testdata", "sysfs"))
	names := []string{"mi300x-x8", "mi210", "rx6700xt", "raphael-rx7900xtx", "mi300x-x8-hidden"}
	var flags []string
	for i := range n {
		flags = append(flags, "--host "+names[i%len(names)]+".snapshot")
	}
	return strings.Join(flags, " ")
}

// trainingLog returns a log of n lines, the last of which is an error of HIP's.
func trainingLog(b *testing.B, n int) string {
	const step = "2027-01-02 03:04:05 INFO step 1200/50000 loss=2.3417 lr=3.0e-04 tokens/s=18234\n"
	const failure = "RuntimeError: HIP error: invalid device function\n"
	return specimen.Write(b, b.TempDir()+"/train.log", strings.Repeat(step, n-1)+failure)
}
