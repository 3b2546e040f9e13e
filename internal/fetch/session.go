package fetch

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
)

// Session is the requests for one artifact. It is an http.RoundTripper that tries again, ends stalls,
// and keeps credentials off plain connections.
type Session struct {
	Network *Network
	// Anonymous says that the user has no credentials here, so that any token is one that all can get.
	Anonymous bool

	readsDocuments bool
}

// ForDocuments returns a session for a client that does not resume. It reads a small answer before it
// hands it on, so that one that breaks off is asked for again.
func (s *Session) ForDocuments() *Session {
	own := *s
	own.readsDocuments = true
	return &own
}

// RoundTrip sends a request, and follows no redirect.
func (s *Session) RoundTrip(request *http.Request) (*http.Response, error) {
	isForm := request.Header.Get("Content-Type") == "application/x-www-form-urlencoded" // as OAuth sends a token
	holdsSecret := !s.Anonymous && (isForm || request.Header.Get("Authorization") != "")
	if !holdsSecret || s.Network.mayCarrySecrets(request.URL) {
		return s.sendWithRetries(request)
	}
	if isForm {
		return nil, errInTheClear(request.URL)
	}
	// A registry's client sends credentials unasked, and the server may do without them.
	bare := request.Clone(request.Context())
	bare.Header.Del("Authorization")
	response, err := s.sendWithRetries(bare)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		response.Body.Close()
		return nil, errInTheClear(request.URL)
	}
	return response, err
}

func errInTheClear(to *url.URL) error {
	return refusal("credentials are not sent without TLS, unless you " + phrase.AllowPlainHTTP + " " + to.Host)
}

// refusal is an error that is our own decision, so that another try would meet it again.
type refusal string

func (r refusal) Error() string { return string(r) }

// send makes one try. Every request passes through here, be it for a token or after a redirect.
func (s *Session) send(request *http.Request) (*http.Response, error) {
	if err := s.Network.checkListed(request.URL); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	response, err := s.Network.pool().RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, explainTLS(err, request.URL)
	}
	response.Body = newStallGuard(response.Body, s.Network.stall(), cancel)

	// The client would quote a malformed Location, with its signature.
	if _, err := url.Parse(response.Header.Get("Location")); err != nil {
		response.Body.Close()
		return nil, refusal("the server redirects to a malformed URL")
	}
	// An object store's error page repeats the signature of the URL that it refuses.
	wasRedirected := request.Response != nil
	if wasRedirected && response.StatusCode >= http.StatusBadRequest {
		response.Body.Close()
		response.Body = http.NoBody
	}
	if s.readsDocuments {
		return withStartRead(response)
	}
	return response, nil
}

func withStartRead(response *http.Response) (*http.Response, error) {
	const documentBytes = 4 << 20 // the largest manifest that registries must accept
	body := response.Body
	start, err := io.ReadAll(io.LimitReader(body, documentBytes))
	if err != nil {
		body.Close()
		return nil, err
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), body), body}
	return response, nil
}

func explainTLS(err error, to *url.URL) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return refusal(err.Error() + "; " + phrase.NameAuthority)
	}
	if _, notTLS := errors.AsType[tls.RecordHeaderError](err); notTLS {
		const message = "the server does not speak TLS; for a registry without it, " + phrase.AllowPlainHTTP
		return refusal(message + " " + to.Host)
	}
	return err
}

var errStalled = errors.New("the download has stalled")

// stallGuard ends a request whose body brings nothing for too long. Time between reads does not count.
type stallGuard struct {
	body   io.ReadCloser
	limit  time.Duration
	timer  *time.Timer
	cancel context.CancelCauseFunc
}

func newStallGuard(body io.ReadCloser, limit time.Duration, cancel context.CancelCauseFunc) *stallGuard {
	timer := time.AfterFunc(limit, func() { cancel(errStalled) })
	timer.Stop()
	return &stallGuard{body: body, limit: limit, timer: timer, cancel: cancel}
}

func (g *stallGuard) Read(p []byte) (int, error) {
	g.timer.Reset(g.limit)
	n, err := g.body.Read(p)
	inTime := g.timer.Stop()
	if !inTime && err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: nothing came for %s", errStalled, g.limit)
	}
	return n, err
}

func (g *stallGuard) Close() error {
	defer g.cancel(nil)
	return g.body.Close()
}
