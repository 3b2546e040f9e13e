package sysfs

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpu-agent/gpu-agent/internal/limits"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
)

const (
	// Quoting can turn one byte of a file into four, and the line also has the file's name.
	maxLineBytes = 5 * limits.SysfsFileBytes
	// An entry of a folder is its kind, its name and its value.
	wordsPerEntry = 3
	blanks        = " \t"
)

var (
	errNotSnapshot = errors.New(`not a snapshot: it does not start with "gpu-agent snapshot 1". ` +
		"Remove any text before that line, " + phrase.TakeSnapshot)
	errCutShort = errors.New(`the snapshot is cut short (its last line is not "end"): copy or take it again`)
	errBadLine  = errors.New("expected 'dir PATH', or 'file', 'link' or 'fail' with a name and a value")
)

// Decode reads a snapshot.
func Decode(r io.Reader) (*Snapshot, error) {
	r, err := withoutGzip(r)
	if err != nil {
		return nil, err
	}
	// An editor may have saved it with a byte order mark, or as UTF-16.
	asUTF8 := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	text := &io.LimitedReader{R: asUTF8, N: limits.SnapshotBytes + 1}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLineBytes)
	d := decoder{snapshot: NewSnapshot()}
	if err := d.decodeLines(lines); err != nil {
		return nil, err
	}
	switch {
	case text.N == 0:
		return nil, fmt.Errorf("it is larger than the limit of %d bytes for a snapshot", limits.SnapshotBytes)
	case errors.Is(lines.Err(), io.ErrUnexpectedEOF):
		return nil, errCutShort
	case !d.started:
		return nil, errors.Join(errNotSnapshot, lines.Err())
	case lines.Err() != nil:
		return nil, lines.Err()
	case !d.ended:
		return nil, errCutShort
	}
	return d.snapshot, nil
}

// withoutGzip returns what a reader holds, unpacked if need be.
func withoutGzip(r io.Reader) (io.Reader, error) {
	const magic = "\x1f\x8b"
	buffered := bufio.NewReader(r)
	start, _ := buffered.Peek(len(magic)) // The next read meets the error again.
	if string(start) != magic {
		return buffered, nil
	}
	unpacked, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, fmt.Errorf("it is a damaged gzip file: %w", err)
	}
	return unpacked, nil
}

// withoutQuoting takes from a line its indentation, and the marks with which mail and Markdown quote it.
func withoutQuoting(line string) string {
	return strings.TrimSpace(strings.TrimLeft(line, blanks+">"))
}

// isFence reports whether a line opens or closes a block of code in Markdown.
func isFence(line string) bool {
	return strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~")
}

type decoder struct {
	snapshot *Snapshot
	dir      *node // of the latest "dir" line
	started  bool  // the header was read
	ended    bool  // "end" was read
}

func (d *decoder) decodeLines(lines *bufio.Scanner) error {
	for number := 1; lines.Scan(); number++ {
		if err := limits.Check("the number of lines", number, limits.SnapshotLines); err != nil {
			return err
		}
		err := d.decodeLine(withoutQuoting(lines.Text()))
		if err == nil {
			continue
		}
		// A bad last line means that the file was cut there, which Decode reports as such.
		if d.started && !d.ended && !lines.Scan() {
			return nil
		}
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}

func (d *decoder) decodeLine(line string) error {
	switch {
	case line == "", strings.HasPrefix(line, "#"), isFence(line):
		return nil
	case !d.started:
		return d.decodeHeader(line)
	case d.ended:
		return errors.New(`text follows "end": keep one snapshot in each file`)
	case line == "end":
		d.ended = true
		return nil
	}
	words, err := splitWords(line)
	switch {
	case err != nil:
		return err
	case len(words) == 2 && words[0] == "dir" && isPath(words[1]):
		d.dir, err = d.snapshot.makeFolder(words[1])
		return err
	case len(words) == 2 && words[0] == "fail":
		// The first releases wrote nothing for an error that has no name.
		return d.addEntry(words[0], words[1], "EIO")
	case len(words) == wordsPerEntry:
		return d.addEntry(words[0], words[1], words[2])
	}
	return errBadLine
}

func (d *decoder) decodeHeader(line string) error {
	rest, ok := strings.CutPrefix(line, formatName)
	version, err := strconv.Atoi(strings.TrimSpace(rest))
	if !ok || err != nil || version < 1 {
		return errNotSnapshot
	}
	if version > formatVersion {
		return fmt.Errorf("the snapshot has format %d, and this gpu-agent reads up to %d: upgrade gpu-agent",
			version, formatVersion)
	}
	d.started = true
	return nil
}

func (d *decoder) addEntry(kind, name, value string) error {
	if d.dir == nil || !isName(name) {
		return errBadLine
	}
	if d.dir.Child(name) != nil {
		return fmt.Errorf("%q is in its folder twice: remove one of them", name)
	}
	switch kind {
	case "file":
		d.dir.Put(&node{Name: name, Value: content{data: value}})
	case "link":
		d.dir.Put(&node{Name: name, Type: fs.ModeSymlink, Link: value})
	case "fail":
		errno, err := parseErrno(value)
		if err != nil {
			return err
		}
		d.dir.Put(&node{Name: name, Value: content{err: errno}})
	default:
		return fmt.Errorf("%q is not 'dir', 'file', 'link' or 'fail'", kind)
	}
	return nil
}

// isPath is fs.ValidPath for names of any bytes.
func isPath(name string) bool { return fs.ValidPath(strings.ToValidUTF8(name, "x")) }

// isName reports whether an entry of a folder can have a name.
func isName(name string) bool { return name != "." && isPath(name) && !strings.Contains(name, "/") }

// splitWords returns the words of a line, without their quotes. It stops as soon as there are more
// than any line may have.
func splitWords(line string) ([]string, error) {
	var words []string
	for line != "" && len(words) <= wordsPerEntry {
		word, rest, err := cutWord(line)
		if err != nil {
			return nil, err
		}
		words = append(words, word)
		line = strings.TrimLeft(rest, blanks)
	}
	return words, nil
}

// cutWord returns the word at the start of some text, and what follows it.
func cutWord(text string) (word, rest string, err error) {
	if !strings.HasPrefix(text, `"`) {
		end := strings.IndexAny(text, blanks)
		if end < 0 {
			return text, "", nil
		}
		return text[:end], text[end:], nil
	}
	quoted, err := strconv.QuotedPrefix(text)
	if err != nil {
		return "", "", errors.New("a quoted value is malformed or not closed")
	}
	word, err = strconv.Unquote(quoted)
	return word, text[len(quoted):], err
}
