package e2e

import (
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
)

func TestDigestsAreThoseOfSHA256SumAndSkopeo(t *testing.T) {
	testenv.Integration(t)
	t.Setenv(testenv.CacheVariable, t.TempDir())
	dir := t.TempDir()
	saved := dir + "/saved.tar"
	image := specimen.Image(nil, specimen.Tree{"libk.so": specimen.Lib("", "gfx90a")})
	testenv.Check(t, tarball.WriteToFile(saved, testenv.Must(name.NewTag("app:1")), image))

	var want []software.Artifact
	for _, copied := range []string{"oci:" + dir + "/layout:1", "oci-archive:" + dir + "/oci.tar"} {
		testenv.Run(t, "skopeo", "--insecure-policy", "copy", "docker-archive:"+saved, copied)
		digest := strings.TrimSpace(testenv.Run(t, "skopeo", "inspect", "--format", "{{.Digest}}", copied))
		want = append(want, software.Artifact{Name: copied, Digest: digest, DigestOf: "manifest"})
	}
	// What "docker save" wrote before Docker 25 holds no manifest that has a digest.
	for _, file := range []string{saved, testenv.Wheel(t, "hip_quant")} {
		sum := strings.Fields(testenv.Run(t, "sha256sum", file))[0]
		want = append(want, software.Artifact{Name: file, Digest: "sha256:" + sum, DigestOf: "file"})
	}
	for _, artifact := range want {
		for _, reading := range []string{"first", "second"} {
			got := runJSON[struct{ Artifacts []software.Artifact }](t, "scan", artifact.Name)
			testenv.Equal(t, "the "+reading+" reading", got.Artifacts, []software.Artifact{artifact})
		}
	}
}
