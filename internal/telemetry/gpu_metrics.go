package telemetry

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// gpu_metrics is a binary table that the firmware fills in. Its header has its size in two bytes,
// then a byte for each part of its version.
const gpuMetricsHeaderBytes = 4

// tableVersion is the version of a gpu_metrics table. Format 1 is for cards, 2 and 3 are for APUs.
type tableVersion struct{ format, content byte }

func (v tableVersion) String() string { return fmt.Sprintf("%d.%d", v.format, v.content) }

// taggedVersion has no fixed layout.
var taggedVersion = tableVersion{format: 1, content: 9}

type layout struct {
	size  int
	slots []slot
}

// slot is the place of a field in a table: count elements of width bytes each, from offset on.
type slot struct {
	field                field
	offset, width, count int
}

// element returns one element of the field, or false if all its bits are set, which is how the
// firmware says that it has no value.
func (s slot) element(table []byte, index int) (uint64, bool) {
	start := s.offset + index*s.width
	var padded [8]byte
	copy(padded[:], table[start:start+s.width])
	value := binary.LittleEndian.Uint64(padded[:])
	allBits := uint64(math.MaxUint64) >> (64 - 8*s.width)
	return value, value != allBits
}

// readGPUMetrics adds what the plain files lack. Only on Instinct cards is the unit of energy known.
func (c *collector) readGPUMetrics(instinct bool) {
	table, ok := c.readValue("gpu_metrics")
	if !ok {
		return
	}
	slots, err := parseGPUMetrics(table)
	if err != nil {
		c.reportGarbled("gpu_metrics", err)
		return
	}
	for _, s := range slots {
		if s.field == energy && !instinct {
			continue
		}
		for i := range s.count {
			if value, ok := s.element(table, i); ok {
				c.addField(s.field, i, value)
			}
		}
	}
}

// parseGPUMetrics returns where the fields of a table lie.
func parseGPUMetrics(table []byte) ([]slot, error) {
	if len(table) < gpuMetricsHeaderBytes {
		return nil, errors.New("it is too short for its header")
	}
	statedSize := int(binary.NativeEndian.Uint16(table))
	version := tableVersion{format: table[2], content: table[3]}
	if version == taggedVersion {
		return parseTagged(table)
	}
	known, ok := layouts[version]
	if !ok {
		return nil, fmt.Errorf("version %s is not known", version)
	}
	if statedSize != known.size || len(table) < known.size {
		return nil, fmt.Errorf("version %s has %d bytes, but this one says %d and holds %d",
			version, known.size, statedSize, len(table))
	}
	return known.slots, nil
}

// entryTag comes before the values of each entry in version 1.9. From the lowest bit up, it has 10
// bits for their number, 10 for the entry's id, and 4 for their type.
type entryTag uint64

func (t entryTag) count() int { return int(t & 0x3ff) }

func (t entryTag) id() uint64 { return uint64(t>>10) & 0x3ff }

// width returns the bytes of each value, or 0 for a type that is not known.
func (t entryTag) width() int {
	// The types are u8, s8, u16, s16, u32, s32, u64 and s64.
	widths := [16]int{1, 1, 2, 2, 4, 4, 8, 8}
	return widths[(t>>20)&0xf]
}

var errBadTagged = errors.New("version 1.9 is cut short or garbled")

// parseTagged reads version 1.9: after the header the number of entries, and for each of them a tag
// and its values, with no padding.
func parseTagged(table []byte) ([]slot, error) {
	const (
		firstEntry  = gpuMetricsHeaderBytes + 4
		tagBytes    = 8
		maxElements = 64 // each may become a series
	)
	if len(table) < firstEntry {
		return nil, errBadTagged
	}
	entries := binary.NativeEndian.Uint32(table[gpuMetricsHeaderBytes:])
	var slots []slot
	next := firstEntry
	for range entries {
		values := next + tagBytes
		if values > len(table) {
			return nil, errBadTagged
		}
		tag := entryTag(binary.NativeEndian.Uint64(table[next:]))
		next = values + tag.width()*tag.count()
		if tag.width() == 0 || next > len(table) {
			return nil, errBadTagged
		}
		if field, used := taggedFields[tag.id()]; used {
			count := min(tag.count(), maxElements)
			slots = append(slots, slot{field: field, offset: values, width: tag.width(), count: count})
		}
	}
	return slots, nil
}
