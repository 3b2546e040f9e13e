// Package parse finds AMD GPU code objects in a file, whatever container holds them. It knows
// formats by their magic numbers, and reads headers rather than payloads.
//
// A file that could not be read in full must never look as if it held less code or needed fewer
// libraries. So a failed read, a truncated file and a page of zeros in place of a header are all errors.
//
// This package is not stable: it may change in any release. The module's api/stable.txt lists what is.
package parse

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/internal/ar"
	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// Options adjusts a read.
type Options struct {
	// Deep expands and verifies all compressed code, counts kernels, and searches the data of every
	// library for code objects.
	Deep bool
	// SkipLinkInputs names the format of objects and static archives, but does not list their code.
	SkipLinkInputs bool
}

// Read returns what a file holds, or nil if its format has nothing to do with GPU code. With an
// error, the File may still hold what was read before it. An error from r is returned wrapped.
func Read(r io.ReaderAt, size int64, opts Options) (*codeobj.File, error) {
	src := newSource(r, size)
	defer src.release()

	p := parser{Options: opts}
	err := src.blame(p.readFile(src.all()))
	if p.file.Format == "" {
		return nil, err
	}
	p.labels = nil // the result points into the parser, and would keep them in memory
	return &p.file, err
}

// parser gathers the facts of one file.
type parser struct {
	Options
	file        codeobj.File
	bundleCount int                       // the sum of the bundles' counts
	labels      map[string]codeobj.Object // by entry id, since every bundle repeats the same ids
}

// formats is where a new container format is added. A row without a format leaves it to its
// function to name one, or none if the file is not for us after all.
var formats = []struct {
	magic  string
	format codeobj.Format
	read   func(*parser, span) error
}{
	{magic: magicELF, read: (*parser).readELF},
	{magic: magicBundle, format: codeobj.PlainBundle, read: (*parser).readFatBinary},
	{magic: magicCCOB, format: codeobj.CompressedBundle, read: (*parser).readFatBinary},
	{magic: magicOffload, format: codeobj.OffloadBinary, read: (*parser).readOffloadBinaries},
	{magic: magicSPIRV, read: (*parser).readSPIRV},
	{magic: magicKpack, read: (*parser).readKpack},
	{magic: ar.Magic, format: codeobj.StaticArchive, read: (*parser).readStaticArchive},
}

const (
	longestMagic = int64(len(magicBundle))
	// shortestCut is how much of a magic number it takes to tell a cut file from a short text.
	shortestCut = 3
)

func (p *parser) readFile(file span) error {
	head, err := file.head(longestMagic)
	if err != nil {
		return err
	}
	for _, f := range formats {
		if hasPrefix(head, f.magic) {
			p.file.Format = f.format
			return f.read(p, file)
		}
		if len(head) >= shortestCut && strings.HasPrefix(f.magic, string(head)) {
			return errors.New("the file is cut short, inside its magic number")
		}
	}
	return nil
}

func hasPrefix(data []byte, prefix string) bool {
	return bytes.HasPrefix(data, []byte(prefix))
}

// recentBundles is how far back add looks for a bundle's like. It keeps add from taking quadratic time.
const recentBundles = 8

// add appends a bundle, or counts it with a recent one that looks the same.
func (p *parser) add(bundle codeobj.Bundle) error {
	p.bundleCount++
	if err := limits.Check("the number of bundles", p.bundleCount, limits.Bundles); err != nil {
		return err
	}
	recent := p.file.Bundles[max(0, len(p.file.Bundles)-recentBundles):]
	for i := range slices.Backward(recent) {
		if looksTheSame(&recent[i], &bundle) {
			recent[i].Count++
			return nil
		}
	}
	bundle.Count = 1
	p.file.Bundles = append(p.file.Bundles, bundle)
	return nil
}

// addObject adds an object that is in no bundle.
func (p *parser) addObject(container codeobj.Container, object codeobj.Object) error {
	return p.add(codeobj.Bundle{Container: container, Objects: []codeobj.Object{object}})
}

func looksTheSame(a, b *codeobj.Bundle) bool {
	return a.Container == b.Container && a.HeaderVersion == b.HeaderVersion && slices.Equal(a.Objects, b.Objects)
}
