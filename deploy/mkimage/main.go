// Command mkimage writes an OCI layout whose one image index holds the binary for each
// architecture. deploy/release runs it from the repository's root.
//
//	mkimage DIR VERSION ARCH=BINARY...
package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	if err := write(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "mkimage:", err)
		os.Exit(1)
	}
}

func write(args []string) error {
	if len(args) < 3 {
		return errors.New("usage: mkimage DIR VERSION ARCH=BINARY")
	}
	var index v1.ImageIndex = empty.Index
	for _, arg := range args[2:] {
		arch, binary, _ := strings.Cut(arg, "=")
		image, err := build(args[1], arch, binary)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	dir, err := layout.Write(args[0], empty.Index)
	if err != nil {
		return err
	}
	return dir.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": args[1]}))
}

func build(version, arch, binary string) (v1.Image, error) {
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	errs := []error{w.WriteHeader(&tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777})}
	for _, f := range []struct {
		name, source string
		mode         int64
	}{{"gpu-agent", binary, 0o755}, {"LICENSE", "LICENSE", 0o644}, {"NOTICE", "NOTICE", 0o644}} {
		data, err := os.ReadFile(f.source)
		errs = append(errs, err, w.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(data))}))
		_, err = w.Write(data)
		errs = append(errs, err)
	}
	if err := errors.Join(append(errs, w.Close())...); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil },
		tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
		Entrypoint: []string{"/gpu-agent"}, User: "65532:65532",
		Labels: map[string]string{"org.opencontainers.image.version": version, "org.opencontainers.image.licenses": "Apache-2.0"},
	}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}
