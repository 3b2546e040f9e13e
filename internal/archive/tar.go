package archive

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// visitor sees a member of a tar file. The content is valid until it returns.
type visitor func(h *tar.Header, content *io.SectionReader) error

// eachMember reads a tar file, compressed or not. A plain one that allows random access is read
// in place, and its members stay valid.
func (l *Loader[T]) eachMember(ctx context.Context, r io.Reader, visit visitor) error {
	file, inPlace := plainFile(r)
	if !inPlace {
		stream, err := decompress(watched{ctx, r, l.Progress})
		if err != nil {
			return err
		}
		defer stream.Close()
		r = stream
	}
	ending := &tail{Reader: r}
	archive := tar.NewReader(ending)
	var content spool
	defer content.close()
	for count := 1; ; count++ {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return ending.finish(inPlace)
		}
		if err = errors.Join(err, ctx.Err(), limits.Check("the number of members", count, limits.ArchiveMembers)); err != nil {
			return err
		}
		if uint64(h.Size) > limits.MemberBytes { // only then is its name worth quoting
			return limits.Check(fmt.Sprintf("the size of %.200q", h.Name), h.Size, limits.MemberBytes)
		}
		content.reset(archive)
		data := io.NewSectionReader(&content, 0, h.Size)
		if sparse := h.Typeflag == tar.TypeGNUSparse || h.PAXRecords["GNU.sparse.major"]+h.PAXRecords["GNU.sparse.size"] != ""; sparse {
			if err := limits.Check("the size of a sparse member", h.Size, limits.SparseBytes); err != nil {
				return err
			}
		} else if inPlace {
			at, _ := file.Seek(0, io.SeekCurrent)
			data = io.NewSectionReader(file, at, h.Size)
		}
		if err := visit(h, data); err != nil {
			return err
		}
	}
}

func plainFile(r io.Reader) (*io.SectionReader, bool) {
	file, ok := r.(*io.SectionReader)
	if !ok {
		return nil, false
	}
	head := make([]byte, 8)
	n, _ := file.ReadAt(head, 0)
	return file, decompressorFor(head[:n]) == nil
}

// tail notices a tar file that was cut between two members, which archive/tar takes for its end.
// A whole one ends in blocks of zeros, and the reader stops there without meeting EOF.
type tail struct {
	io.Reader
	hitEOF bool
}

func (t *tail) Read(p []byte) (int, error) {
	n, err := t.Reader.Read(p)
	t.hitEOF = t.hitEOF || n == 0 && errors.Is(err, io.EOF)
	return n, err
}

// Seek lets archive/tar skip the content of a file that is read in place.
func (t *tail) Seek(off int64, whence int) (int64, error) {
	if s, ok := t.Reader.(io.Seeker); ok {
		return s.Seek(off, whence)
	}
	return 0, errors.ErrUnsupported
}

var errNoEnd = fmt.Errorf("the tar file has no end mark: %w", io.ErrUnexpectedEOF)

func (t *tail) finish(inPlace bool) error {
	if !inPlace { // checksums and digests are compared at the very end
		if _, err := io.Copy(io.Discard, t.Reader); err != nil {
			return err
		}
	}
	if t.hitEOF {
		return errNoEnd
	}
	return nil
}

func (l *Loader[T]) tar(ctx context.Context, r io.Reader) ([]member[T], error) {
	var members []member[T]
	err := l.eachMember(ctx, r, func(h *tar.Header, content *io.SectionReader) error {
		members = append(members, l.tarMember(h, content))
		return nil
	})
	return members, err
}

func (l *Loader[T]) tarMember(h *tar.Header, content *io.SectionReader) member[T] {
	m := member[T]{name: clean(h.Name)}
	switch h.Typeflag {
	case tar.TypeDir:
		m.kind, m.keep = fs.ModeDir, true
	case tar.TypeSymlink:
		m.kind, m.link, m.keep = fs.ModeSymlink, h.Linkname, true
	case tar.TypeLink:
		m.hardLink, m.link = true, clean(h.Linkname)
	case tar.TypeReg, tar.TypeGNUSparse:
		m.value, m.keep = l.Read(m.name, content, h.Size)
	}
	return m
}
