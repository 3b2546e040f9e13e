package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/limits"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
)

// blobStore is where the parts of an image lie, by their digests. What it gives has been verified.
type blobStore interface {
	document(digest v1.Hash) ([]byte, error)
	layer(descriptor v1.Descriptor) (facts.Layer, error)
}

// rememberingStore is a blobStore that has the facts of some layers without reading them.
type rememberingStore interface {
	// knownLayer returns an archive of that one layer, or nil.
	knownLayer(descriptor v1.Descriptor) *facts.Archive
}

// platform returns the platform to take from an index.
func (r *reader) platform() (*v1.Platform, error) {
	return v1.ParsePlatform(cmp.Or(r.opts.Platform, "linux/"+runtime.GOARCH))
}

// imageInIndex reads the one image for our platform.
func (r *reader) imageInIndex(index []byte, store blobStore) (*facts.Archive, error) {
	manifests, err := listManifests(index, store)
	if err != nil {
		return nil, err
	}
	manifests, err = withoutOtherArtifacts(manifests, store)
	if err != nil {
		return nil, err
	}
	platform, err := r.platform()
	if err != nil {
		return nil, err
	}
	digest, err := chooseManifest(manifests, platform)
	if err != nil {
		return nil, err
	}
	return r.image(digest, store)
}

// listManifests returns the images of an index, which may hold further indexes.
func listManifests(index []byte, store blobStore) ([]v1.Descriptor, error) {
	var images []v1.Descriptor
	entries := 0
	for pending := [][]byte{index}; len(pending) > 0; pending = pending[1:] {
		parsed, err := v1.ParseIndexManifest(bytes.NewReader(pending[0]))
		if err != nil {
			return nil, fmt.Errorf("the image index: %w", err)
		}
		entries += len(parsed.Manifests)
		if err := limits.Check("the number of entries of the image index", entries, limits.Layers); err != nil {
			return nil, err
		}
		for _, entry := range parsed.Manifests {
			if !entry.MediaType.IsIndex() {
				images = append(images, entry)
				continue
			}
			nested, err := store.document(entry.Digest)
			if err != nil {
				return nil, err
			}
			pending = append(pending, nested)
		}
	}
	return images, nil
}

// chooseManifest prefers an image of exactly the wanted variant to one that merely suits it.
func chooseManifest(images []v1.Descriptor, wanted *v1.Platform) (v1.Hash, error) {
	exact := map[v1.Hash]bool{}
	suitable := map[v1.Hash]bool{}
	var others []string
	for _, image := range images {
		switch {
		case image.Platform != nil && !image.Platform.Satisfies(*wanted):
			others = append(others, image.Platform.String())
		case image.Platform == nil || image.Platform.Variant == wanted.Variant:
			exact[image.Digest] = true
		default:
			suitable[image.Digest] = true
		}
	}
	if len(exact) > 0 {
		suitable = exact
	}
	if len(suitable) > 1 {
		return v1.Hash{}, fmt.Errorf("%w for %s: save the one that you mean by itself", errManyImages, wanted)
	}
	for digest := range suitable {
		return digest, nil
	}
	return v1.Hash{}, errOtherPlatform(wanted, others...)
}

func errOtherPlatform(wanted *v1.Platform, others ...string) error {
	const message = "it has no image for %s, only for [%s]: " + phrase.ChoosePlatform
	return fmt.Errorf(message, wanted, strings.Join(others, ", "))
}

// image reads the image whose manifest has a digest.
func (r *reader) image(digest v1.Hash, store blobStore) (*facts.Archive, error) {
	data, err := store.document(digest)
	if err != nil {
		return nil, err
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("the image's manifest: %w", err)
	}
	if err := checkIsImage(manifest); err != nil {
		return nil, err
	}
	data, err = store.document(manifest.Config.Digest)
	if err != nil {
		return nil, err
	}
	config, err := r.imageConfig(data)
	if err != nil {
		return nil, err
	}
	archive, err := r.manifestLayers(config, manifest.Layers, store)
	if err != nil {
		return nil, err
	}
	archive.Digest = facts.Digest{Value: digest.String(), OfManifest: true}
	return archive, nil
}

