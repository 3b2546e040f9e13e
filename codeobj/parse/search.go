package parse

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
)

// chunkSize is how much a search reads at once.
const chunkSize = 256 << 10

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// match is a place at which a pattern starts.
type match struct {
	offset  int64
	pattern string
}

// search calls visit, in order, with the rest of the span from each place at which a pattern
// starts. The search goes on after as many bytes as visit says it has used.
func (s span) search(patterns []string, visit func(pattern string, rest span) (used int64, err error)) error {
	buffer := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(buffer)

	for s.size > 0 {
		chunk := buffer[:min(chunkSize, s.size)]
		if err := s.src.readOverGaps(chunk, s.base); err != nil {
			return err
		}
		// A pattern may lie across the end of the chunk, so its last bytes are left to the next one.
		searched := int64(len(chunk))
		if searched < s.size {
			searched -= longestMagic
		}
		resume := int64(0)
		for _, m := range findAll(chunk, patterns) {
			if m.offset < resume || m.offset >= searched {
				continue
			}
			used, err := visit(m.pattern, s.from(m.offset))
			if err != nil {
				return err
			}
			resume = m.offset + used
		}
		s = s.from(max(searched, resume))
	}
	return nil
}

// findAll returns the places of all patterns, in order.
func findAll(data []byte, patterns []string) []match {
	var matches []match
	for _, pattern := range patterns {
		for start := 0; ; start++ {
			distance := bytes.Index(data[start:], []byte(pattern))
			if distance < 0 {
				break
			}
			start += distance
			matches = append(matches, match{offset: int64(start), pattern: pattern})
		}
	}
	slices.SortFunc(matches, func(a, b match) int { return cmp.Compare(a.offset, b.offset) })
	return matches
}

// contains reports whether the span holds a text.
func (s span) contains(text string) (bool, error) {
	found := false
	err := s.search([]string{text}, func(_ string, rest span) (int64, error) {
		found = true
		return rest.size, nil
	})
	return found, err
}
