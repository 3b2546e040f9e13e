package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
)

func artifactsIn(t *testing.T, args ...string) []software.Artifact {
	t.Helper()
	var report struct{ Artifacts []software.Artifact }
	got := try(t, append(args, "-o", "json")...)
	if err := json.Unmarshal([]byte(got.Out), &report); err != nil {
		t.Fatalf("gpu-agent %q: %v: %+v", args, err, got)
	}
	return report.Artifacts
}

func hashed(name, content string) software.Artifact {
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content)))
	return software.Artifact{Name: name, Digest: digest, DigestOf: "file"}
}

func TestOnlyArchivesHaveDigests(t *testing.T) {
	files := libraryFor("gfx90a")
	tree := files.With(specimen.Tree{"a.whl": files.Zip(), "b.deb": files.Deb("b", "1"), "cut.whl": files.Zip()[:100]})
	t.Chdir(tree.With(specimen.Tree{"folder/c.deb": tree["b.deb"]}).Dir(t))
	wheel := hashed("a.whl", tree["a.whl"])
	deb := hashed("b.deb", tree["b.deb"])

	testenv.Equal(t, "scan", artifactsIn(t, "scan", "libk.so", "b.deb", "cut.whl", "a.whl"),
		[]software.Artifact{{Name: "libk.so"}, deb, {Name: "cut.whl"}, wheel})
	testenv.Equal(t, "check", artifactsIn(t, "check", "--gpu", "gfx90a", "a.whl"), []software.Artifact{wheel})
	testenv.Equal(t, "diff", artifactsIn(t, "diff", "folder", "b.deb"), []software.Artifact{{Name: "folder"}, deb})
}

func TestADigestIsStoredWithTheFacts(t *testing.T) {
	store := t.TempDir()
	t.Setenv(testenv.CacheVariable, store)
	content := libraryFor("gfx90a").Zip()
	wheel := specimen.Write(t, t.TempDir()+"/a.whl", content)
	want := []software.Artifact{hashed(wheel, content)}
	_, hex, _ := strings.Cut(want[0].Digest, ":")

	// A file that has only just changed is not stored.
	var entry string
	testenv.Eventually(t, func() error {
		output(t, "scan", wheel)
		entries := testenv.Must(filepath.Glob(store + "/*"))
		if len(entries) == 0 {
			return os.ErrNotExist
		}
		entry = entries[0]
		return nil
	})
	testenv.Equal(t, "hashed for text", strings.Contains(specimen.Read(t, entry), hex), false)
	testenv.Equal(t, "beside stored facts", artifactsIn(t, "scan", wheel), want)

	written := testenv.Must(os.Stat(entry))
	testenv.Equal(t, "from the store", artifactsIn(t, "scan", wheel), want)
	testenv.Equal(t, "the entry was left alone", os.SameFile(testenv.Must(os.Stat(entry)), written), true)

	specimen.Write(t, entry, strings.Replace(specimen.Read(t, entry), hex, strings.Repeat("0", len(hex)), 1))
	testenv.Equal(t, "with a damaged entry", artifactsIn(t, "scan", wheel), want)

	content = libraryFor("gfx942").Zip()
	specimen.Write(t, wheel, content)
	testenv.Equal(t, "once changed", artifactsIn(t, "scan", wheel), []software.Artifact{hashed(wheel, content)})
}

func TestAURLHasADigestOnlyIfAllOfItWasFetched(t *testing.T) {
	content := libraryFor("gfx90a").Zip()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/whole.whl" {
			fmt.Fprint(w, content)
			return
		}
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, request, "", time.Time{}, strings.NewReader(content))
	}))
	defer server.Close()
	whole := server.URL + "/whole.whl"
	ranges := server.URL + "/ranges.whl"
	stated := "#sha256=" + strings.TrimPrefix(hashed("", content).Digest, "sha256:")
	for url, want := range map[string]software.Artifact{
		whole + "?token=secret": hashed(whole, content),
		ranges:                  {Name: ranges},
		ranges + stated:         hashed(ranges, content),
	} {
		testenv.Equal(t, url, artifactsIn(t, "scan", url), []software.Artifact{want})
	}
}

func TestAnImageHasItsManifestsDigest(t *testing.T) {
	t.Setenv(testenv.CacheVariable, t.TempDir())
	images := startTestRegistry(t)
	images.push(t, "app:1", "gfx90a")
	image := "docker://" + images.host + "/app:1"
	manifest := testenv.Must(testenv.Get("http://" + images.host + "/v2/app/manifests/1"))
	want := hashed(image, manifest)
	want.DigestOf = "manifest"

	testenv.Equal(t, "read", artifactsIn(t, "scan", image), []software.Artifact{want})
	testenv.Equal(t, "stored", artifactsIn(t, "scan", image), []software.Artifact{want})
	output(t, "attach", image)
	t.Setenv(testenv.CacheVariable, t.TempDir())
	testenv.Equal(t, "attached", artifactsIn(t, "check", "--gpu", "gfx90a", image), []software.Artifact{want})
}
