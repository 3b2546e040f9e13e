// Package source turns wheels, packages, tar files and container images into layers of facts.
//
// Each kind of input has a file of its own, and a row in the table below. Every member passes by
// once, and nothing is written under a member's name, so no name can do harm.
package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/fetch"
	"github.com/gpu-agent/gpu-agent/internal/rpm"
	"github.com/gpu-agent/gpu-agent/internal/stored"
)

// format is a kind of file that holds software.
type format struct {
	matches func(head []byte) bool
	read    readFunc
}

type readFunc func(r *reader, file *io.SectionReader) (*facts.Archive, error)

// formats returns the kinds of file in the order in which they are tried.
func formats() []format {
	return []format{
		{isConda, (*reader).conda},
		{magicAt(0, "PK\x03\x04"), (*reader).zip},
		{magicAt(0, "PK\x05\x06"), (*reader).zip}, // with no members
		{isZipApp, (*reader).zip},
		{magicAt(0, "!<arch>\ndebian-binary"), (*reader).deb},
		{magicAt(0, rpm.Magic), (*reader).rpm},
		{magicAt(32, "SIF_MAGIC"), (*reader).sif},
		{magicAt(0, "hsqs"), (*reader).squashFS},
		{isAppImage, (*reader).appImage},
		{magicAt(0, "7z\xbc\xaf\x27\x1c"), unsupported("a 7z archive", "7z x -oDIR FILE")},
		{isTar, (*reader).tarOrImage},
	}
}

// headSize is how much of a file its format is told by.
const headSize = 512

// Config says where facts may come from, other than the source itself. The zero value is ready.
type Config struct {
	Store       *stored.Store // nil to keep nothing
	UseAttached bool          // take the facts that were published with an image
	Mirrors     []Mirror
	Network     *fetch.Network // nil for the defaults
}

// DefaultConfig uses attached facts, and the store in the user's cache folder.
func DefaultConfig() *Config {
	config := &Config{UseAttached: true, Network: new(fetch.Network)}
	if dir := stored.DefaultDir(); dir != "" {
		config.Store = stored.NewStore(dir)
	}
	return config
}

// Unpack reads a source. It is a facts.UnpackFunc.
func (c *Config) Unpack(ctx context.Context, source facts.Source, opts facts.Options) (*facts.Archive, error) {
	r := newReader(ctx, c, opts)
	defer r.callOff(nil)
	r.choice = source.Choice
	switch {
	case source.Reference != "":
		archive, err := r.registry(source.Reference)
		return archive, fromNetwork(err)
	case source.URL != "":
		archive, err := r.url(source.URL)
		return archive, fromNetwork(err)
	case source.Folder != nil:
		return r.layout(source.Folder)
	}
	read, err := formatOf(source.File.SectionReader)
	if err != nil {
		return nil, err
	}
	readAs := "platform " + opts.Platform
	if r.choice.Transport != "" {
		read = (*reader).chosenImage
		readAs += fmt.Sprintf(", image %q of %s", r.choice.Name, r.choice.Transport)
	}
	readFile := func() (*facts.Archive, error) {
		r.announce(source.File.Size())
		part, finish := r.share(source.File.Size())
		defer finish()
		archive, err := read(part, source.File.SectionReader)
		return archive, explainCut(err)
	}
	readOrRecall := r.whileUnchanged
	if opts.HashFiles {
		readOrRecall = r.withDigest
	}
	archive, err := readOrRecall(source.File, readAs, readFile)
	if source.File.WasWritten != nil && source.File.WasWritten() {
		return nil, facts.Transient(errWrittenMeanwhile)
	}
	return archive, err
}

// errWrittenMeanwhile stands in for facts and a digest that may each be of other bytes.
var errWrittenMeanwhile = errors.New("it was written to while it was read: try again when it is complete")

// file reads an archive by itself, so that one that is called off does not end another that holds it.
func (r *reader) file(file *io.SectionReader) (*facts.Archive, error) {
	read, err := formatOf(file)
	if err != nil {
		return nil, err
	}
	own := *r
	own.ctx, own.callOff = context.WithCancelCause(r.ctx)
	defer own.callOff(nil)
	archive, err := read(&own, file)
	return archive, explainCut(err)
}

func formatOf(file *io.SectionReader) (readFunc, error) {
	head, err := readHead(file, headSize)
	if err != nil {
		return nil, err
	}
	return formatOfHead(head)
}

func formatOfHead(head []byte) (readFunc, error) {
	for _, f := range formats() {
		if f.matches(head) {
			return f.read, nil
		}
	}
	return nil, facts.ErrNotArchive
}

// readHead returns the first bytes of a file, or as many as there are.
func readHead(file *io.SectionReader, size int64) ([]byte, error) {
	head := make([]byte, min(size, file.Size()))
	_, err := io.ReadFull(io.NewSectionReader(file, 0, size), head)
	return head, err
}

func explainCut(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("cut short, so fetch it again: %w", err)
	}
	return err
}

func magicAt(offset int, magic string) func(head []byte) bool {
	return func(head []byte) bool {
		return len(head) > offset && bytes.HasPrefix(head[offset:], []byte(magic))
	}
}

// isZipApp accepts a zip file behind a line that names its interpreter, as Python's zipapp writes it.
func isZipApp(head []byte) bool {
	_, rest, _ := bytes.Cut(head, []byte("\n"))
	return magicAt(0, "#!")(head) && magicAt(0, "PK\x03\x04")(rest)
}

func isAppImage(head []byte) bool {
	return magicAt(0, "\x7fELF")(head) && magicAt(8, "AI\x02")(head)
}

func unsupported(what, command string) readFunc {
	return func(*reader, *io.SectionReader) (*facts.Archive, error) {
		const message = "it is %s, which gpu-agent does not read: unpack it with '%s' and check the folder"
		return nil, fmt.Errorf(message, what, command)
	}
}

// oneLayer returns an archive that is no image.
func oneLayer(members facts.Layer) *facts.Archive {
	return &facts.Archive{Layers: []facts.Layer{members}}
}
