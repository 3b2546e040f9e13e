// Package ar steps through the members of a Unix archive: a static library or a Debian package.
package ar

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
)

// Magic starts an archive.
const Magic = "!<arch>\n"

// Each calls visit with the short name and the place of each member, and reads none of them.
func Each(r io.ReaderAt, size int64, visit func(name string, off, size int64) error) error {
	var h [60]byte
	for at := int64(len(Magic)); at < size; {
		if n, err := r.ReadAt(h[:], at); n < len(h) {
			return fmt.Errorf("cut short in the header of the member at offset %d: %w", at, err)
		}
		length, err := strconv.ParseUint(string(bytes.TrimSpace(h[48:58])), 10, 63)
		if err != nil || string(h[58:]) != "`\n" {
			return fmt.Errorf("corrupt archive: no member starts at offset %d", at)
		}
		name, start := string(bytes.TrimRight(h[:16], "/ ")), at+int64(len(h))
		if int64(length) > size-start {
			return fmt.Errorf("cut short: member %q needs %d bytes, and %d are left", name, length, size-start)
		}
		if err := visit(name, start, int64(length)); err != nil {
			return fmt.Errorf("member %q: %w", name, err)
		}
		at = start + int64(length+length&1)
	}
	return nil
}