// manifestLayers reads each layer that is not known yet, and only once if the manifest repeats it.
func (r *reader) manifestLayers(
	config *v1.ConfigFile, listed []v1.Descriptor, store blobStore,
) (*facts.Archive, error) {
	if err := limits.Check("the number of layers", len(listed), limits.Layers); err != nil {
		return nil, err
	}
	firstUse := map[v1.Hash]int{}
	for i, layer := range slices.Backward(listed) {
		firstUse[layer.Digest] = i
	}
	known := r.knownLayers(listed, firstUse, store)
	archive, err := r.imageLayers(config, len(listed), func(i int) (facts.Layer, error) {
		switch {
		case firstUse[listed[i].Digest] != i:
			return nil, nil
		case known[i] != nil:
			return known[i].Layers[0], nil
		}
		return store.layer(listed[i])
	})
	if err != nil {
		return nil, err
	}
	for i, layer := range listed {
		first := firstUse[layer.Digest]
		if first == i {
			continue
		}
		archive.Layers[i] = archive.Layers[first]
		if err := r.countAgain(archive.Layers[i]); err != nil {
			return nil, err
		}
	}
	return archive, nil
}

// countAgain holds a repeated layer to the limits, since it is laid over the others each time.
func (r *reader) countAgain(members facts.Layer) error {
	for _, member := range members {
		if err := r.checkNames(member.Path, member.Link); err != nil {
			return err
		}
	}
	return nil
}

// knownLayers returns the layers that need no reading, by their places, and announces the bytes of the rest.
func (r *reader) knownLayers(listed []v1.Descriptor, firstUse map[v1.Hash]int, store blobStore) []*facts.Archive {
	known := make([]*facts.Archive, len(listed))
	memory, remembers := store.(rememberingStore)
	if !remembers {
		return known // the layers lie in one file, whose size has been announced
	}
	var group errgroup.Group
	group.SetLimit(layersAtOnce())
	for _, i := range slices.Sorted(maps.Values(firstUse)) {
		group.Go(func() error {
			known[i] = memory.knownLayer(listed[i])
			if known[i] == nil {
				r.announce(listed[i].Size)
			}
			return nil
		})
	}
	_ = group.Wait() // none of them fails
	return known
}

func layersAtOnce() int { return min(runtime.GOMAXPROCS(0), 4) }

// imageConfig parses an image's configuration, and refuses a platform other than the one asked for.
func (r *reader) imageConfig(data []byte) (*v1.ConfigFile, error) {
	config, err := v1.ParseConfigFile(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("the image's configuration: %w", err)
	}
	// Docker's form of a saved image has no media types to go by.
	if config.OS == "" && config.RootFS.Type == "" && len(config.RootFS.DiffIDs) == 0 {
		return nil, errors.New("it is not a container image: its configuration names no system and no layers")
	}
	if err := r.checkPlatform(config.Platform()); err != nil {
		return nil, err
	}
	return config, nil
}

// checkPlatform refuses a platform other than the one asked for. An image may state none.
func (r *reader) checkPlatform(actual *v1.Platform) error {
	wanted, err := r.platform()
	if err != nil {
		return err
	}
	if r.opts.Platform == "" || actual == nil {
		return nil
	}
	// Configurations often leave out the variant that their index states.
	if actual.OS != wanted.OS || actual.Architecture != wanted.Architecture {
		return errOtherPlatform(wanted, actual.String())
	}
	return nil
}

// imageLayers reads the layers side by side. A layer may delete or replace any file below it, so
// an image with one bad layer gives no files at all, and the others are called off.
func (r *reader) imageLayers(
	config *v1.ConfigFile, count int, read func(i int) (facts.Layer, error),
) (*facts.Archive, error) {
	if err := limits.Check("the number of layers", count, limits.Layers); err != nil {
		return nil, err
	}
	layers := make([]facts.Layer, count)
	var group errgroup.Group
	group.SetLimit(layersAtOnce())
	for i := range layers {
		group.Go(func() error {
			if err := r.ctx.Err(); err != nil {
				return err
			}
			var err error
			layers[i], err = read(i)
			if err != nil {
				r.callOff(fmt.Errorf("layer %d: %w", i+1, explainCut(err)))
			}
			return err
		})
	}
	if group.Wait() != nil {
		return nil, context.Cause(r.ctx)
	}
	return &facts.Archive{Layers: layers, Image: &facts.Image{Env: config.Config.Env}}, nil
}

// layerMembers reads a layer whose digest the caller verifies. The digest proves it whole, so it
// needs no end mark, which some builders leave out, and it may have more data behind that mark.
func (r *reader) layerMembers(stream *tarStream) (facts.Layer, error) {
	system := *r
	system.opensArchives = false // the archives in an image are not installed
	members, err := system.tarMembers(stream)
	if errors.Is(err, errNoEnd) || errors.Is(err, errAfterEnd) {
		return members, nil
	}
	return members, err
}
