package parse_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/codeobj/parse"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func Example() {
	f, _ := os.Open("../../testdata/code/libmixed_partial.so")
	defer f.Close()
	info, _ := f.Stat()
	file, _ := parse.Read(f, info.Size(), parse.Options{})
	fmt.Println(file.Format, len(file.Bundles), file.AppendTargets(nil))
	// Output: library 2 [gfx1100 gfx90a:xnack+ gfx90a:xnack- gfx942]
}

func readWith(data string, opts parse.Options) (*codeobj.File, error) {
	return parse.Read(strings.NewReader(data), int64(len(data)), opts)
}

func read(data string, deep bool) (*codeobj.File, error) {
	return readWith(data, parse.Options{Deep: deep})
}

func expectError(t *testing.T, data, want string) {
	t.Helper()
	_, err := read(data, false)
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want an error with %q, got %.200v", want, err)
	}
}

func patch(data string, at int, with string) string {
	return data[:at] + with + data[at+len(with):]
}

func zeros(count int) string {
	return strings.Repeat("\x00", count)
}

func sample(t testing.TB, name string) string {
	return specimen.Read(t, specimen.Sample(name))
}

// samples returns the output of real compilers and of the kpack splitter, by name.
func samples(t testing.TB) map[string]string {
	all := map[string]string{}
	for _, row := range testenv.Table(t, specimen.Sample("MANIFEST.tsv")) {
		all[row["file"]] = sample(t, row["file"])
	}
	dir := specimen.Kpack(t)
	for _, name := range []string{
		"rdc/lib/libdemo.so",
		"tiny_stale_fatbin/lib/libdemo.so",
		"one_archive/.kpack/demo-all.kpack",
		"per_target_none/.kpack/demo_lib_gfx942.kpack",
	} {
		all[name] = specimen.Read(t, filepath.Join(dir, name))
	}
	return all
}

// summary is what the manifest of the samples says about a file. LLVM's tools printed it.
type summary struct {
	Objects   map[string]int // by target
	Version   string
	LinkInput bool
}

var (
	onlyFlags   = regexp.MustCompile(`^\[e_flags \w+, (\w+)(.*)\]`)
	targetCount = regexp.MustCompile(`[-:](gfx[^ ,]+|amdgcnspirv)(?: x(\d+))?`)
)

func summaryOfRow(row map[string]string) summary {
	want := summary{Objects: map[string]int{}, Version: row["code_object_version"]}
	flags := onlyFlags.FindStringSubmatch(row["targets"])
	switch filepath.Ext(row["file"]) {
	case ".a":
		want.LinkInput = true
	case ".o":
		want.LinkInput = flags == nil // the others are for graphics drivers
	}

	if flags != nil {
		target, setFeatures := flags[1], flags[2]
		if want.Version != "-" {
			target += featureSuffixes(target, setFeatures)
		}
		want.Objects[target] = 1
		return want
	}
	ids, _, _ := strings.Cut(row["targets"], " [")
	for _, match := range targetCount.FindAllStringSubmatch(ids, -1) {
		count, _ := strconv.Atoi(match[2]) // a single object has no count
		want.Objects[match[1]] += max(count, 1)
	}
	return want
}

// featureSuffixes spells the features of version 2 and 3, where a clear bit means off.
func featureSuffixes(processor, setFeatures string) string {
	features := map[string][]string{
		"gfx900": {"xnack"},
		"gfx906": {"sramecc", "xnack"},
		"gfx90a": {"sramecc", "xnack"},
	}
	suffixes := ""
	for _, feature := range features[processor] {
		sign := "-"
		if strings.Contains(setFeatures, feature) {
			sign = "+"
		}
		suffixes += ":" + feature + sign
	}
	return suffixes
}

func summaryOfFile(file *codeobj.File) summary {
	got := summary{Objects: map[string]int{}, Version: "-", LinkInput: file.LinkInput()}
	for _, bundle := range file.Bundles {
		for _, object := range bundle.Objects {
			target := object.Label
			if object.ID == "" {
				target = object.Target
			}
			got.Objects[target.String()] += bundle.Count
			// The manifest gives no version for OpenMP's images.
			if object.Version != 0 && bundle.Container != codeobj.Offload {
				got.Version = fmt.Sprint("v", object.Version)
			}
		}
	}
	return got
}

func TestSamplesAgreeWithLLVM(t *testing.T) {
	for _, row := range testenv.Table(t, specimen.Sample("MANIFEST.tsv")) {
		for _, deep := range []bool{false, true} {
			file, err := read(sample(t, row["file"]), deep)
			if err != nil {
				t.Fatal(row["file"], err)
			}
			if file == nil {
				file = &codeobj.File{}
			}
			testenv.Equal(t, row["file"], summaryOfFile(file), summaryOfRow(row))
			for object := range file.Objects {
				checkObject(t, row["file"], object, deep)
			}
		}
	}
}

