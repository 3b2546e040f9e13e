package parse

import (
	"bytes"
	"errors"
	"math"
	"strings"
)

// Nearly all of a GPU library is the inside of its code objects, which a read that is not Deep has no
// use for. A caller that gets a library as a stream need not keep those bytes.

// ErrGap is for an input to return if a read touches a gap. The input must fill the buffer all the
// same, with zeros for the gap, so that a search can pass over it. Any other read fails.
var ErrGap = errors.New("corrupt: a table lies inside a code object")

// Gap is a range of a library that can be left out. It starts and ends at a multiple of GapUnit.
type Gap struct{ Start, End int64 }

// GapUnit is the size of the pages in which a GapFinder sees a file.
const GapUnit = bundleAlignment

// gapMargin is what is kept at each end of a code object. The header is there, and the checks for
// zeroed pages look a page to either side.
const gapMargin = 2 * pageSize

// GapFinder finds the gaps of a file as it passes by.
type GapFinder struct {
	Options Options
	Gaps    []Gap // in order

	hasSections bool // a library without them is searched from end to end
}

// Scan takes the next part of the file, whose offset must be a multiple of GapUnit. Each gap is known
// by the time that its first byte has been scanned.
func (f *GapFinder) Scan(data []byte, offset int64) {
	if offset == 0 {
		f.hasSections = namesSectionTable(data)
	}
	if !f.hasSections || f.Options.Deep {
		return
	}
	for at := 0; at+GapUnit <= len(data); at += GapUnit {
		page := data[at : at+GapUnit]
		pageOffset := offset + int64(at)
		if pageOffset >= f.end() && hasPrefix(page, magicBundle) {
			f.addBundle(page, pageOffset)
		}
	}
}

// namesSectionTable reports whether a file starts with an ELF header that points at a section table.
func namesSectionTable(head []byte) bool {
	return hasPrefix(head, magicELF) && len(head) >= elfHeaderSize && le.Uint64(head[elfSectionsAt:]) != 0
}

// end returns where the last gap ends.
func (f *GapFinder) end() int64 {
	if len(f.Gaps) == 0 {
		return 0
	}
	return f.Gaps[len(f.Gaps)-1].End
}

// addBundle adds a gap for each large code object of the bundle that starts with a page. A bundle
// whose table is damaged, or longer than that page, gives none.
func (f *GapFinder) addBundle(page []byte, offset int64) {
	// The payloads are still to come, so the source claims any size and has only the first page.
	const anySize = math.MaxInt64 / 2
	src := newSource(bytes.NewReader(page), anySize)
	defer src.release()
	entries, _, err := new(parser).readBundleTable(src.all())
	if err != nil {
		return
	}
	for _, e := range entries {
		// Other kinds of entry may hold an object of version 2, whose notes have to be read.
		if !strings.HasPrefix(e.listed.ID, "hipv4-") {
			continue
		}
		gap := Gap{
			Start: offset + roundUp(e.payload.base, GapUnit) + gapMargin,
			End:   offset + e.payload.end()/GapUnit*GapUnit - gapMargin,
		}
		if gap.Start >= f.end() && gap.Start < gap.End {
			f.Gaps = append(f.Gaps, gap)
		}
	}
}
