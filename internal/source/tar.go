package source

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// isTar accepts a tar file, and any stream that is compressed as tar files are.
func isTar(head []byte) bool {
	if decompressorFor(head) != nil || magicAt(257, "ustar")(head) {
		return true
	}
	// The oldest form has no magic number, only the checksum of its header.
	_, err := tar.NewReader(bytes.NewReader(head)).Next()
	return err == nil
}

// tarStream is the expanded content of a tar file.
type tarStream struct {
	io.ReadCloser
	// inPlace is set for a plain file, whose members can be read where they lie, at any time.
	inPlace *io.SectionReader
	hitEOF  bool
}

// openTar opens a tar file, compressed or not.
func (r *reader) openTar(file *io.SectionReader) (*tarStream, error) {
	head, err := readHead(file, magicSize)
	if err != nil {
		return nil, err
	}
	file = io.NewSectionReader(file, 0, file.Size())
	if decompressorFor(head) != nil {
		return r.openTarStream(file)
	}
	return &tarStream{ReadCloser: io.NopCloser(file), inPlace: file}, nil
}

// openTarStream is openTar for input that can only be read in order.
func (r *reader) openTarStream(stream io.Reader) (*tarStream, error) {
	expanded, err := decompress(r.watch(stream))
	return &tarStream{ReadCloser: expanded}, err
}

func (t *tarStream) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	if n == 0 && errors.Is(err, io.EOF) {
		t.hitEOF = true
	}
	return n, err
}

// Seek lets archive/tar skip the content of a file that is read in place.
func (t *tarStream) Seek(off int64, whence int) (int64, error) {
	if t.inPlace == nil {
		return 0, errors.ErrUnsupported
	}
	return t.inPlace.Seek(off, whence)
}

var errNoEnd = fmt.Errorf("the tar file has no end mark: %w", io.ErrUnexpectedEOF)

// checkEnd makes sure that archive/tar stopped at the real end. It also stops where a file was cut
// between two members, and at a header that was zeroed. A whole file ends in blocks of zeros, where
// the reader stops without meeting EOF. Reading on also lets a decoder compare its checksum.
func (t *tarStream) checkEnd() error {
	if t.hitEOF {
		return errNoEnd
	}
	return expectZeros(t)
}

// tarEntry is a member of a tar file, as it passes by.
type tarEntry struct {
	*tar.Header
	content *io.SectionReader
	// spool holds the content if it is not read in place. It is then valid until the next entry.
	spool *spool
}

// eachTarEntry calls visit for each member, and closes the stream.
func (r *reader) eachTarEntry(stream *tarStream, visit func(tarEntry) error) error {
	defer stream.Close()
	archive := tar.NewReader(stream)
	content := r.newSpool()
	defer content.close()
	for count := 1; ; count++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return stream.checkEnd()
		}
		if err != nil {
			return err
		}
		if err := r.checkTarHeader(header, count); err != nil {
			return err
		}
		entry := tarEntry{Header: header}
		if stream.inPlace != nil && !isSparse(header) {
			start, _ := stream.inPlace.Seek(0, io.SeekCurrent) // asking for the position cannot fail
			entry.content = io.NewSectionReader(stream.inPlace, start, header.Size)
		} else {
			content.reset(archive)
			entry.spool = content
			entry.content = io.NewSectionReader(content, 0, header.Size)
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
}

func isSparse(h *tar.Header) bool {
	return h.Typeflag == tar.TypeGNUSparse || h.PAXRecords["GNU.sparse.major"] != "" ||
		h.PAXRecords["GNU.sparse.size"] != ""
}

func (r *reader) checkTarHeader(h *tar.Header, count int) error {
	sizeLimit := uint64(limits.MemberBytes)
	if isSparse(h) {
		sizeLimit = limits.SparseBytes
	}
	if err := limits.Check("its size", h.Size, sizeLimit); err != nil {
		return fmt.Errorf("member %.200q: %w", h.Name, err)
	}
	return errors.Join(
		r.ctx.Err(),
		r.checkNames(h.Name, h.Linkname),
		limits.Check("the number of members", count, limits.ArchiveMembers),
	)
}

// tarMembers reads a whole tar file. With an error it returns the members that came before.
func (r *reader) tarMembers(stream *tarStream) (facts.Layer, error) {
	var members facts.Layer
	err := r.eachTarEntry(stream, func(entry tarEntry) error {
		members = append(members, r.tarMember(entry))
		return nil
	})
	return members, err
}

func (r *reader) tarMember(entry tarEntry) facts.Member {
	member := facts.Member{Path: cleanPath(entry.Name)}
	switch entry.Typeflag {
	case tar.TypeDir:
		member.Type = facts.Folder
	case tar.TypeSymlink:
		member.Type = facts.Symlink
		member.Link = entry.Linkname
	case tar.TypeLink:
		member.Type = facts.HardLink
		member.Link = cleanPath(entry.Linkname)
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo, tar.TypeXGlobalHeader:
		member.Type = facts.Special
	default: // POSIX has a type that is not known read as a regular file
		member.File = r.memberFacts(member.Path, entry.content)
	}
	return member
}
