package sysfs

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// docs/snapshots.md describes the format. Every released version must stay readable.
const (
	formatName    = "gpu-agent snapshot"
	formatVersion = 1
)

// Encode writes the snapshot as text.
func (s *Snapshot) Encode(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, formatName, formatVersion)
	for _, note := range s.Notes {
		fmt.Fprintln(out, "#", strings.Trim(strconv.QuoteToASCII(note), `"`))
	}
	encodeFolder(out, ".", s.root)
	fmt.Fprintln(out, "end")
	return out.Flush()
}

// encodeFolder writes a folder's own files and links, and then the folders below it.
func encodeFolder(w io.Writer, dir string, folder *node) {
	var leaves, folders []*node
	for _, child := range folder.Children() {
		if child.IsDir() {
			folders = append(folders, child)
		} else {
			leaves = append(leaves, child)
		}
	}
	// A folder that holds only folders needs no line, since their paths imply it.
	if len(leaves) > 0 || len(folders) == 0 {
		fmt.Fprintln(w, "dir", quoteIfNeeded(dir))
	}
	for _, leaf := range leaves {
		encodeLeaf(w, leaf)
	}
	for _, child := range folders {
		encodeFolder(w, path.Join(dir, child.Name), child)
	}
}

func encodeLeaf(w io.Writer, leaf *node) {
	name := quoteIfNeeded(leaf.Name)
	switch {
	case leaf.Value.err != 0:
		fmt.Fprintln(w, "  fail", name, formatErrno(leaf.Value.err))
	case leaf.Type == fs.ModeSymlink:
		fmt.Fprintln(w, "  link", name, quoteIfNeeded(leaf.Link))
	default:
		fmt.Fprintln(w, "  file", name, strconv.QuoteToASCII(leaf.Value.data))
	}
}

// quoteIfNeeded quotes a word, unless it reads back the same without.
func quoteIfNeeded(word string) string {
	quoted := strconv.QuoteToASCII(word)
	hasEscapes := len(quoted) != len(word)+len(`""`)
	if word == "" || hasEscapes || strings.Contains(word, " ") {
		return quoted
	}
	return word
}
