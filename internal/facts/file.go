// Package facts holds what is learned by reading one file or one archive: names, links, package data,
// and the headers of libraries and GPU code. Facts depend on the bytes alone, and not on the machine or
// the question, so they can be kept and used again.
package facts

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/codeobj/parse"
	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// File is what reading one file gives. It is not changed once made.
type File struct {
	Code *codeobj.File // nil if the file is in no format that can hold GPU code
	Form Form          // what it is instead
	Err  error         // with an error, nothing else can be relied on

	// Linkage is nil until the symbols of a library or program have been read.
	Linkage *Linkage

	Index      *TensileIndex // if the file is named like one, and starts like one
	DataFolder string        // the folder of kernel data that is compiled into a rocBLAS, if it shows one

	// These are kept for members of an archive, which cannot be opened again later.
	Text   *string
	Nested *Nested
}

// Dynamic returns what ld.so reads of the file, or nil if it is no program or library.
func (f *File) Dynamic() *codeobj.Dynamic {
	if f.Code == nil {
		return nil
	}
	return f.Code.Dynamic
}

// HasCode reports whether the file holds GPU code, or says where its code was moved to.
func (f *File) HasCode() bool {
	if f.Code == nil {
		return false
	}
	hasObjects := func(b codeobj.Bundle) bool { return len(b.Objects) > 0 }
	return f.Code.KpackRef != nil || slices.ContainsFunc(f.Code.Bundles, hasObjects)
}

// OnlyForm reports whether the Form is all that there is to know of the file.
func (f *File) OnlyForm() bool {
	return *f == File{Form: f.Form} && f.Form != WindowsGPUCode
}

// headSize is how much the parser reads first, so that both can share one read.
const headSize = 1024

// withHead is a file whose start has been read already.
type withHead struct {
	io.ReaderAt
	buffer [headSize]byte
	head   []byte
}

var heads = sync.Pool{New: func() any { return new(withHead) }}

func (w *withHead) ReadAt(p []byte, off int64) (int, error) {
	if off >= 0 && off+int64(len(p)) <= int64(len(w.head)) {
		return copy(p, w.head[off:]), nil
	}
	return w.ReaderAt.ReadAt(p, off)
}

// Read returns the facts of a file. Its name, which has no folder, matters only for compressed code,
// and for rocBLAS and its data.
func Read(name string, content io.ReaderAt, size int64, opts parse.Options) *File {
	file := heads.Get().(*withHead)
	defer heads.Put(file)
	file.ReaderAt = content
	file.head = file.buffer[:min(size, headSize)]
	if err := readFull(content, file.head, 0); err != nil {
		return &File{Err: err}
	}

	if isTensileIndex(name, file.head) {
		return readTensileIndex(file, size)
	}
	read := parse.Read
	if isCompressedCode(name) && bytes.HasPrefix(file.head, []byte(magicZstd)) {
		read = parse.ReadZstd
	}
	code, err := read(file, size, opts)
	if code != nil && err == nil && strings.HasPrefix(name, "librocblas") {
		folder, err := readRocBLASFolder(file, size)
		return &File{Code: code, Err: err, DataFolder: folder}
	}
	if code != nil || err != nil {
		return &File{Code: code, Err: err}
	}

	form := formOf(file.head)
	if form == Zeroed {
		if err := checkLostHeader(content, size); err != nil {
			return &File{Err: err}
		}
	}
	return form.File()
}

// checkLostHeader tells a program whose first page was zeroed from data that starts with zeros.
// The names of an ELF file's sections lie at its end.
func checkLostHeader(content io.ReaderAt, size int64) error {
	const tailSize = 8 << 10
	const largestProgram = 1 << 30 // to reach the end of a disk image in an archive, all of it is expanded
	if size > largestProgram {
		return nil
	}
	tail := make([]byte, min(size, tailSize))
	if err := readFull(content, tail, size-int64(len(tail))); err != nil {
		return err
	}
	if bytes.Contains(tail, []byte("\x00.shstrtab\x00")) {
		return errors.New("corrupt: it ends like a program or library, and starts with zeros")
	}
	return nil
}

func readFull(content io.ReaderAt, data []byte, off int64) error {
	if len(data) == 0 {
		return nil
	}
	n, err := content.ReadAt(data, off)
	switch {
	case n == len(data):
		return nil
	case errors.Is(err, io.EOF):
		return errors.New("cut short: it is shorter than its stated size")
	}
	return err
}

// ReadText returns the whole content of a small file.
func ReadText(content io.ReaderAt, size int64) (string, error) {
	data, err := readAll(content, 0, size)
	return string(data), err
}

// readAll returns a part of a file that is small enough to hold in memory.
func readAll(content io.ReaderAt, off, size int64) ([]byte, error) {
	if err := limits.Check("its size", size, limits.MetadataBytes); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if err := readFull(content, data, off); err != nil {
		return nil, err
	}
	return data, nil
}
