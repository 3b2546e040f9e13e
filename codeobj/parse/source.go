package parse

import (
	"errors"
	"fmt"
	"io"
	"sync"
)

const (
	cacheSize = 8192
	// readAhead is the least that is read at once. It costs no more than the system call that it may save.
	readAhead = 1024
)

// source is the input. It keeps the bytes of its last read, since headers lie close together, and
// its first failure, so that none can get lost.
type source struct {
	r       io.ReaderAt
	size    int64
	failure error

	cache        [cacheSize]byte
	cachedOffset int64
	cachedLength int64
}

var sources = sync.Pool{New: func() any { return new(source) }}

// newSource returns a source, which the caller releases.
func newSource(r io.ReaderAt, size int64) *source {
	s := sources.Get().(*source)
	s.r = r
	s.size = size
	s.cachedLength = 0
	return s
}

func (s *source) release() {
	s.r = nil
	s.failure = nil
	sources.Put(s)
}

func (s *source) all() span {
	return span{src: s, size: s.size}
}

// ReadAt fills data or fails. Nobody asks for more than the size of the input, so its end is a failure too.
func (s *source) ReadAt(data []byte, offset int64) (int, error) {
	n, err := s.r.ReadAt(data, offset)
	if n == len(data) {
		return n, nil
	}
	return n, s.fail(offset+int64(n), err)
}

// readOverGaps is ReadAt for a search, which has nothing to find inside a code object.
func (s *source) readOverGaps(data []byte, offset int64) error {
	n, err := s.r.ReadAt(data, offset)
	if n == len(data) || errors.Is(err, ErrGap) {
		return nil
	}
	return s.fail(offset+int64(n), err)
}

// fail records and returns the error of a read that ended too early.
func (s *source) fail(end int64, err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // a wrapped EOF, as of a lost connection, says more
		err = fmt.Errorf("cut short: the data ends at offset %d", end)
	} else {
		err = fmt.Errorf("reading at offset %d: %w", end, err)
	}
	if s.failure == nil {
		s.failure = err
	}
	return err
}

// blame returns the source's own failure if it had one, and else the parser's error. A decoder may
// report a failed read as corrupt data, and a search may take it for no match.
func (s *source) blame(parseErr error) error {
	if s.failure != nil {
		return s.failure
	}
	return parseErr
}

// read returns length bytes, of the available ones that start at an offset. A result that fits in
// the cache is valid until the next read.
func (s *source) read(offset, length, available int64) ([]byte, error) {
	start := offset - s.cachedOffset
	if start >= 0 && start+length <= s.cachedLength {
		return s.cache[start : start+length], nil
	}
	if length > cacheSize {
		data := make([]byte, length)
		_, err := s.ReadAt(data, offset)
		return data, err
	}

	s.cachedLength = 0
	data := s.cache[:min(max(length, readAhead), available)]
	if _, err := s.ReadAt(data, offset); err != nil {
		return nil, err
	}
	s.cachedOffset = offset
	s.cachedLength = int64(len(data))
	return data[:length], nil
}
