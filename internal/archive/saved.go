package archive

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// saved gathers the parts of an image from a tar file, as "docker save" and "skopeo copy" write
// them. The manifest may come last, and the file may be a compressed stream, so each part is read
// as it passes: JSON is kept, and anything else is taken for a layer.
type saved[T any] struct {
	documents map[string][]byte
	layers    map[string]func() ([]member[T], error)
	aliases   map[string]string // a layer that is used twice is a link
	sizes     map[string]int64
	bytes     int64
}

func (l *Loader[T]) tarOrImage(ctx context.Context, file *io.SectionReader) (*Image, error) {
	part := regexp.MustCompile(`^/(blobs/[a-z0-9]+/[0-9a-f]+|[0-9a-f]{64}/layer\.tar|(sha256:)?[0-9a-f]{64}(\.json|\.tar(\.[a-z]+)?)?|manifest\.json|index\.json|oci-layout)$`)
	_, inPlace := plainFile(file)
	s := saved[T]{documents: map[string][]byte{}, layers: map[string]func() ([]member[T], error){}, aliases: map[string]string{}, sizes: map[string]int64{}}
	var members []member[T]
	err := l.eachMember(ctx, file, func(h *tar.Header, content *io.SectionReader) error {
		name := clean(h.Name)
		if strings.HasPrefix(name, "/blobs/") && h.Typeflag == tar.TypeReg {
			s.sizes[name] = h.Size
		}
		switch {
		case !part.MatchString(name):
			members = append(members, l.tarMember(h, content))
		case h.Typeflag == tar.TypeSymlink:
			s.aliases[name] = path.Join(path.Dir(name), h.Linkname)
		case isJSON(content):
			s.bytes += h.Size
			if err := limits.Check("the size of the image's JSON files", s.bytes, limits.MetadataBytes); err != nil {
				return err
			}
			var err error
			s.documents[name], err = io.ReadAll(content)
			return err
		case inPlace:
			s.layers[name] = func() ([]member[T], error) { return l.layer(ctx, io.NewSectionReader(content, 0, h.Size)) }
		default:
			quiet := *l // the outer stream reports the progress
			quiet.Progress = nil
			source, _, _ := content.Outer()
			layer, err := quiet.layer(ctx, source.(*spool).rest())
			s.layers[name] = func() ([]member[T], error) { return layer, err }
		}
		return nil
	})
	isImage := len(s.layers) > 0 || s.documents["/oci-layout"] != nil
	switch {
	case errors.Is(err, tar.ErrHeader) && len(members) == 0 && !isImage:
		return nil, errors.New("it is compressed, but is no tar file: expand it and check the result")
	case !isImage:
		return nil, errors.Join(explain(err), l.apply(members, false))
	case err != nil:
		return nil, explain(err)
	}
	return l.savedImage(ctx, &s)
}

func isJSON(content io.ReaderAt) bool {
	var first [1]byte
	_, _ = content.ReadAt(first[:], 0) // an empty file is no JSON
	return first[0] == '{' || first[0] == '['
}

func (l *Loader[T]) savedImage(ctx context.Context, s *saved[T]) (*Image, error) {
	blob := func(h v1.Hash) string { return "/blobs/" + h.Algorithm + "/" + h.Hex }
	if index := s.documents["/index.json"]; index != nil {
		document := func(h v1.Hash) ([]byte, error) { return s.document(blob(h)) }
		digest, err := l.choose(index, document)
		if err != nil {
			return nil, err
		}
		return l.fromManifest(ctx, digest, document, func(d v1.Descriptor) ([]member[T], error) {
			members, err := s.layer(blob(d.Digest))
			if size, ok := s.sizes[blob(d.Digest)]; ok && err == nil {
				err = checkSize(size, d)
			}
			return members, err
		})
	}
	data, err := s.document("/manifest.json")
	if err != nil {
		return nil, err
	}
	var images []struct {
		Config string
		Layers []string
	}
	if err := json.Unmarshal(data, &images); err != nil {
		return nil, fmt.Errorf("manifest.json: %w", err)
	}
	if len(images) != 1 {
		return nil, errManyImages(len(images))
	}
	config, err := s.document(clean(images[0].Config))
	if err != nil {
		return nil, err
	}
	return l.assemble(ctx, config, len(images[0].Layers), func(i int) ([]member[T], error) { return s.layer(clean(images[0].Layers[i])) })
}

func (s *saved[T]) document(name string) ([]byte, error) {
	if data := s.documents[name]; data != nil {
		return data, nil
	}
	return nil, fmt.Errorf("the image lacks %s: save it again", name[1:])
}

func (s *saved[T]) layer(name string) ([]member[T], error) {
	for _, name := range []string{name, s.aliases[name]} {
		if read := s.layers[name]; read != nil {
			return read()
		}
	}
	return nil, fmt.Errorf("the image lacks %s: save it again", name[1:])
}
