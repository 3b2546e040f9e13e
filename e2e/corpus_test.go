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
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

type scanned struct {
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

// measured returns a set whose packages are those that were measured, or says that it has moved on.
func measured(t *testing.T, set string) (root string, rows []map[string]string, current bool) {
	root, current = testenv.Corpus(t, set), true
	status := specimen.Read(t, root+"/var/lib/dpkg/status")
	for _, row := range testenv.Table(t, testenv.Shared(t, "truth", "corpus.tsv")) {
		_, stanza, _ := strings.Cut(status, "Package: "+row["package"]+"\n")
		stanza, _, _ = strings.Cut(stanza, "\n\n")
		if row["set"] == set && strings.Contains(stanza, "Version: "+row["version"]+"\n") {
			rows = append(rows, row)
		} else if row["set"] == set {
			current = false
			t.Logf("%s is no longer at %s, so its row does not apply", row["package"], row["version"])
		}
	}
	return root, rows, current
}

func TestCorpusAgreesWithItsCensus(t *testing.T) {
	for _, set := range []string{"debian12", "debian13", "sid"} {
		root, rows, _ := measured(t, set)
		for _, depth := range []string{"--deep=false", "--deep"} {
			result := decode[scanned](t, "scan", "--root", root, "/", depth)
			testenv.Equal(t, "errors", len(result.Errors), 0)
			for _, row := range rows {
				if row["format"] == "tensile-shared" || row["format"] == "embedded-elf" && depth != "--deep" {
					continue
				}
				_, processor, _ := strings.Cut(strings.Fields(row["detail"])[0], "processor=")
				bundles, objects, versions, kernels := 0, map[string]int{}, map[string]int{}, "none"
				for _, f := range result.Files {
					if f.Path != "/"+row["path"] && (path.Dir(f.Path) != "/"+row["path"] || !strings.Contains(path.Base(f.Path), processor)) {
						continue
					}
					bundles += f.Bundles
					for _, target := range f.Targets {
						objects[target.ID] += target.Objects
						versions[fmt.Sprint("v", target.Versions[0])] += target.Objects
						kernels = fmt.Sprint(target.Kernels)
					}
				}
				testenv.Equal(t, row["path"]+" "+processor, []string{fmt.Sprint(bundles), counts(objects), counts(versions)}, []string{row["bundles"], row["targets"], row["object_versions"]})
				if _, want, ok := strings.Cut(row["detail"], "kernels_per_target="); ok && depth == "--deep" {
					testenv.Equal(t, row["path"]+" kernels", kernels, want)
				}
			}
		}
	}
}

func counts(all map[string]int) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		parts = append(parts, fmt.Sprint(key, "=", all[key]))
	}
	if parts == nil {
		return "-"
	}
	return strings.Join(parts, " ")
}

func TestCorpusVerdicts(t *testing.T) {
	for _, c := range [][4]string{
		{"debian13", "gfx1036", "loads", "{rocblas loads stepping}"}, {"debian13", "mi210", "loads", "{rocblas loads exact}"},
		{"debian12", "gfx1036", "fails", "{rocsparse fails stepping}"}, {"debian12", "gfx1030", "loads", "{rocsparse loads exact}"},
		{"sid", "gfx1036", "fails", "{rocblas fails stepping}"}, {"sid", "gfx1201", "fails", "{hipblaslt loads exact} {rocblas fails none}"},
		{"sid", "gfx1030", "loads", "{hipblaslt fails none} {rocblas loads exact}"}, {"sid", "gfx90a:xnack+", "loads", "{rocblas loads exact}"},
		{"sid", "gfx1010", "loads", "{rocblas loads exact}"},
	} {
		if root, _, current := measured(t, c[0]); current {
			result := check(t, "--root", root, "--gpu", c[1])
			testenv.Equal(t, c[0]+" on "+c[1], result.Verdict, c[2])
			must(t, contains(fmt.Sprint(result.Hosts[0].GPUs[0].Components), c[3]))
		}
	}
	if sid, _, current := measured(t, "sid"); current {
		lost := decode[struct{ Lost []string }](t, "diff", testenv.Corpus(t, "debian13"), sid).Lost
		testenv.Equal(t, "lost", strings.Join(lost, " "), "gfx902 gfx909 gfx90c gfx1011 gfx1012 gfx1013 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036")
		out, _ := try(t, testenv.Program(t), "check", "--root", sid, "--gpu", "gfx1103", "--env", "HSA_OVERRIDE_GFX_VERSION=11.0.0", "--deep", "/usr/lib/x86_64-linux-gnu/librocblas.so.4")
		must(t, contains(strings.Join(strings.Fields(out), " "), "at-risk", "16 of the 17993 kernels"))
	}
}

func TestEveryFormGetsTheFoldersVerdicts(t *testing.T) {
	root, dir := testenv.Corpus(t, "debian13"), t.TempDir()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0)), registry.WithBlobHandler(registry.NewDiskBlobHandler(t.TempDir()))))
	defer server.Close()
	reference := "docker://" + strings.TrimPrefix(server.URL, "http://") + "/rocm:13"
	testenv.Run(t, "sh", "-ec", `cd "$1"
		umoci init --layout oci; umoci new --image oci:x; umoci insert --image oci:x "$0" /
		skopeo --insecure-policy copy -q --dest-tls-verify=false oci:oci:x "$2"
		skopeo --insecure-policy copy -q oci:oci:x docker-archive:saved.tar
		mkdir -p package/DEBIAN; cp -a "$0"/. package
		printf 'Package: all\nVersion: 1\nArchitecture: amd64\nMaintainer: x\nDescription: x\n' > package/DEBIAN/control
		dpkg-deb -Zzstd -z1 -b package all.deb; rm -r package/DEBIAN
		cd package; zip -q -1 -fz -y -r ../all.whl .`, root, dir, reference)
	verdicts := func(artifact string) string {
		var all []any
		for _, h := range check(t, artifact, "--gpu", "gfx1036", "--gpu", "gfx90a", "--gpu", "gfx942", "--gpu", "gfx1010").Hosts {
			all = append(all, h.Verdict, h.GPUs[0].Components)
		}
		return fmt.Sprint(all)
	}
	want := verdicts(root)
	must(t, contains(want, "loads [{rocblas loads stepping}", "fails [{rocblas fails none}"))
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	for _, form := range []string{reference, dir + "/oci", dir + "/saved.tar", dir + "/all.deb", dir + "/all.whl"} {
		testenv.Equal(t, form, verdicts(form), want)
	}
	_, status := try(t, "timeout", "--preserve-status", "-s", "INT", "0.5", testenv.Program(t), "scan", dir+"/oci")
	testenv.Equal(t, "status after Ctrl-C, and files left", []int{status, len(testenv.Must(os.ReadDir(temporary)))}, []int{130, 0})
}
