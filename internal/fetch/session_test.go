package fetch

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// inMemory answers every request itself, so that a test may name any host.
type inMemory http.HandlerFunc

func (handle inMemory) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	handle(recorder, request)
	response := recorder.Result()
	response.Request = request
	return response, nil
}

func sessionWith(handle inMemory, plainHTTP ...string) *Session {
	return &Session{Network: &Network{connections: handle, PlainHTTP: plainHTTP}}
}

func roundTrip(t *testing.T, session *Session, target string, header http.Header) (status int, err error) {
	request := testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, target, nil))
	request.Header = header
	response, err := session.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return response.StatusCode, nil
}

func TestCredentialsTravelInTheClearOnlyByChoice(t *testing.T) {
	for target, want := range map[string]bool{
		"https://other.example/":     true,
		"http://127.0.0.1:5000/":     true,
		"http://[::1]:5000/":         true,
		"http://localhost:5000/":     true,
		"http://chosen.example:81/":  true,
		"http://port.example:5000/":  true,
		"http://port.example:5001/":  false,
		"http://10.0.0.5:5000/":      false,
		"http://localhost.example/":  false,
		"http://sub.chosen.example/": false,
	} {
		for name, value := range map[string]string{
			"Authorization": "Basic secret",
			"Content-Type":  "application/x-www-form-urlencoded",
		} {
			wasSent := false
			session := sessionWith(func(w http.ResponseWriter, r *http.Request) {
				wasSent = wasSent || r.Header.Get(name) != ""
				w.WriteHeader(http.StatusUnauthorized)
			}, "chosen.example", "port.example:5000")
			_, err := roundTrip(t, session, target, http.Header{name: {value}})
			testenv.Equal(t, target+" gets "+name, wasSent, want)
			namesCure := err != nil && strings.Contains(err.Error(), "allow plain HTTP")
			testenv.Equal(t, target+" names the cure", namesCure, !want)
		}
	}
}

func TestAnOpenPlainRegistryNeedsNoFlag(t *testing.T) {
	const target = "http://10.0.0.5:5000/v2/"
	open := sessionWith(func(http.ResponseWriter, *http.Request) {})
	status := testenv.Must(roundTrip(t, open, target, http.Header{"Authorization": {"Basic unasked"}}))
	testenv.Equal(t, "with a login", status, http.StatusOK)

	withTokens := sessionWith(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	withTokens.Anonymous = true
	status = testenv.Must(roundTrip(t, withTokens, target, http.Header{"Authorization": {"Bearer public"}}))
	testenv.Equal(t, "with a public token", status, http.StatusOK)
}

func TestAURLDoesNotSlipIntoPlainHTTP(t *testing.T) {
	for _, target := range []string{"https://files.example/a.whl", "http://u:secret@files.example/a.whl"} {
		session := sessionWith(func(w http.ResponseWriter, r *http.Request) {
			testenv.Equal(t, "the scheme", r.URL.Scheme, "https")
			http.Redirect(w, r, "http://files.example/a.whl", http.StatusFound)
		})
		_, err := session.Open(t.Context(), testenv.Must(url.Parse(target)))
		if err == nil || !strings.Contains(err.Error(), "allow plain HTTP for files.example") {
			t.Errorf("%s: got %v", target, err)
		}
	}
}

func TestAURLsPasswordStaysWithItsServer(t *testing.T) {
	next := map[string]string{"/a": "https://files.example/b", "/b": "https://store.files.example/c"}
	got := map[string]string{}
	session := sessionWith(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		got[r.URL.Path] = password + r.Referer()
		if target := next[r.URL.Path]; target != "" {
			http.Redirect(w, r, target, http.StatusFound)
		}
	})
	testenv.Must(session.Open(t.Context(), testenv.Must(url.Parse("https://u:secret@files.example/a?token=1")))).Close()
	testenv.Equal(t, "what each is told", got, map[string]string{"/a": "secret", "/b": "secret", "/c": ""})
}

func TestARegistryMayNotRedirectInward(t *testing.T) {
	from := []*http.Request{{URL: &url.URL{Host: "10.0.0.5:5000"}}}
	for host, want := range map[string]bool{
		"store.example": true, "10.0.0.5:9000": true, "10.0.0.6": false, "127.0.0.1": false, "[::ffff:10.0.0.6]": false,
	} {
		err := RefuseInwardRedirect(&http.Request{URL: &url.URL{Host: host}}, from)
		testenv.Equal(t, host+" is followed", err == nil, want)
	}
}

// The clock is synctest's, so the waits are exact and take no time.
func TestRetryAfterIsHonouredWithinItsLimit(t *testing.T) {
	type outcome struct {
		Requests, Status int
		Waited           time.Duration
		MayPass          bool
	}
	for value, want := range map[string]outcome{
		"7":                             {Requests: 2, Status: 200, Waited: 7 * time.Second},
		"120":                           {Requests: 2, Status: 200, Waited: 2 * time.Minute},
		"Mon, 01 Jan 2024 00:00:40 GMT": {Requests: 2, Status: 200, Waited: 40 * time.Second},
		"121":                           {Requests: 1, MayPass: true},
		"99999999999999999999":          {Requests: 1, MayPass: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			var got outcome
			session := sessionWith(func(w http.ResponseWriter, _ *http.Request) {
				got.Requests++
				if got.Requests == 1 {
					w.Header().Set("Date", "Mon, 01 Jan 2024 00:00:00 GMT")
					w.Header().Set("Retry-After", value)
					w.WriteHeader(http.StatusTooManyRequests)
				}
			})
			start := time.Now()
			status, err := roundTrip(t, session, "https://registry.example/", nil)
			got.Status = status
			got.Waited = time.Since(start)
			got.MayPass = MayPass(err)
			testenv.Equal(t, value, got, want)
		})
	}
}

func TestOnlyPassingFaultsAreTriedAgain(t *testing.T) {
	for status, want := range map[int]int{503: 4, 429: 4, 404: 1, 401: 1} {
		synctest.Test(t, func(t *testing.T) {
			requests := 0
			session := sessionWith(func(w http.ResponseWriter, _ *http.Request) {
				requests++
				w.WriteHeader(status)
			})
			testenv.Equal(t, "status", testenv.Must(roundTrip(t, session, "https://registry.example/", nil)), status)
			testenv.Equal(t, http.StatusText(status), requests, want)
		})
	}
}

func FuzzHeaders(f *testing.F) {
	f.Add("bytes 0-9/10")
	f.Add("Mon, 01 Jan 2024 00:00:40 GMT")
	f.Fuzz(func(t *testing.T, value string) {
		header := http.Header{"Content-Range": {value}, "Retry-After": {value}}
		start, size, err := contentRange(&http.Response{Header: header})
		if err == nil && (start < 0 || start >= size) {
			t.Errorf("%q starts at %d of %d", value, start, size)
		}
		if wait, _ := retryAfter(header, time.Time{}); wait < 0 {
			t.Errorf("%q is a wait of %s", value, wait)
		}
	})
}