func checkObject(t *testing.T, name string, object *codeobj.Object, deep bool) {
	t.Helper()
	// The ids of version 3 name no features, and its headers always do.
	if object.ID != "" && name != "libplain15_v3.so" {
		testenv.Equal(t, name+" is mislabelled", object.Label != object.Target, name == "bundle_mislabelled.co")
	}
	if deep && object.Version > 2 && object.Kind == codeobj.Loadable && object.Kernels == 0 {
		t.Errorf("%s: no kernel was counted", name)
	}
}

// The recorded answers of real runtimes are about these very files. Most compilers write other bytes,
// so whoever rebuilds a sample must record them again.
func TestSamplesAreThoseThatWereRecorded(t *testing.T) {
	var sums strings.Builder
	for _, row := range testenv.Table(t, specimen.Sample("MANIFEST.tsv")) {
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256([]byte(sample(t, row["file"]))), row["file"])
	}
	testenv.Golden(t, testenv.Repo("testdata", "truth", "samples.sha256"), sums.String())
}

// amdSPIRV is the start of a module: the magic number, the version 1.6, and the generator.
const amdSPIRV = "\x03\x02\x23\x07" + "\x00\x06\x01\x00" + "\xff\xff\x06\x00"

func TestOnlyAMDsSPIRVIsGPUCode(t *testing.T) {
	testenv.Equal(t, "AMD's", testenv.Must(read(amdSPIRV, false)).Format, codeobj.SPIRVModule)
	testenv.Equal(t, "a shader", testenv.Must(read(patch(amdSPIRV, 8, "\x0b\x00"), false)), nil)
}

func TestLiesAreRefused(t *testing.T) {
	const huge = "\xff\xff\xff\xff\xff\xff\xff\x7f"
	const kpackHeader = "KPAK\x01\x00\x00\x00\x10\x00\x00\x00\x00\x00\x00\x00"
	plain := specimen.Bundle("gfx90a")
	compressed := specimen.Compress(plain, 3, true)
	library := specimen.Lib("libx.so", "gfx90a")
	for want, data := range map[string]string{
		"the number of entries is":  patch(plain, 24, huge),
		"it has no entries":         patch(plain, 24, zeros(8)),
		"an entry needs":            patch(plain, 32, huge),
		"the length of an entry id": patch(plain, 48, huge),
		"is cut off":                patch(plain, strings.Index(plain, "amdgcn"), zeros(24)),
		"no code object":            patch(plain, 4096, "junk"),
		"header ends in zeros":      patch(plain, 4096+24, zeros(40)),
		"of an unknown kind":        plain + "junk, long enough for the header of a bundle",
		"the expanded size is":      patch(compressed, 16, huge),
		"the compressed data needs": patch(compressed, 8, "\x01\x00\x00\x00"),
		"version 9":                 patch(compressed, 4, "\x09"),
		"corrupt compressed data":   patch(compressed, 32, "junk"),
		"the section table needs":   patch(library, 40, huge),
		"library has no name":       strings.Replace(library, "libx.so", zeros(7), 1),
		"holds only zeros":          specimen.Library{Bundles: []string{zeros(5000)}}.String(),
		"a name ends in zeros":      kpackHeader + "\x81\xa3t\x00\x00\x00",
		"the table of contents":     kpackHeader + "\x81\xa1x" + strings.Repeat("\x91", 8<<20),
	} {
		expectError(t, data, want)
	}
}

func FuzzRead(f *testing.F) {
	const largestSeed = 36 << 10
	for name, data := range samples(f) {
		// The bare objects are much alike, so those of one processor will do.
		isRepetition := strings.HasPrefix(name, "v") && !strings.Contains(name, "gfx900")
		if len(data) < largestSeed && !isRepetition {
			f.Add(data, len(data)%2 == 0)
		}
	}
	library := specimen.Library{
		Needed:  hip,
		Bundles: []string{sample(f, "bundle_ccob3_zstd.co")},
		Data:    sample(f, "bundle_ccob2_zlib.co"),
	}
	f.Add(library.String(), false)
	f.Add(withoutSections(library.String()), false)
	f.Add(withoutSections(sample(f, "libomp_offload.so")), false)
	f.Add(sizedFrame(specimen.Bundle("gfx90a")), false)

	f.Fuzz(func(t *testing.T, data string, deep bool) {
		for _, reader := range []func(string, bool) (*codeobj.File, error){read, readZstd} {
			file, err := reader(data, deep)
			if file != nil && err == nil {
				checkInvariants(t, file)
			}
		}
	})
}

// checkInvariants checks what the users of a File rely on.
func checkInvariants(t *testing.T, file *codeobj.File) {
	if file.Format == codeobj.Library && (file.Dynamic == nil || slices.Contains(file.Dynamic.Needed, "")) {
		t.Errorf("impossible library: %+v", file.Dynamic)
	}
	if file.Format == codeobj.KpackArchive && file.Kpack == nil {
		t.Error("a kpack archive lacks its table")
	}
	for _, bundle := range file.Bundles {
		isSingle := bundle.Container == codeobj.Bare || bundle.Container == codeobj.Embedded
		if bundle.Count < 1 || (isSingle && len(bundle.Objects) != 1) {
			t.Errorf("impossible bundle %+v", bundle)
		}
	}
}
