package e2e

import (
	"fmt"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// corpusSet is a set of real ROCm packages, with the census that other tools took of its GPU code.
type corpusSet struct {
	root    string
	census  []map[string]string // the rows whose package is still at the version that was counted
	current bool                // all of them are
}

func openCorpus(t *testing.T, name string) corpusSet {
	set := corpusSet{root: testenv.Corpus(t, name), current: true}
	status := specimen.Read(t, set.root+"/var/lib/dpkg/status")
	for _, row := range testenv.Table(t, testenv.Repo("testdata", "truth", "corpus.tsv")) {
		if row["set"] != name {
			continue
		}
		_, stanza, _ := strings.Cut(status, "Package: "+row["package"]+"\n")
		stanza, _, _ = strings.Cut(stanza, "\n\n")
		if strings.Contains(stanza, "Version: "+row["version"]+"\n") {
			set.census = append(set.census, row)
		} else {
			set.current = false
			t.Logf("%s is no longer at %s, so its row does not apply", row["package"], row["version"])
		}
	}
	return set
}

// scanResult is the part of scan's JSON that the tests read.
type scanResult struct {
	Files []struct {
		Path    string
		Bundles int
		Targets []struct {
			ID               string
			Objects, Kernels int
			Versions         []int
		}
	}
	Errors []any
}

// tally is some GPU code in the notation of the census.
type tally struct{ Bundles, Targets, ObjectVersions string }

// count sums up a file, or those files of a folder that have a processor in their name. It also
// returns the kernels of the last target.
func (r scanResult) count(fileOrFolder, processor string) (sums tally, kernels string) {
	bundles := 0
	objects := map[string]int{}
	versions := map[string]int{}
	for _, file := range r.Files {
		inFolder := path.Dir(file.Path) == fileOrFolder && strings.Contains(path.Base(file.Path), processor)
		if file.Path != fileOrFolder && !inFolder {
			continue
		}
		bundles += file.Bundles
		for _, target := range file.Targets {
			objects[target.ID] += target.Objects
			versions[fmt.Sprint("v", target.Versions[0])] += target.Objects
			kernels = strconv.Itoa(target.Kernels)
		}
	}
	sums = tally{Bundles: strconv.Itoa(bundles), Targets: formatCounts(objects), ObjectVersions: formatCounts(versions)}
	return sums, kernels
}

func formatCounts(counts map[string]int) string {
	if len(counts) == 0 {
		return "-"
	}
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(key, "=", counts[key]))
	}
	return strings.Join(parts, " ")
}

func TestCorpusAgreesWithItsCensus(t *testing.T) {
	for _, name := range []string{"debian12", "debian13", "sid"} {
		set := openCorpus(t, name)
		for _, deep := range []bool{false, true} {
			result := runJSON[scanResult](t, "scan", "--root", set.root, "/", fmt.Sprint("--deep=", deep))
			testenv.Equal(t, "errors", len(result.Errors), 0)
			for _, row := range set.census {
				compareWithCensus(t, result, row, deep)
			}
		}
	}
}

func compareWithCensus(t *testing.T, result scanResult, row map[string]string, deep bool) {
	if row["format"] == "tensile-shared" {
		return // these files hold no code
	}
	if row["format"] == "embedded-elf" && !deep {
		return
	}
	_, processor, _ := strings.Cut(strings.Fields(row["detail"])[0], "processor=")
	got, kernels := result.count("/"+row["path"], processor)
	want := tally{Bundles: row["bundles"], Targets: row["targets"], ObjectVersions: row["object_versions"]}
	testenv.Equal(t, row["path"]+" "+processor, got, want)

	_, wantKernels, counted := strings.Cut(row["detail"], "kernels_per_target=")
	if counted && deep {
		testenv.Equal(t, row["path"]+" kernels", kernels, wantKernels)
	}
}

func TestCorpusVerdicts(t *testing.T) {
	loads := func(name, match string) component { return component{Name: name, Verdict: "loads", Match: match} }
	fails := func(name, match string) component { return component{Name: name, Verdict: "fails", Match: match} }
	for _, c := range []struct {
		set, gpu, verdict string
		among             []component
	}{
		{set: "debian12", gpu: "gfx1030", verdict: "loads", among: []component{loads("rocsparse", "exact")}},
		{set: "debian12", gpu: "gfx1036", verdict: "fails", among: []component{fails("rocsparse", "stepping")}},
		{set: "debian13", gpu: "gfx1036", verdict: "loads", among: []component{loads("rocblas", "stepping")}},
		{set: "debian13", gpu: "mi210", verdict: "loads", among: []component{loads("rocblas", "exact")}},
		{set: "sid", gpu: "gfx90a:xnack+", verdict: "loads", among: []component{loads("rocblas", "exact")}},
		{set: "sid", gpu: "gfx1010", verdict: "loads", among: []component{loads("rocblas", "exact")}},
		{set: "sid", gpu: "gfx1036", verdict: "fails", among: []component{fails("rocblas", "stepping")}},
		{
			set: "sid", gpu: "gfx1030", verdict: "loads",
			among: []component{fails("hipblaslt", "none"), loads("rocblas", "exact")},
		},
		{
			set: "sid", gpu: "gfx1201", verdict: "fails",
			among: []component{loads("hipblaslt", "exact"), fails("rocblas", "none")},
		},
	} {
		set := openCorpus(t, c.set)
		if !set.current {
			continue
		}
		result := check(t, "--root", set.root, "--gpu", c.gpu)
		testenv.Equal(t, c.set+" on "+c.gpu, result.Verdict, c.verdict)
		components := result.Hosts[0].GPUs[0].Components
		for _, want := range c.among {
			if !slices.Contains(components, want) {
				t.Errorf("%s on %s: %v is not among %v", c.set, c.gpu, want, components)
			}
		}
	}
}

