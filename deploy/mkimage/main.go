// Command mkimage writes an OCI layout whose one image index holds the programs for each
// architecture, from a folder of each. deploy/release runs it from the repository's root.
//
//	mkimage DIR VERSION ARCH=FOLDER...
package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// repository is the chart's default, so that a node that has imported the image needs no registry.
const repository = "registry.example/gpu-agent"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "mkimage:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 3 {
		return errors.New("usage: mkimage DIR VERSION ARCH=FOLDER")
	}
	dir, version, folders := args[0], args[1], args[2:]

	var index v1.ImageIndex = empty.Index
	for _, arg := range folders {
		arch, folder, _ := strings.Cut(arg, "=")
		image, err := buildImage(version, arch, folder)
		if err != nil {
			return err
		}
		descriptor := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: descriptor})
	}
	oci, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	names := map[string]string{
		"org.opencontainers.image.ref.name": version,
		// containerd, Docker and Podman give an image this name when they import it.
		"io.containerd.image.name": repository + ":" + version,
	}
	return oci.AppendIndex(index, layout.WithAnnotations(names))
}

func buildImage(version, arch, folder string) (v1.Image, error) {
	layer, err := buildLayer(folder)
	if err != nil {
		return nil, err
	}
	image := mutate.MediaType(empty.Image, types.OCIManifestSchema1)
	image = mutate.ConfigMediaType(image, types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/gpu-agent"},
			Env:        []string{"PATH=/"}, // where the programs are
			User:       "65532:65532",
			Labels: map[string]string{
				"org.opencontainers.image.version":  version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// buildLayer returns the image's one layer: the programs, their licence, certificate authorities and
// an empty /tmp. The chart mounts parts of the host below /host, where sys is the container's own.
func buildLayer(folder string) (v1.Layer, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	err := errors.Join(
		w.WriteHeader(&tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}),
		addFolders(w, "etc/", "etc/ssl/", "etc/ssl/certs/", "host/"),
		addData(w, "etc/ssl/certs/ca-certificates.crt", authorities(), 0o644),
		w.WriteHeader(&tar.Header{Name: "host/sys", Typeflag: tar.TypeSymlink, Linkname: "../sys", Mode: 0o777}),
		addFile(w, "gpu-agent-helper", filepath.Join(folder, "gpu-agent-helper"), 0o755),
		addFile(w, "gpu-agent", filepath.Join(folder, "gpu-agent"), 0o755),
		addFile(w, "gpu-placer", filepath.Join(folder, "gpu-placer"), 0o755),
		addFile(w, "LICENSE", "LICENSE", 0o644),
		addFile(w, "NOTICE", "NOTICE", 0o644),
		w.Close())
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
}

// authorities returns Mozilla's certificate authorities as PEM. As a file, they cost gpu-agent nothing
// until it opens a TLS connection. Those that are trusted only on a condition are left out, since PEM
// cannot state one.
func authorities() []byte {
	var text []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

func addFolders(w *tar.Writer, names ...string) error {
	for _, name := range names {
		if err := w.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeDir, Mode: 0o755}); err != nil {
			return err
		}
	}
	return nil
}

func addFile(w *tar.Writer, name, source string, mode int64) error {
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	return addData(w, name, data, mode)
}

// addData writes a file without an owner or times, so that builds are reproducible.
func addData(w *tar.Writer, name string, data []byte, mode int64) error {
	if err := w.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(data))}); err != nil {
		return err
	}
	_, err := w.Write(data)
	return err
}
