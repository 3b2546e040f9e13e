package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"

	"github.com/cenkalti/backoff/v5"

	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// UnknownEnd stands for the end of a file whose size is not known.
const UnknownEnd = -1

// GetFunc asks for a file with a Range header. It returns an error for any status but 200 and 206,
// and for an answer that is of another file.
type GetFunc func(ctx context.Context, byteRange string) (*http.Response, error)

// download is a part of a file as one stream, however many connections that takes.
type download struct {
	ctx     context.Context //nolint:containedctx // it lives for one download
	cancel  context.CancelFunc
	session *Session
	get     GetFunc

	offset, end int64
	body        io.ReadCloser // nil after a break
	err         error
}

// Download starts on the bytes of a file from start up to end. One goroutine may read it at a time,
// and any may close it.
func (s *Session) Download(ctx context.Context, get GetFunc, start, end int64) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	d := &download{ctx: ctx, cancel: cancel, session: s, get: get, offset: start, end: end}
	if err := d.connect(); err != nil {
		cancel()
		return nil, err
	}
	return d, nil
}

// Close ends the request. A connection that was read to its end has gone back to the pool by then.
func (d *download) Close() error {
	d.cancel()
	return nil
}

var errGaveUp = errors.New("gave up")

func (d *download) Read(p []byte) (int, error) {
	if d.end != UnknownEnd {
		if d.offset >= d.end {
			return 0, io.EOF
		}
		p = p[:min(int64(len(p)), d.end-d.offset)]
	}
	if d.err != nil || len(p) == 0 {
		return 0, d.err
	}
	n, err := d.readOnce(p)
	if err != nil && !d.isOver() {
		n, err = d.resume(p)
	}
	if n > 0 {
		return n, nil
	}
	if d.isOver() {
		return 0, io.EOF
	}
	d.err = err
	return 0, err
}

func (d *download) isOver() bool { return d.offset == d.end }

var errNotConnected = errors.New("the connection was lost")

// readOnce reads from the connection that there is. It returns bytes or an error, never both.
func (d *download) readOnce(p []byte) (int, error) {
	if d.body == nil {
		return 0, errNotConnected
	}
	n, err := d.body.Read(p)
	d.offset += int64(n)
	if err == nil {
		return n, nil
	}
	d.body.Close()
	d.body = nil
	if errors.Is(err, io.EOF) && d.end == UnknownEnd {
		d.end = d.offset
	}
	if n > 0 {
		return n, nil
	}
	return 0, err
}

// resume connects again until some bytes come. So only tries in a row that bring nothing count.
func (d *download) resume(p []byte) (int, error) {
	n := 0
	isFinal := false
	err := d.session.retry(d.ctx, func() error {
		err := d.connect()
		// The session has repeated the request itself, unless the server is down, as for a restart.
		isFinal = err != nil && !errors.Is(err, errSkipping) && !errors.Is(err, syscall.ECONNREFUSED)
		if isFinal {
			return backoff.Permanent(err)
		}
		if err == nil {
			n, err = d.readOnce(p)
		}
		if d.isOver() {
			return nil
		}
		return err
	})
	if err == nil || isFinal || d.ctx.Err() != nil {
		return n, err
	}
	// The cause is not wrapped: readers take an unexpected EOF for a file that is itself cut short.
	return 0, fmt.Errorf("%w at byte %d after %d tries: %s", errGaveUp, d.offset, limits.Tries, err.Error())
}

var errSkipping = errors.New("the server has no ranges, and broke off again")

// connect asks for the rest, and leaves the body at the first byte that is wanted.
func (d *download) connect() error {
	response, err := d.get(d.ctx, d.rest())
	if err != nil {
		return err
	}
	start := int64(0)
	if response.StatusCode == http.StatusPartialContent {
		start, _, err = contentRange(response)
	}
	if err != nil || start > d.offset {
		response.Body.Close()
		return errWrongRange
	}
	// A server that ignores Range sends what we have once more.
	if _, err := io.CopyN(io.Discard, response.Body, d.offset-start); err != nil {
		response.Body.Close()
		return fmt.Errorf("%w: %s", errSkipping, err.Error())
	}
	d.body = response.Body
	return nil
}

func (d *download) rest() string {
	if d.end == UnknownEnd {
		return fmt.Sprintf("bytes=%d-", d.offset)
	}
	return fmt.Sprintf("bytes=%d-%d", d.offset, d.end-1)
}

const errWrongRange = refusal("the server sends another range than the one that was asked for")

// contentRange returns where a partial answer starts, and the size of the whole file.
func contentRange(response *http.Response) (start, size int64, err error) {
	var last int64
	_, err = fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &start, &last, &size)
	if err != nil || start < 0 || last < start || size <= last {
		return 0, 0, errWrongRange
	}
	return start, size, nil
}
