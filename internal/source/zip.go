package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zip"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// zip reads a wheel or another zip file, and expands each member only as far as it is read.
func (r *reader) zip(file *io.SectionReader) (*facts.Archive, error) {
	archive, err := zip.NewReader(file, file.Size())
	if errors.Is(err, zip.ErrFormat) {
		return nil, fmt.Errorf("cut short or corrupt, so fetch it again: %w", err)
	}
	if err != nil {
		return nil, err
	}
	if err := r.checkZip(archive, file.Size()); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(archive.File, isWheelRecord) {
		r.opensArchives = false // the archives in a wheel are its data
	}

	members := make(facts.Layer, len(archive.File))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range r.zipWorkers() {
		workers.Go(func() {
			content := r.newSpool()
			defer content.close()
			for r.ctx.Err() == nil {
				i := int(next.Add(1)) - 1
				if i >= len(members) {
					return
				}
				members[i] = r.zipMember(archive.File[i], content)
			}
		})
	}
	workers.Wait()
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	return oneLayer(members), nil
}

func isWheelRecord(f *zip.File) bool {
	top, _, _ := strings.Cut(f.Name, "/")
	return strings.HasSuffix(top, ".dist-info")
}

// zipWorkers returns how many members are read at once. Each takes a spool's memory.
func (r *reader) zipWorkers() int {
	if r.spooled {
		return 1
	}
	const most = 4 // eight take a real wheel past 128 MiB
	return min(runtime.GOMAXPROCS(0), most)
}

func (r *reader) checkZip(archive *zip.Reader, size int64) error {
	var expanded uint64
	for _, f := range archive.File {
		if err := r.checkNames(f.Name, ""); err != nil {
			return err
		}
		expanded += min(f.UncompressedSize64, 2*limits.MemberBytes)
	}
	return errors.Join(
		limits.Check("the number of members", len(archive.File), limits.ArchiveMembers),
		limits.Check("the expanded size", expanded, max(limits.StreamFloor, uint64(size)*limits.StreamRatio)),
	)
}

// installedPath returns where an installer puts a member of a wheel. It moves two of the folders
// in NAME.data to the top.
func installedPath(name string) string {
	top, rest, _ := strings.Cut(name[1:], "/")
	if !strings.HasSuffix(top, ".data") {
		return name
	}
	for _, folder := range []string{"purelib/", "platlib/"} {
		if below, found := strings.CutPrefix(rest, folder); found {
			return "/" + below
		}
	}
	return name
}

// zipMember reads one member. A fault in it is that member's alone, and hides no other.
func (r *reader) zipMember(f *zip.File, content *spool) facts.Member {
	member := facts.Member{Path: installedPath(cleanPath(f.Name))}
	part, finish := r.share(int64(f.CompressedSize64))
	defer finish()
	var err error
	switch {
	case strings.HasSuffix(f.Name, "/"):
		member.Type = facts.Folder
	case f.Mode()&fs.ModeSymlink != 0:
		member.Type = facts.Symlink
		member.Link, err = zipLink(f)
	case r.needsContent(member.Path):
		member.File, err = part.zipFile(member.Path, f, content)
	default:
		member.File = r.memberFacts(member.Path, nil)
	}
	if err != nil {
		return facts.Member{Path: member.Path, File: &facts.File{Err: explainCut(err)}}
	}
	return member
}

func zipLink(f *zip.File) (string, error) {
	if err := limits.Check("the length of its target", f.UncompressedSize64, limits.NameBytes); err != nil {
		return "", err
	}
	stream, err := f.Open()
	if err != nil {
		return "", err
	}
	defer stream.Close()
	target, err := io.ReadAll(stream)
	return string(target), err
}

func (r *reader) zipFile(name string, f *zip.File, content *spool) (*facts.File, error) {
	if err := limits.Check("its size", f.UncompressedSize64, limits.MemberBytes); err != nil {
		return nil, err
	}
	opened, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	stream := r.watchExpanded(opened, f.CompressedSize64, f.UncompressedSize64)
	size := int64(f.UncompressedSize64)
	content.reset(stream)
	file := r.memberFacts(name, io.NewSectionReader(content, 0, size))

	// The checksum is compared at the end of the stream, so it is nearly free for a small member, and
	// for a library, whose section table comes last.
	const nearlyFree = 64 << 10
	if file.Err == nil && (r.opts.Parse.Deep || size-content.taken <= nearlyFree) {
		_, err = io.Copy(io.Discard, stream)
	}
	return file, err
}
