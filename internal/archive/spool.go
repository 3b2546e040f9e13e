package archive

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
)

// spool gives random access to a stream. It takes from the stream only as much as is asked for,
// and keeps the start in memory and the rest in a temporary file that has no name, so that even
// a killed process leaves nothing behind.
type spool struct {
	r      io.Reader
	head   []byte
	file   *os.File
	length int64 // taken from r so far
	err    error
	buf    []byte
}

const spoolMemory = 4 << 20

// reset starts on another stream, and gives back the disk space of the last.
func (s *spool) reset(r io.Reader) {
	s.close()
	*s = spool{r: r, head: s.head[:0], buf: s.buf}
}

// rest returns the whole stream, provided that no more than its start has been read.
func (s *spool) rest() io.Reader { return io.MultiReader(bytes.NewReader(s.head), s.r) }

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted any more
	}
}

func (s *spool) ReadAt(p []byte, off int64) (int, error) {
	if end := off + int64(len(p)); end > s.length && s.err == nil {
		s.err = s.fill(end)
	}
	n := copy(p, s.head[min(off, int64(len(s.head))):])
	if n < len(p) && s.file != nil {
		more, _ := s.file.ReadAt(p[n:], off+int64(n)-spoolMemory)
		n += more
	}
	if n < len(p) {
		return n, cmp.Or(s.err, io.EOF)
	}
	return n, nil
}

func (s *spool) fill(end int64) error {
	if have, want := len(s.head), int(min(end, spoolMemory)); want > have {
		s.head = slices.Grow(s.head, want-have)
		n, err := io.ReadFull(s.r, s.head[have:want])
		s.head, s.length = s.head[:have+n], int64(have+n)
		if err != nil {
			return err
		}
	}
	if end <= spoolMemory {
		return nil
	}
	if s.file == nil {
		file, err := os.CreateTemp("", "gpu-agent-")
		if err == nil {
			s.file, err = file, os.Remove(file.Name())
		}
		if err != nil {
			return fmt.Errorf("no temporary space (set TMPDIR): %w", err)
		}
	}
	if s.buf == nil {
		s.buf = make([]byte, 1<<20)
	}
	n, err := io.CopyBuffer(struct{ io.Writer }{s.file}, io.LimitReader(s.r, end-s.length), s.buf)
	s.length += n
	return err
}
