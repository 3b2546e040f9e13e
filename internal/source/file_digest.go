package source

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/gpu-agent/gpu-agent/internal/facts"
)

// withDigest is whileUnchanged for an archive whose digest is wanted too. The digest is stored with the
// facts. If those were stored without one, the file is only hashed.
func (r *reader) withDigest(
	file *facts.Content, readAs string, read func() (*facts.Archive, error),
) (*facts.Archive, error) {
	entry := r.entryOf(file, readAs)
	known := entry.get()
	if known != nil && known.Digest.Value != "" {
		return known, nil
	}
	if known != nil {
		read = func() (*facts.Archive, error) { return known, nil }
	}
	archive, err := r.hashBeside(file.SectionReader, read)
	if err == nil {
		entry.put(archive)
	}
	return archive, err
}

// hashBeside calls read while another goroutine hashes the file, since read skips many of its bytes.
// The hashing is given up if the file cannot be read, or is an image that has a manifest's digest.
func (r *reader) hashBeside(file *io.SectionReader, read func() (*facts.Archive, error)) (*facts.Archive, error) {
	ctx, giveUp := context.WithCancel(r.ctx)
	defer giveUp()
	hashed := make(chan facts.Digest, 1)
	go func() { hashed <- hashFile(ctx, file) }()

	archive, err := read()
	if err != nil || archive.Digest.OfManifest {
		giveUp()
		<-hashed // the caller may close the file only now
		return archive, err
	}
	archive.Digest = <-hashed
	return archive, nil
}

// hashFile returns the digest of a file, or none unless all of it was read.
func hashFile(ctx context.Context, file *io.SectionReader) facts.Digest {
	const chunk = 256 << 10
	hash := sha256.New()
	buffer := make([]byte, chunk)
	for offset := int64(0); offset < file.Size(); offset += chunk {
		wanted := buffer[:min(chunk, file.Size()-offset)]
		n, _ := file.ReadAt(wanted, offset) // there is an error whenever it reads less
		if n < len(wanted) || ctx.Err() != nil {
			return facts.Digest{}
		}
		hash.Write(wanted)
	}
	return fileDigest(hash.Sum(nil))
}

func fileDigest(sum []byte) facts.Digest {
	return facts.Digest{Value: fmt.Sprintf("sha256:%x", sum)}
}
