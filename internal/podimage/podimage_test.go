package podimage

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/archives"
	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/internal/unpack"
	"github.com/gpu-agent/gpu-agent/software"
)

func TestAMovedTagIsSeenAtOnce(t *testing.T) {
	registry := newFakeRegistry(t)
	reader := readerOf(t, registry.host)
	old := imageFor("gfx90a")
	image := registry.push(t, "app:1", old)
	before := read(t, reader, Request{Image: image})
	testenv.Equal(t, "digest", before.Digest, testenv.Must(old.Digest()).String())
	expectVerdict(t, before, "gfx90a", compat.Loads)

	registry.push(t, "app:1", imageFor("gfx942"))
	after := read(t, reader, Request{Image: image})
	expectVerdict(t, after, "gfx90a", compat.Fails)
	testenv.Equal(t, "the keys differ", after.Key != before.Key, true)

	pinned := read(t, reader, Request{Image: image + "@" + before.Digest})
	testenv.Equal(t, "the key with tag and digest", pinned.Key, before.Key)
	testenv.Equal(t, "scans", reader.Scans(), 2)
}

func TestAKnownImageCostsOneManifestRequest(t *testing.T) {
	registry := newFakeRegistry(t)
	reader := readerOf(t, registry.host)
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add:        imageFor("gfx90a"),
		Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "amd64"}},
	})
	testenv.Check(t, remote.WriteIndex(testenv.Must(name.ParseReference(registry.pushHost+"/app:1")), index))
	request := Request{Image: registry.host + "/app:1", Platform: "linux/amd64", Env: map[string]string{"RANK": "0"}}
	first := read(t, reader, request)
	registry.takePaths()

	request.Env = map[string]string{"RANK": "1"}
	testenv.Equal(t, "key", read(t, reader, request).Key, first.Key)
	testenv.Equal(t, "requests", registry.takePaths(), []string{"/v2/", "/v2/app/manifests/1"})
	testenv.Equal(t, "scans", reader.Scans(), 1)

	request.Platform = "linux/arm64"
	_ = expectError(t, reader, request, "linux/arm64")
}

func TestThePodsVariablesLieOverTheImages(t *testing.T) {
	t.Setenv(software.EnvHIPMask, "-1")
	registry := newFakeRegistry(t)
	reader := readerOf(t, registry.host)
	image := registry.push(t, "app:1", imageFor("gfx1030", "HSA_OVERRIDE_GFX_VERSION=10.3.0", "TOKEN=secret"))

	plain := read(t, reader, Request{Image: image})
	expectVerdict(t, plain, "gfx1030", compat.Loads)

	env := map[string]string{software.EnvOverride: "11.0.0", "hsa_xnack": "1"}
	overridden := read(t, reader, Request{Image: image, Env: env})
	expectVerdict(t, overridden, "gfx1030", compat.Fails)
	testenv.Equal(t, "the image's", plain.Stack.Env, map[string]string{software.EnvOverride: "10.3.0"})
	testenv.Equal(t, "the pod's", overridden.Stack.Env, map[string]string{software.EnvOverride: "11.0.0"})
	testenv.Equal(t, "the keys differ", overridden.Key != plain.Key, true)
	testenv.Equal(t, "scans for a variable of the runtime", reader.Scans(), 1)

	env = map[string]string{"ROCBLAS_TENSILE_LIBPATH": "/no where,HSA_XNACK=1"}
	expectVerdict(t, read(t, reader, Request{Image: image, Env: env}), "gfx1030", compat.Fails)
}

func TestTheStackIsThatOfTheCommand(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	registry := newFakeRegistry(t)
	image := registry.push(t, "app:1", imageFor("gfx90a", "LD_LIBRARY_PATH=/a"))
	env := map[string]string{"LD_LIBRARY_PATH": "/opt/rocm/lib", "HSA_XNACK": "1", "HIP_VISIBLE_DEVICES": "0"}
	result := read(t, readerOf(t, registry.host), Request{Image: image, Env: env})

	want, err := gpuagent.Inspect(t.Context(), []string{"docker://" + registry.host + "/app@" + result.Digest},
		archives.Read(archives.WithoutCache()), gpuagent.ForAnotherMachine(),
		gpuagent.WithEnv("LD_LIBRARY_PATH=/opt/rocm/lib", "HSA_XNACK=1", "HIP_VISIBLE_DEVICES=0"))
	testenv.Check(t, err)
	testenv.Equal(t, "stack", result.Stack, want)
}

// A variable that the resolver reads and the cache's key lacks would give one pod the stack of another.
func TestEveryVariableThatIsReadIsInTheKey(t *testing.T) {
	lookup := regexp.MustCompile(`[eE]nv\[("\w+")\]`)
	found := 0
	for _, folder := range []string{"inventory", "ldso"} {
		for _, file := range testenv.Must(filepath.Glob(testenv.Repo("internal", folder, "*.go"))) {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			for _, match := range lookup.FindAllStringSubmatch(string(testenv.Must(os.ReadFile(file))), -1) {
				found++
				variable := testenv.Must(strconv.Unquote(match[1]))
				// CONDA_PREFIX is read only in the search for installed software.
				if !inspect.ChoosesFiles(variable) && variable != "CONDA_PREFIX" {
					t.Errorf("%s reads %s, which inspect.ChoosesFiles lacks", file, variable)
				}
			}
		}
	}
	testenv.Equal(t, "some were found", found > 0, true)
}

func TestAHugeConfigurationIsNotRead(t *testing.T) {
	registry := newFakeRegistry(t)
	image := registry.push(t, "app:1", specimen.Image([]string{"A=" + strings.Repeat("a", 8<<20)}))
	_ = expectError(t, readerOf(t, registry.host), Request{Image: image}, "past the limit")
}

func TestABadConfigIsRefused(t *testing.T) {
	for what, config := range map[string]Config{
		"a URL":         {Registries: []string{"https://r.example"}},
		"an empty host": {Registries: []string{""}},
		"an option":     {Access: unpack.Settings{PlainHTTP: []string{"a/b"}}},
		"a number":      {ScansAtOnce: -1},
	} {
		_, err := NewReader(config)
		testenv.Equal(t, what+" is refused", err != nil, true)
	}
}
