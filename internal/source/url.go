package source

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/gpu-agent/gpu-agent/internal/address"
	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/fetch"
	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// url reads an archive on a web server.
func (r *reader) url(name string) (*facts.Archive, error) {
	location, err := address.ParseURL(name)
	if err != nil {
		return nil, err
	}
	file, err := r.newSession().Open(r.ctx, location.URL)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := limits.Check("its size", max(file.Size(), 0), limits.DownloadBytes); err != nil {
		return nil, err
	}

	// The hash is part of the key, so that facts which were read in ranges never pass for verified ones.
	readAs := fmt.Sprintf("platform %s, verified as %q", r.opts.Platform, location.SHA256)
	return r.whileUnchanged(&facts.Content{Identity: file.Identity}, readAs, func() (*facts.Archive, error) {
		r.announce(file.Size())
		if file.HasRanges() && location.SHA256 == "" {
			return r.inRanges(file)
		}
		return r.downloaded(file, location.SHA256)
	})
}

// inRanges fetches only the parts of a file that its format needs.
func (r *reader) inRanges(file *fetch.File) (*facts.Archive, error) {
	ranges, err := file.Ranges()
	if err != nil {
		return nil, err
	}
	defer ranges.Close()
	content := io.NewSectionReader(ranges, 0, file.Size())
	head, err := readHead(content, headSize)
	if err != nil {
		return nil, err
	}
	if err := checkServed(head); err != nil {
		return nil, err
	}
	part, finish := r.share(file.Size())
	defer finish()
	archive, err := part.file(content)
	if failure := ranges.Err(); failure != nil {
		return nil, failure
	}
	return archive, err
}

// downloaded fetches all of a file into a temporary one, and compares it with a hash unless that is "".
func (r *reader) downloaded(file *fetch.File, sha256 string) (*facts.Archive, error) {
	download, err := file.Whole(sha256 != "")
	if err != nil {
		return nil, err
	}
	defer download.Close()
	stream := bufio.NewReader(r.watch(download))
	head, err := stream.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := checkServed(head); err != nil {
		return nil, err
	}
	saved, err := newUnnamedFile()
	if err != nil {
		return nil, err
	}
	defer saved.Close()
	size, digest, err := copyVerified(saved, stream, sha256)
	if err != nil {
		return nil, err
	}
	counted, _ := r.share(0) // the download has reported the bytes
	archive, err := counted.file(io.NewSectionReader(saved, 0, size))
	if err == nil && !archive.Digest.OfManifest {
		archive.Digest = digest
	}
	return archive, err
}

// copyVerified returns the size and the digest of what it has copied.
func copyVerified(to io.Writer, from io.Reader, sha256 string) (int64, facts.Digest, error) {
	hash, err := newVerifier(v1.Hash{Algorithm: "sha256", Hex: sha256})
	if err != nil {
		return 0, facts.Digest{}, err
	}
	size, err := io.Copy(io.MultiWriter(to, hash), io.LimitReader(from, limits.DownloadBytes+1))
	if err != nil {
		return 0, facts.Digest{}, err
	}
	if err := limits.Check("the size of the download", size, limits.DownloadBytes); err != nil {
		return 0, facts.Digest{}, err
	}
	if sha256 != "" && hash.check() != nil {
		return 0, facts.Digest{}, fmt.Errorf("its SHA-256 is %x, and not the one that the URL gives", hash.Sum(nil))
	}
	return size, fileDigest(hash.Sum(nil)), nil
}

// checkServed refuses, by its start, what is not worth fetching to its end.
func checkServed(head []byte) error {
	if facts.IsWebPage(head) {
		return errors.New("the server sends a web page, such as an index or a login form: give the file's own URL")
	}
	_, err := formatOfHead(head)
	return err
}
