package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sync/errgroup"

	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// LoadRemote reads an image from a registry, with the credentials of Docker or Podman.
func (l *Loader[T]) LoadRemote(ctx context.Context, reference string) (*Image, error) {
	ref, err := name.ParseReference(reference)
	if err != nil {
		return nil, err
	}
	platform, err := v1.ParsePlatform(l.Platform)
	if err != nil {
		return nil, err
	}
	image, err := remote.Image(ref, remote.WithContext(ctx), remote.WithPlatform(*platform), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return nil, err
	}
	return l.image(ctx, image)
}

// LoadLayout reads the image in an OCI layout folder.
func (l *Loader[T]) LoadLayout(ctx context.Context, dir string) (*Image, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	manifest, err := index.RawManifest()
	if err != nil {
		return nil, err
	}
	digest, err := l.choose(manifest, layout.Path(dir).Bytes)
	if err != nil {
		return nil, err
	}
	return l.fromManifest(ctx, digest, layout.Path(dir).Bytes, func(d v1.Descriptor) ([]member[T], error) {
		blob, err := layout.Path(dir).Blob(d.Digest)
		if err != nil {
			return nil, err
		}
		defer blob.Close()
		read := &counter{r: blob}
		members, err := l.layer(ctx, read)
		return members, cmp.Or(err, checkSize(read.n.Load(), d))
	})
}

func (l *Loader[T]) image(ctx context.Context, image v1.Image) (*Image, error) {
	digest, err := image.Digest()
	if err != nil {
		return nil, err
	}
	document := func(h v1.Hash) ([]byte, error) {
		if h == digest {
			return image.RawManifest()
		}
		return image.RawConfigFile()
	}
	return l.fromManifest(ctx, digest, document, func(d v1.Descriptor) ([]member[T], error) {
		layer, err := image.LayerByDigest(d.Digest)
		if err != nil {
			return nil, err
		}
		blob, err := layer.Compressed()
		if err != nil {
			return nil, err
		}
		defer blob.Close()
		return l.layer(ctx, blob) // which the registry's client verifies
	})
}

func checkSize(size int64, d v1.Descriptor) error {
	if size != d.Size {
		return fmt.Errorf("it has %d bytes, and the manifest says %d: %w", size, d.Size, io.ErrUnexpectedEOF)
	}
	return nil
}

// layer reads a layer. Some image builders leave out its end mark.
func (l *Loader[T]) layer(ctx context.Context, blob io.Reader) ([]member[T], error) {
	members, err := l.tar(ctx, blob)
	if errors.Is(err, errNoEnd) {
		err = nil
	}
	return members, err
}

type documents func(v1.Hash) ([]byte, error)

// choose returns the one image for our platform in an index, which may hold further indexes.
func (l *Loader[T]) choose(index []byte, document documents) (v1.Hash, error) {
	platform, err := v1.ParsePlatform(l.Platform)
	if err != nil {
		return v1.Hash{}, err
	}
	found := map[v1.Hash]bool{} // whether its variant is the one asked for
	var others []string
	for pending, seen := [][]byte{index}, 0; len(pending) > 0; pending, seen = pending[1:], seen+1 {
		manifest, err := v1.ParseIndexManifest(strings.NewReader(string(pending[0])))
		if err = errors.Join(err, limits.Check("the number of image indexes", seen+len(pending), limits.Layers)); err != nil {
			return v1.Hash{}, err
		}
		for _, d := range manifest.Manifests[:min(len(manifest.Manifests), limits.Layers)] {
			switch {
			case d.MediaType.IsIndex():
				nested, err := document(d.Digest)
				if err != nil {
					return v1.Hash{}, err
				}
				pending = append(pending, nested)
			case d.Platform != nil && !d.Platform.Satisfies(*platform):
				others = append(others, d.Platform.String())
			default:
				found[d.Digest] = d.Platform == nil || d.Platform.Variant == platform.Variant
			}
		}
	}
	if slices.Contains(slices.Collect(maps.Values(found)), true) {
		maps.DeleteFunc(found, func(_ v1.Hash, exact bool) bool { return !exact })
	}
	if len(found) > 1 {
		return v1.Hash{}, errManyImages(len(found))
	}
	for digest := range found {
		return digest, nil
	}
	return v1.Hash{}, fmt.Errorf("it has no image for %s, only for [%s]: choose with --platform", l.Platform, strings.Join(others, ", "))
}

func errManyImages(n int) error {
	return fmt.Errorf("it holds %d images: save the one that you mean by itself", n)
}

func (l *Loader[T]) fromManifest(ctx context.Context, digest v1.Hash, document documents, layer func(v1.Descriptor) ([]member[T], error)) (*Image, error) {
	data, err := document(digest)
	if err != nil {
		return nil, err
	}
	manifest, err := v1.ParseManifest(strings.NewReader(string(data)))
	if err != nil {
		return nil, err
	}
	config, err := document(manifest.Config.Digest)
	if err != nil {
		return nil, err
	}
	return l.assemble(ctx, config, len(manifest.Layers), func(i int) ([]member[T], error) { return layer(manifest.Layers[i]) })
}

// assemble reads the layers side by side, then stacks them. A layer may delete or replace any
// file below it, so an image with one bad layer gives no files at all.
func (l *Loader[T]) assemble(ctx context.Context, rawConfig []byte, count int, layer func(int) ([]member[T], error)) (*Image, error) {
	config, err := v1.ParseConfigFile(strings.NewReader(string(rawConfig)))
	if err = errors.Join(err, limits.Check("the number of layers", count, limits.Layers)); err != nil {
		return nil, err
	}
	layers := make([][]member[T], count)
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i := range layers {
		group.Go(func() (err error) {
			if err = failed.Err(); err == nil {
				layers[i], err = layer(i)
			}
			if err != nil {
				return fmt.Errorf("layer %d: %w", i+1, explain(err))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var errs []error
	for _, members := range layers {
		errs = append(errs, l.apply(members, true))
	}
	return &Image{Env: config.Config.Env}, errors.Join(errs...)
}
