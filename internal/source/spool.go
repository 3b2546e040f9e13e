package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sort"

	"github.com/gpu-agent/gpu-agent/codeobj/parse"
)

const (
	spoolMemory = 4 << 20 // how much of a stream is kept in memory
	spoolBuffer = 1 << 20 // how much of the rest is copied at once
)

// spool gives random access to a stream. It takes from the stream only as much as is asked for.
// It keeps the start in memory, and the rest in a temporary file that has no name, so that even
// a killed process leaves nothing behind. It does not write the gaps of a GPU library.
type spool struct {
	stream io.Reader
	taken  int64 // from the stream so far
	err    error // why no more can be taken

	head       []byte
	rest       *os.File
	copyBuffer []byte
	finder     parse.GapFinder
}

func (r *reader) newSpool() *spool {
	return &spool{finder: parse.GapFinder{Options: r.opts.Parse}}
}

// reset starts on another stream, and gives back the disk space of the last.
func (s *spool) reset(stream io.Reader) {
	s.close()
	finder := parse.GapFinder{Options: s.finder.Options}
	*s = spool{stream: stream, head: s.head[:0], copyBuffer: s.copyBuffer, finder: finder}
}

// whole returns the stream from its start, provided that no more than its head has been taken.
func (s *spool) whole() io.Reader {
	return io.MultiReader(bytes.NewReader(s.head), s.stream)
}

func (s *spool) close() {
	if s.rest != nil {
		s.rest.Close()
	}
}

func (s *spool) ReadAt(p []byte, off int64) (int, error) {
	end := off + int64(len(p))
	if end > s.taken && s.err == nil {
		s.err = s.takeUpTo(end)
	}
	if end > s.taken {
		return 0, cmp.Or(s.err, io.ErrUnexpectedEOF)
	}
	n := copy(p, s.head[min(off, int64(len(s.head))):])
	if n == len(p) {
		return n, nil
	}
	start := off + int64(n)
	more, err := s.rest.ReadAt(p[n:], start-spoolMemory)
	if gap := s.nextGap(start); err == nil && gap.Start < end {
		return int(max(start, gap.Start) - off), parse.ErrGap
	}
	return n + more, err
}

// nextGap returns the first gap that ends after an offset. If there is none, it starts after any file.
func (s *spool) nextGap(offset int64) parse.Gap {
	gaps := s.finder.Gaps
	i := sort.Search(len(gaps), func(i int) bool { return gaps[i].End > offset })
	if i == len(gaps) {
		return parse.Gap{Start: math.MaxInt64, End: math.MaxInt64}
	}
	return gaps[i]
}

func (s *spool) takeUpTo(end int64) error {
	have := len(s.head)
	want := int(min(end, spoolMemory))
	if want > have {
		s.head = slices.Grow(s.head, want-have)
		n, err := io.ReadFull(s.stream, s.head[have:want])
		s.head = s.head[:have+n]
		s.taken = int64(len(s.head))
		if err != nil {
			return err
		}
	}
	if end <= spoolMemory {
		return nil
	}
	if s.rest == nil {
		file, err := newUnnamedFile()
		if err != nil {
			return err
		}
		s.rest = file
		s.finder.Scan(s.head, 0)
	}
	err := s.spillUpTo(end)
	// The file may end in a gap, which has to read as zeros too.
	return cmp.Or(s.rest.Truncate(s.taken-spoolMemory), err)
}

// spillUpTo copies the stream to the file. It takes whole pages, as the finder of gaps needs them.
func (s *spool) spillUpTo(end int64) error {
	if s.copyBuffer == nil {
		s.copyBuffer = make([]byte, spoolBuffer)
	}
	for s.taken < end {
		pages := (end - s.taken + parse.GapUnit - 1) / parse.GapUnit
		n, readErr := io.ReadFull(s.stream, s.copyBuffer[:min(pages*parse.GapUnit, spoolBuffer)])
		data := s.copyBuffer[:n]
		s.finder.Scan(data, s.taken)
		if err := s.writeAroundGaps(data, s.taken); err != nil {
			return err
		}
		s.taken += int64(n)
		if errors.Is(readErr, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		if readErr != nil {
			return readErr
		}
	}
	return nil
}

func (s *spool) writeAroundGaps(data []byte, offset int64) error {
	end := offset + int64(len(data))
	for start := offset; start < end; {
		gap := s.nextGap(start)
		if start < gap.Start {
			kept := data[start-offset : min(gap.Start, end)-offset]
			if _, err := s.rest.WriteAt(kept, start-spoolMemory); err != nil {
				return err
			}
		}
		start = gap.End
	}
	return nil
}

// newUnnamedFile returns a temporary file that is gone once it is closed.
func newUnnamedFile() (*os.File, error) {
	file, err := os.CreateTemp("", "gpu-agent-")
	if err == nil {
		err = os.Remove(file.Name())
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("no temporary space (set TMPDIR): %w", err)
	}
	return file, nil
}
