package fetch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
)

// File is one version of a file on a web server.
type File struct {
	ctx     context.Context //nolint:containedctx // it lives for one read of the file
	session *Session
	client  *http.Client
	url     *url.URL

	version   version
	foundAt   string // the path that the redirects led to
	hasRanges bool
	first     *http.Response // the first answer, until its body is used
}

// version is what tells one content of a URL from the next.
type version struct {
	etag, modified string
	size           int64 // or UnknownEnd
}

func versionOf(response *http.Response) (version, error) {
	v := version{
		etag:     response.Header.Get("ETag"),
		modified: response.Header.Get("Last-Modified"),
		size:     response.ContentLength,
	}
	var err error
	if response.StatusCode == http.StatusPartialContent {
		_, v.size, err = contentRange(response)
	}
	return v, err
}

func (v version) strongETag() string {
	if strings.HasPrefix(v.etag, "W/") {
		return ""
	}
	return v.etag
}

// validator returns the value for If-Range, or "" if the server gives nothing to tell versions by.
func (v version) validator() string { return cmp.Or(v.strongETag(), v.modified) }

func (v version) isSameAs(other version) bool {
	if v.size != other.size && v.size != UnknownEnd && other.size != UnknownEnd {
		return false
	}
	if v.strongETag() != "" {
		return v.etag == other.etag
	}
	// An answer to If-Range need not repeat the date.
	return v.etag == other.etag && (v.modified == other.modified || other.modified == "")
}

// Open asks for the start of a file, and so learns its size and whether the server has ranges.
func (s *Session) Open(ctx context.Context, location *url.URL) (*File, error) {
	if location.User != nil && !s.Network.mayCarrySecrets(location) {
		return nil, errInTheClear(location)
	}
	f := &File{ctx: ctx, session: s, url: location}
	f.client = &http.Client{Transport: s, CheckRedirect: s.checkRedirect}
	response, err := f.request(ctx, fmt.Sprintf("bytes=0-%d", blockSize-1)) //nolint:bodyclose // Close does
	if err != nil {
		return nil, err
	}
	f.first = response
	f.foundAt = response.Request.URL.Path
	f.version, err = versionOf(response)
	if err != nil {
		f.Close()
		return nil, err
	}
	// Without a validator, two ranges could be of two versions.
	f.hasRanges = response.StatusCode == http.StatusPartialContent && f.version.validator() != ""
	return f, nil
}

// checkRedirect keeps a download that began with TLS from going on without it. The URL's credentials
// follow a redirect only to the same server.
func (s *Session) checkRedirect(next *http.Request, before []*http.Request) error {
	next.Header.Del("Referer") // it would hand the query to another server
	first := before[0].URL
	if next.URL.User == nil && next.URL.Scheme == first.Scheme && next.URL.Host == first.Host {
		next.URL.User = first.User
	}
	if first.Scheme == "https" && !s.Network.mayCarrySecrets(next.URL) {
		return refusal("the server redirects to plain HTTP: " + phrase.AllowPlainHTTP + " " + next.URL.Host)
	}
	return checkRedirectCount(before)
}

// Size returns the file's size, or UnknownEnd.
func (f *File) Size() int64 { return f.version.size }

// HasRanges reports whether parts of the file can be read by themselves.
func (f *File) HasRanges() bool { return f.hasRanges }

// Identity returns a text that no other content has and that holds no secret, or "" if there is none.
func (f *File) Identity() string {
	etag := f.version.strongETag()
	if etag == "" {
		return ""
	}
	named := fmt.Appendf(nil, "%q %q %q %d", f.url, f.foundAt, etag, f.version.size)
	return fmt.Sprintf("url %x", sha256.Sum256(named))
}

// Close gives up the first answer, if it was not used.
func (f *File) Close() {
	if f.first != nil {
		f.first.Body.Close()
	}
}

func (f *File) request(ctx context.Context, byteRange string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.url.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "gpu-agent")
	request.Header.Set("Accept-Encoding", "identity")
	request.Header.Set("Range", byteRange)
	if validator := f.version.validator(); validator != "" {
		request.Header.Set("If-Range", validator)
	}
	response, err := f.client.Do(request)
	if err != nil {
		return nil, WithoutURL(err)
	}
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
		return response, nil
	}
	response.Body.Close()
	return nil, statusError(response.StatusCode)
}

var errChanged = errors.New("the file changed on the server while it was being read: try again")

// get is the GetFunc of this version of the file.
func (f *File) get(ctx context.Context, byteRange string) (*http.Response, error) {
	response, err := f.request(ctx, byteRange)
	if errors.Is(err, statusError(http.StatusRequestedRangeNotSatisfiable)) {
		return nil, errChanged
	}
	if err != nil {
		return nil, err
	}
	now, err := versionOf(response)
	if err == nil && !f.version.isSameAs(now) {
		err = errChanged
	}
	if err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

// fromStart is get for the download that starts at byte 0, which the first answer has begun.
func (f *File) fromStart(ctx context.Context, byteRange string) (*http.Response, error) {
	if first := f.first; first != nil {
		f.first = nil
		context.AfterFunc(ctx, func() { first.Body.Close() })
		return first, nil
	}
	return f.get(ctx, byteRange)
}

// Whole returns all of the file as a stream. If the caller verifies it by a hash, it is resumed even where
// the server cannot show that the file is still the same.
func (f *File) Whole(isVerified bool) (io.ReadCloser, error) {
	if isVerified || f.version.validator() != "" {
		return f.session.Download(f.ctx, f.fromStart, 0, f.version.size)
	}
	// All must come in one answer, so a first one that holds only the start is of no use.
	if f.first.StatusCode == http.StatusPartialContent {
		f.Close()
		f.first = nil
	}
	hasBegun := false
	onlyOnce := func(ctx context.Context, byteRange string) (*http.Response, error) {
		if hasBegun {
			return nil, brokenError("the download broke off, and the server gives no ETag or date to resume by")
		}
		hasBegun = true
		return f.fromStart(ctx, byteRange)
	}
	return f.session.Download(f.ctx, onlyOnce, 0, f.version.size)
}

// head returns the first block of a file that has ranges.
func (f *File) head() ([]byte, error) {
	block := make([]byte, min(blockSize, f.version.size))
	download, err := f.session.Download(f.ctx, f.fromStart, 0, int64(len(block)))
	if err != nil {
		return nil, err
	}
	defer download.Close()
	_, err = io.ReadFull(download, block)
	return block, err
}
