package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zip"

	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// zip reads a wheel or another zip file, and expands each member only as far as it is read.
func (l *Loader[T]) zip(ctx context.Context, r io.ReaderAt, size int64) ([]member[T], error) {
	archive, err := zip.NewReader(r, size)
	if errors.Is(err, zip.ErrFormat) {
		return nil, fmt.Errorf("cut short or corrupt, so fetch it again: %w", err)
	}
	if err != nil {
		return nil, err
	}
	var expanded uint64
	for _, f := range archive.File {
		expanded += min(f.UncompressedSize64, 2*limits.MemberBytes)
	}
	if err := errors.Join(
		limits.Check("the number of members", len(archive.File), limits.ArchiveMembers),
		limits.Check("the expanded size", expanded, max(limits.StreamFloor, uint64(size)*limits.StreamRatio)),
	); err != nil {
		return nil, err
	}
	// An installer moves these folders of a wheel into site-packages itself.
	dataFolder := regexp.MustCompile(`^/[^/]+\.data/(purelib|platlib)/`)
	members, errs := make([]member[T], len(archive.File)), make([]error, runtime.GOMAXPROCS(0))
	var next atomic.Int64
	var workers sync.WaitGroup
	for w := range errs {
		workers.Go(func() {
			var content spool
			defer content.close()
			for i := next.Add(1) - 1; i < int64(len(members)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				f := archive.File[i]
				members[i].name = dataFolder.ReplaceAllLiteralString(clean(f.Name), "/")
				if err := l.zipMember(ctx, f, &members[i], &content); err != nil && errs[w] == nil {
					errs[w] = fmt.Errorf("member %.200q: %w", f.Name, err)
				}
			}
		})
	}
	workers.Wait()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return members, errors.Join(errs...)
}

func (l *Loader[T]) zipMember(ctx context.Context, f *zip.File, m *member[T], content *spool) error {
	if strings.HasSuffix(f.Name, "/") {
		m.kind, m.keep = fs.ModeDir, true
		return nil
	}
	if err := limits.Check("its size", f.UncompressedSize64, limits.MemberBytes); err != nil {
		return err
	}
	stream, err := f.Open()
	if err != nil {
		return err
	}
	defer stream.Close()
	if f.Mode()&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(stream, limits.NameBytes))
		m.kind, m.link, m.keep = fs.ModeSymlink, string(target), true
		return err
	}
	content.reset(watched{ctx: ctx, r: stream})
	m.value, m.keep = l.Read(m.name, content, int64(f.UncompressedSize64))
	if l.Progress != nil {
		l.Progress(int64(f.CompressedSize64))
	}
	if uint64(content.length) == f.UncompressedSize64 { // all of it came out, so its checksum is free
		_, err = io.Copy(io.Discard, stream)
	}
	return err
}
