package e2e

import (
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func sha256OfFile(path string) string {
	return fmt.Sprintf("%x", sha256.Sum256(testenv.Must(os.ReadFile(path))))
}

// testChecksums checks that SHA256SUMS covers every other file of a release.
func testChecksums(t *testing.T, dist string) {
	want := map[string]string{}
	for _, file := range testenv.Must(os.ReadDir(dist)) {
		if file.Name() != "SHA256SUMS" {
			want[file.Name()] = sha256OfFile(dist + "/" + file.Name())
		}
	}
	got := map[string]string{}
	for line := range strings.Lines(specimen.Read(t, dist+"/SHA256SUMS")) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		got[name] = sum
	}
	testenv.Equal(t, "SHA256SUMS", got, want)
}

// sbom is the part of a CycloneDX document that the tests read.
type sbom struct {
	Metadata struct {
		Component  struct{ PURL string }
		Properties []sbomProperty
	}
	Components []struct{ Name, Version string }
}

type sbomProperty struct{ Name, Value string }

func readSBOM(t *testing.T, dist, program, arch string) sbom {
	var document sbom
	text := specimen.Read(t, dist+"/"+program+"-linux-"+arch+".cdx.json")
	testenv.Check(t, json.Unmarshal([]byte(text), &document))
	return document
}

func testSBOMs(t *testing.T, dist string) {
	for _, arch := range []string{"amd64", "arm64"} {
		for _, program := range []string{"gpu-agent", "gpu-agent-helper", "gpu-placer"} {
			subject := readSBOM(t, dist, program, arch).Metadata.Component.PURL
			mustContain(t, subject, "goarch="+arch, "#cmd/"+program)
		}
		expectSBOMDescribes(t, readSBOM(t, dist, "gpu-agent", arch), dist+"/gpu-agent-linux-"+arch)
	}
}

// expectSBOMDescribes compares an SBOM with what the Go linker recorded in a binary.
func expectSBOMDescribes(t *testing.T, document sbom, binary string) {
	digest := sbomProperty{Name: "cdx:gomod:binary:hash:SHA-256", Value: sha256OfFile(binary)}
	if !slices.Contains(document.Metadata.Properties, digest) {
		t.Errorf("the SBOM lacks the digest of %s", binary)
	}

	build := testenv.Must(buildinfo.ReadFile(binary))
	want := map[string]string{"std": build.GoVersion}
	for _, module := range build.Deps {
		want[module.Path] = module.Version
	}
	got := map[string]string{}
	for _, component := range document.Components {
		got[component.Name] = component.Version
	}
	testenv.Equal(t, "the modules of "+binary, got, want)
}

func TestTagOfAnotherVersionIsNotBuilt(t *testing.T) {
	dist := t.TempDir()
	out, status := try(t, "env", "RELEASE_TAG=v0.0.0", "bash", testenv.Repo("deploy", "release"), dist)
	mustContain(t, out, "the tag is v0.0.0, but the chart's appVersion is")
	testenv.Equal(t, "status", status, 1)
	testenv.Equal(t, "files", len(testenv.Must(os.ReadDir(dist))), 0)
}