func TestWhatSidLosesAndRisks(t *testing.T) {
	sid := openCorpus(t, "sid")
	if !sid.current {
		t.Skip("sid has moved on")
	}
	diff := runJSON[struct{ Lost []string }](t, "diff", testenv.Corpus(t, "debian13"), sid.root)
	testenv.Equal(t, "lost", diff.Lost, []string{
		"gfx902", "gfx909", "gfx90c", "gfx1011", "gfx1012", "gfx1013",
		"gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036",
	})

	out, _ := try(t, testenv.Program(t), "check", "--root", sid.root, "--deep",
		"--gpu", "gfx1103", "--env", "HSA_OVERRIDE_GFX_VERSION=11.0.0", "/usr/lib/x86_64-linux-gnu/librocblas.so.4")
	mustContain(t, unwrap(out), "at-risk", "16 of the 17993 kernels")
}

// startRegistry starts an empty image registry, and returns its address.
func startRegistry(t *testing.T) string {
	quiet := registry.Logger(log.New(io.Discard, "", 0))
	onDisk := registry.WithBlobHandler(registry.NewDiskBlobHandler(t.TempDir()))
	server := httptest.NewServer(registry.New(quiet, onDisk))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// packEveryWay is a script that packs the tree $0 with the usual tools, into the folder $1 and as the image $2.
const packEveryWay = `cd "$1"
	umoci init --layout oci
	umoci new --image oci:x
	umoci insert --image oci:x "$0" /
	skopeo --insecure-policy copy -q --dest-tls-verify=false oci:oci:x "$2"
	skopeo --insecure-policy copy -q oci:oci:x docker-archive:saved.tar

	mkdir -p package/DEBIAN
	cp -a "$0"/. package
	printf 'Package: all\nVersion: 1\nArchitecture: amd64\nMaintainer: x\nDescription: x\n' > package/DEBIAN/control
	dpkg-deb -Zzstd -z1 -b package all.deb

	rm -r package/DEBIAN
	cd package
	zip -q -1 -fz -y -r ../all.whl .`

type judgement struct {
	Verdict    string
	Components []component
}

// judgeOnFourGPUs returns an artifact's judgement by the name of each GPU.
func judgeOnFourGPUs(t *testing.T, artifact string) map[string]judgement {
	gpus := []string{"gfx1036", "gfx90a", "gfx942", "gfx1010"}
	args := []string{artifact}
	for _, gpu := range gpus {
		args = append(args, "--gpu", gpu)
	}
	judgements := map[string]judgement{}
	for i, host := range check(t, args...).Hosts {
		judgements[gpus[i]] = judgement{Verdict: host.Verdict, Components: host.GPUs[0].Components}
	}
	return judgements
}

func TestEveryFormGetsTheFoldersVerdicts(t *testing.T) {
	root := testenv.Corpus(t, "debian13")
	dir := t.TempDir()
	reference := "docker://" + startRegistry(t) + "/rocm:13"
	testenv.Run(t, "sh", "-ec", packEveryWay, root, dir, reference)

	want := judgeOnFourGPUs(t, root)
	for gpu, rocblas := range map[string]component{
		"gfx1036": {Name: "rocblas", Verdict: "loads", Match: "stepping"},
		"gfx942":  {Name: "rocblas", Verdict: "fails", Match: "none"},
	} {
		testenv.Equal(t, "the folder on "+gpu, want[gpu].Verdict, rocblas.Verdict)
		testenv.Equal(t, "its first component on "+gpu, want[gpu].Components[0], rocblas)
	}

	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	for _, form := range []string{reference, dir + "/oci", dir + "/saved.tar", dir + "/all.deb", dir + "/all.whl"} {
		testenv.Equal(t, form, judgeOnFourGPUs(t, form), want)
	}
	_, status := try(t, "timeout", "--preserve-status", "-s", "INT", "0.5", testenv.Program(t), "scan", dir+"/oci")
	testenv.Equal(t, "status after Ctrl-C", status, exitInterrupted)
	testenv.Equal(t, "temporary files left", len(testenv.Must(os.ReadDir(temporary))), 0)
}
