package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// retry calls try until it succeeds, gives a permanent error, or has failed too often.
func (s *Session) retry(ctx context.Context, try func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = cmp.Or(s.Network.Pause, defaultPause)
	pauses.Multiplier = 2
	operation := func() (struct{}, error) { return struct{}{}, try() }
	_, err := backoff.Retry(ctx, operation, backoff.WithBackOff(pauses), backoff.WithMaxTries(limits.Tries))
	// After the last try the mark is still on, and would stop a caller's own retries.
	if permanent, marked := errors.AsType[*backoff.PermanentError](err); marked {
		return permanent.Err
	}
	return err
}

// sendWithRetries returns the first answer that is not a passing fault, or else the last.
func (s *Session) sendWithRetries(request *http.Request) (*http.Response, error) {
	hasBody := request.Body != nil && request.Body != http.NoBody
	if hasBody && request.GetBody == nil {
		return s.send(request)
	}
	var response *http.Response
	isFirst := true
	err := s.retry(request.Context(), func() error {
		if response != nil {
			response.Body.Close()
		}
		var err error
		if isFirst {
			response, err = s.send(request) //nolint:bodyclose // the next try or the caller closes it
		} else {
			response, err = s.sendAgain(request) //nolint:bodyclose // the same
		}
		isFirst = false
		return whyRetry(response, err)
	})
	if err == nil || errors.Is(err, errBusy) {
		return response, nil
	}
	if response != nil {
		response.Body.Close()
	}
	return nil, err
}

func (s *Session) sendAgain(request *http.Request) (*http.Response, error) {
	again := request.Clone(request.Context())
	if request.GetBody != nil {
		var err error
		again.Body, err = request.GetBody()
		if err != nil {
			return nil, err
		}
	}
	return s.send(again)
}

var (
	errBusy     = errors.New("the server is busy")
	errLongWait = errors.New("the server asks for a longer wait than gpu-agent makes")
)

// whyRetry turns the outcome of a try into the error that package backoff acts on.
func whyRetry(response *http.Response, err error) error {
	switch {
	case err != nil && isBroken(err):
		return err
	case err != nil:
		return backoff.Permanent(err)
	case !isBusy(response.StatusCode):
		return nil
	}
	wait, asked := retryAfter(response.Header, time.Now())
	if !asked {
		return errBusy
	}
	if wait > limits.RetryAfterSeconds*time.Second {
		status := statusText(response.StatusCode)
		return backoff.Permanent(fmt.Errorf("%s: %w: try again in %s", status, errLongWait, wait))
	}
	return errors.Join(errBusy, &backoff.RetryAfterError{Duration: wait})
}

// retryAfter reads the header that gives a wait, in seconds or as a date.
func retryAfter(header http.Header, now time.Time) (wait time.Duration, asked bool) {
	value := strings.TrimSpace(header.Get("Retry-After"))
	seconds, err := strconv.ParseUint(value, 10, 32)
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second, true
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	// The server's clock may differ from ours.
	if serverNow, err := http.ParseTime(header.Get("Date")); err == nil {
		now = serverNow
	}
	return max(0, date.Sub(now)), true
}

func isBusy(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// isBroken reports whether a connection was lost, or fell silent.
func isBroken(err error) bool {
	for _, lost := range []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE, errStalled} {
		if errors.Is(err, lost) {
			return true
		}
	}
	failure, fromNetwork := errors.AsType[net.Error](err)
	return fromNetwork && failure.Timeout()
}

// MayPass reports whether a later call may not meet an error.
func MayPass(err error) bool {
	if _, refused := errors.AsType[refusal](err); refused || errors.Is(err, ErrNotListed) {
		return false
	}
	if status, answered := errors.AsType[statusError](err); answered {
		return isBusy(int(status))
	}
	_, fromNetwork := errors.AsType[net.Error](err)
	return fromNetwork || errors.Is(err, errGaveUp) || errors.Is(err, errChanged) || errors.Is(err, errLongWait)
}

// statusError is an answer that brings no file.
type statusError int

func (e statusError) Error() string { return "the server answers " + statusText(int(e)) }

func statusText(status int) string {
	return fmt.Sprintf("%d %s", status, http.StatusText(status))
}
