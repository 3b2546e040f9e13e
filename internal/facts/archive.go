package facts

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/gpu-agent/gpu-agent/codeobj/parse"
)

// Source is software in packed form, not yet read. Exactly one of its ways in is set.
type Source struct {
	File      *Content // an archive
	Folder    OpenFunc // the files of an OCI layout
	Reference string   // an image in a registry
	URL       string   // an archive on a web server

	Choice ImageChoice // for a File or a Folder
}

// Content is the bytes of a file.
type Content struct {
	*io.SectionReader
	// Identity returns a text that changes whenever the bytes do, or "" if there is none just now.
	// It may be nil.
	Identity func() string
	// WasWritten reports whether the file was written to since it was opened. It may be nil.
	WasWritten func() bool
	Close      func()
}

// OpenFunc opens a file by its path. The caller must close it.
type OpenFunc func(name string) (*Content, error)

// Options adjusts the reading of a Source.
type Options struct {
	Parse parse.Options
	// Platform is that of the wanted image, as in "linux/amd64". If it is empty, an index gives
	// Linux on this architecture, and a single image is taken as it is.
	Platform string
	// HashFiles asks for the digest of an archive file, which takes reading all of it.
	HashFiles bool
	// Progress is told of the files and the bytes of input that have been read. It may be nil.
	Progress func(files, bytes int64)
	// Expect is told of bytes of input that are going to be read. It may be nil.
	Expect func(bytes int64)
}

// UnpackFunc reads a Source. With an error, the Archive holds what came before it, or is nil.
type UnpackFunc func(context.Context, Source, Options) (*Archive, error)

// ErrNotArchive is the answer of an UnpackFunc for a file that starts like no archive.
var ErrNotArchive = errors.New("it does not start like an archive that gpu-agent reads: " +
	"fetch it again, or unpack it and check the folder")

// Archive is the facts of a wheel, a package, a tar file or an image.
type Archive struct {
	Layers []Layer // the lowest first; only an image has several
	Image  *Image  // nil unless it is a container image
	// Attached says that some layers were not read, but taken from facts that were published with the image.
	Attached bool
	// Digest is zero if it was not computed. It is no part of the facts that are attached to an image.
	Digest Digest
}

// Digest identifies an archive or an image.
type Digest struct {
	Value      string // as in "sha256:HEX"
	OfManifest bool   // it is that of an image's manifest, and not of a file
}

// Image is what a container image says besides its files.
type Image struct {
	Env []string // each is NAME=VALUE, or UnknownVariable and a name
}

// UnknownVariable stands before the name of a variable whose value only running the image can tell.
const UnknownVariable = "?"

// Layer is the members of one archive, in their order.
type Layer []Member

// Member is one entry of an archive.
type Member struct {
	Path string // absolute and clean
	Type MemberType
	Link string // the target of a symbolic or hard link
	File *File  // of a regular file
}

// MemberType says what a Member is.
type MemberType uint8

// The types of member.
const (
	Regular MemberType = iota
	Folder
	Symlink
	HardLink
	Special // a pipe or a device
)

// Mode returns the type as the bits of a file mode.
func (t MemberType) Mode() fs.FileMode {
	switch t {
	case Folder:
		return fs.ModeDir
	case Symlink:
		return fs.ModeSymlink
	case Special:
		return fs.ModeIrregular
	}
	return 0
}

// Nested is what an UnpackFunc gave for a member of another archive.
type Nested struct {
	Archive *Archive
	Err     error
}
