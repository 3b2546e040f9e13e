// Package printable escapes what a terminal would act on, or what would reorder text. Any name that
// comes from a scanned file or from sysfs may hold such characters.
package printable

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

func unprintable(r rune) bool { return !unicode.IsPrint(r) }

// Text returns text with Go's escapes in place of those characters, and of bytes that are not UTF-8.
func Text(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unprintable) {
		return text
	}
	quoted := strconv.Quote(text)
	escaped := quoted[1 : len(quoted)-1]
	return strings.ReplaceAll(escaped, `\"`, `"`)
}

// Lines is Text for each line of a document.
func Lines(document []byte) []byte {
	lines := strings.Split(string(document), "\n")
	for i, line := range lines {
		lines[i] = Text(line)
	}
	return []byte(strings.Join(lines, "\n"))
}

// JSON takes the output of package json, and escapes the characters that this leaves as they are,
// such as DEL and the controls above it. The result decodes to the same value.
func JSON(encoded []byte) []byte {
	// Below a space there is only the layout, since package json escapes the rest.
	needsEscape := func(r rune) bool { return r > '~' && unprintable(r) }
	if !bytes.ContainsFunc(encoded, needsEscape) {
		return encoded
	}
	escaped := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if !needsEscape(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
