package archive

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/klauspost/readahead"
	"github.com/mikelolasagasti/xz"

	"github.com/gpu-agent/gpu-agent/internal/limits"
)

type decompressor func(io.Reader) (io.ReadCloser, error)

var decompressors = []struct {
	magic string
	open  decompressor
}{
	{"\x1f\x8b\x08", func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }},
	{"\x28\xb5\x2f\xfd", func(r io.Reader) (io.ReadCloser, error) {
		d, err := zstd.NewReader(r, zstd.WithDecoderMaxMemory(limits.WindowBytes))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	}},
	{"\xfd7zXZ\x00", func(r io.Reader) (io.ReadCloser, error) {
		d, err := xz.NewReader(r, limits.WindowBytes)
		return io.NopCloser(d), err
	}},
	{"BZh", func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil }},
}

func decompressorFor(head []byte) decompressor {
	for _, d := range decompressors {
		if bytes.HasPrefix(head, []byte(d.magic)) {
			return d.open
		}
	}
	return nil
}

// decompress returns the content of a stream, which may or may not be compressed.
func decompress(r io.Reader) (io.ReadCloser, error) {
	in := &counter{r: r}
	buffered := bufio.NewReaderSize(in, 256<<10)
	head, _ := buffered.Peek(8)
	open := decompressorFor(head)
	if open == nil {
		return io.NopCloser(buffered), nil
	}
	out, err := open(buffered)
	if err != nil {
		return nil, err
	}
	// The next megabytes are expanded while the last are parsed or spooled.
	ahead, err := readahead.NewReadCloserSize(&bombGuard{counter{r: out}, out, in}, 4, 256<<10)
	return struct{ io.ReadCloser }{ahead}, err // without its WriteTo, which fails at the end of the stream
}

// bombGuard refuses a stream that expands far more than any real software does.
type bombGuard struct {
	out counter
	io.Closer
	in *counter
}

func (g *bombGuard) Read(p []byte) (int, error) {
	if out, in := g.out.n.Load(), g.in.n.Load(); out > limits.StreamFloor && out/limits.StreamRatio > in {
		return 0, fmt.Errorf("%d bytes expand to over %d, past the limit of %d to 1", in, out, limits.StreamRatio)
	}
	return g.out.Read(p)
}

type counter struct {
	r io.Reader
	n atomic.Int64 // a decoder may read ahead on a goroutine of its own
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n.Add(int64(n))
	return n, err
}
