// Package archive reads wheels, Debian packages, tar files and container images into a tree in
// memory. Each file passes once through a function that keeps what it wants of it. Nothing is
// written under a member's name, so no name can do harm.
package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/tree"
)

// Format is a kind of archive.
type Format string

// The formats.
const (
	Zip Format = "zip"
	Deb Format = "deb"
	Tar Format = "tar" // or a stream that is compressed as tar files are; it may hold an image
)

// HeadSize is how much of a file Detect wants.
const HeadSize = 512

// Detect names the format of a file from its start, or returns "" if it is no archive. For an
// archive that this package does not read, the error says how to unpack it.
func Detect(head []byte) (Format, error) {
	at := func(off int, magic string) bool { return len(head) > off && bytes.HasPrefix(head[off:], []byte(magic)) }
	switch {
	case at(0, "PK\x03\x04") && (at(30, "metadata.json") || (at(30, "pkg-") || at(30, "info-")) && bytes.Contains(head, []byte(".tar.zst"))):
		return "", unread("a conda package", "cph extract FILE")
	case at(0, "PK\x03\x04"):
		return Zip, nil
	case at(0, "!<arch>\ndebian-binary"):
		return Deb, nil
	case at(257, "ustar"), decompressorFor(head) != nil:
		return Tar, nil
	case at(0, "\xed\xab\xee\xdb"):
		return "", unread("an rpm package", "rpm2cpio FILE | cpio -idm -D DIR")
	case at(32, "SIF_MAGIC"):
		return "", unread("a SIF image", "apptainer build --sandbox DIR FILE")
	case at(0, "hsqs"):
		return "", unread("a SquashFS image", "unsquashfs -d DIR FILE")
	case at(0, "\x7fELF") && at(8, "AI\x02"):
		return "", unread("an AppImage", "FILE --appimage-extract")
	case at(0, "7z\xbc\xaf\x27\x1c"):
		return "", unread("a 7z archive", "7z x -oDIR FILE")
	}
	return "", nil
}

func unread(what, command string) error {
	return fmt.Errorf("it is %s, which gpu-agent does not read: unpack it with '%s' and check the folder", what, command)
}

// Loader reads archives into one tree.
type Loader[T any] struct {
	Root *tree.Node[T]
	// Read returns what to keep of a file, and whether to keep it at all. It is called from
	// several goroutines. The content is cheapest to read near its start.
	Read func(name string, content io.ReaderAt, size int64) (T, bool)
	// Below, if set, looks into the system that a package is laid over, whose links it follows.
	Below tree.Missing[T]
	// Platform picks from an image index, as in "linux/amd64".
	Platform string
	// Progress, if set, is told of each number of bytes of input that has been read.
	Progress func(bytes int64)
}

// Image is what a container image says besides its files.
type Image struct{ Env []string }

// Load reads an archive. If it holds a container image, the tree gets the image's files. After
// an error the tree holds what came before it.
func (l *Loader[T]) Load(ctx context.Context, format Format, r io.ReaderAt, size int64) (*Image, error) {
	var members []member[T]
	var err error
	switch format {
	case Zip:
		members, err = l.zip(ctx, r, size)
	case Deb:
		members, err = l.deb(ctx, r, size)
		l.followInstalled(members)
	case Tar:
		return l.tarOrImage(ctx, io.NewSectionReader(r, 0, size))
	}
	return nil, errors.Join(explain(err), l.apply(members, false))
}

// followInstalled enters the links of the system below that stand where a package has folders.
// dpkg keeps those, and unpacks through them.
func (l *Loader[T]) followInstalled(members []member[T]) {
	for i, m := range members {
		if l.Below == nil || m.kind != fs.ModeDir {
			continue
		}
		if dir, err := l.Root.Resolve(m.name, true, l.Below); err == nil && dir.IsDir() {
			members[i].name = dir.Path()
		}
	}
}

func explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("cut short, so fetch it again: %w", err)
	}
	return err
}

type member[T any] struct {
	name, link string
	kind       fs.FileMode
	hardLink   bool
	keep       bool
	value      T
}

const (
	whiteout       = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
)

// apply puts members into the tree. In a layer, whiteouts act on the layers below only, wherever
// they stand, so they go first: but not through a link that the layer makes a folder.
func (l *Loader[T]) apply(members []member[T], layer bool) error {
	for _, m := range members {
		if layer && m.kind == fs.ModeDir {
			if old, err := l.Root.Resolve(m.name, false, nil); err == nil && old.Type == fs.ModeSymlink {
				old.Parent.Remove(old.Name)
			}
		}
	}
	for _, m := range members {
		name := path.Base(m.name)
		if !layer || !strings.HasPrefix(name, whiteout) {
			continue
		}
		dir, err := l.Root.Resolve(path.Dir(m.name), false, nil)
		if err != nil {
			continue
		}
		dir.Remove(name[len(whiteout):])
		if name == opaqueWhiteout {
			for _, child := range dir.Children() {
				dir.Remove(child.Name)
			}
		}
	}
	var first error
	for _, m := range members {
		if m.name == "/" || layer && strings.HasPrefix(path.Base(m.name), whiteout) {
			continue
		}
		if err := l.put(m); err != nil && first == nil {
			first = fmt.Errorf("member %.200q: %w", m.name, err)
		}
	}
	return first
}

func (l *Loader[T]) put(m member[T]) error {
	dir, err := l.Root.Resolve(path.Dir(m.name)+"/.", true, tree.NewFolder)
	if err != nil {
		return err
	}
	n := &tree.Node[T]{Name: path.Base(m.name), Type: m.kind, Link: m.link, Value: m.value}
	if m.hardLink {
		target, _ := l.Root.Resolve(m.link, false, nil)
		if m.keep = target != nil && !target.IsDir(); m.keep {
			n.Type, n.Link, n.Value = target.Type, target.Link, target.Value
		}
	}
	switch old := dir.Child(n.Name); {
	case !m.keep:
		dir.Remove(n.Name)
	case old == nil || !old.IsDir() || !n.IsDir():
		dir.Put(n)
	}
	return nil
}

// clean makes a member's name absolute, with no way out of the root.
func clean(name string) string { return path.Clean("/" + name) }

// watched ends a read when its context does, and reports progress.
type watched struct {
	ctx      context.Context //nolint:containedctx // io.Reader has no other way to carry it
	r        io.Reader
	progress func(int64)
}

func (w watched) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.r.Read(p)
	if w.progress != nil {
		w.progress(int64(n))
	}
	return n, err
}
