package podimage

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/internal/unpack"
)

func TestTheDockerFileOfThisProcessIsNotUsed(t *testing.T) {
	registry := newFakeRegistry(t)
	registry.setGuard(wantPassword("right"))
	image := registry.push(t, "app:1", imageFor("gfx90a"))
	t.Setenv("DOCKER_CONFIG", specimen.Tree{"config.json": string(secrets(registry.host, "right")[0])}.Dir(t))
	request := Request{Image: image, PullSecrets: [][]byte{[]byte("{")}}
	_ = expectError(t, readerOf(t, registry.host), request, "pull secret 1 was not used")
}

const (
	tokenPassword = "the-password"
	privateToken  = "the-token"
)

// useTokens has a registry want tokens from a new server. Those for strangers open only "public".
func useTokens(t *testing.T, registry *fakeRegistry) *server {
	tokens := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, hasLogin := r.BasicAuth()
		switch {
		case !hasLogin:
			fmt.Fprint(w, `{"token": "stranger"}`)
		case password == tokenPassword:
			fmt.Fprintf(w, `{"token": %q}`, privateToken)
		case password == "garbled":
			fmt.Fprintf(w, `{"refresh_token": %q}`, privateToken)
		default:
			http.Error(w, password+" is wrong in "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		}
	})
	registry.setGuard(func(w http.ResponseWriter, r *http.Request) bool {
		sent := r.Header.Get("Authorization")
		switch {
		case strings.HasPrefix(r.URL.Path, "/v2/echo/blobs/"), strings.HasPrefix(r.URL.Path, "/v2/absent/"):
			body := fmt.Sprintf(`{"errors": [{"code": "X", "message": "%s at http://a/?b"}]}`, sent)
			http.Error(w, body, http.StatusGone)
			return true
		case sent == "Bearer "+privateToken, sent != "" && strings.HasPrefix(r.URL.Path, "/v2/public/"):
			return false
		}
		challenge := fmt.Sprintf(`Bearer realm="http://%s/token",service="test"`, tokens.byName())
		w.Header().Set("WWW-Authenticate", challenge)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	return tokens
}

func TestATokenServesOnlyItsOwnRequest(t *testing.T) {
	registry := newFakeRegistry(t)
	reader := readerOf(t, registry.host, useTokens(t, registry).byName())
	private := registry.push(t, "private:1", imageFor("gfx90a"))
	public := registry.push(t, "public:1", imageFor("gfx942"))
	stale := secrets(registry.host, "stale")

	result := read(t, reader, Request{Image: private, PullSecrets: secrets(registry.host, "stale", tokenPassword)})
	expectVerdict(t, result, "gfx90a", compat.Loads)
	_ = expectError(t, reader, Request{Image: private}, "401 Unauthorized, and no pull secret")
	_ = expectError(t, reader, Request{Image: private + "@" + result.Digest, PullSecrets: stale}, "401")
	expectVerdict(t, read(t, reader, Request{Image: public, PullSecrets: stale}), "gfx942", compat.Loads)
}

func TestErrorsHoldNoSecretThatAServerRepeats(t *testing.T) {
	registry := newFakeRegistry(t)
	reader := readerOf(t, registry.host, useTokens(t, registry).byName())
	registry.push(t, "echo:1", imageFor("gfx90a"))
	for _, c := range []struct{ path, password, words string }{
		{"echo:1", "hunter2", "401"},
		{"echo:1", "garbled", "no token"},
		{"echo:1", tokenPassword, "410"},
		{"absent:1", tokenPassword, "410"},
	} {
		request := Request{Image: registry.host + "/" + c.path, PullSecrets: secrets(registry.host, c.password)}
		message := expectError(t, reader, request, c.words).Error()
		for _, secret := range []string{c.password, privateToken, "Basic "} {
			if strings.Contains(message, secret) {
				t.Errorf("%q is in: %s", secret, message)
			}
		}
	}
}

// asForeign returns an image whose layer is said to lie at a URL.
func asForeign(image v1.Image, url string) v1.Image {
	layer := testenv.Must(image.Layers())[0]
	return testenv.Must(mutate.Append(specimen.Image(nil), mutate.Addendum{Layer: layer, URLs: []string{url}}))
}

func TestAManifestThatNamesAnothersLayerGetsNoFacts(t *testing.T) {
	registry := newFakeRegistry(t)
	elsewhere := serve(t, http.NotFound)
	reader := readerOf(t, registry.host, elsewhere.byName())
	private := imageFor("gfx90a")
	layer := layerOf(private).Digest.String()
	registry.setGuard(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/v2/thief/blobs/"+layer {
			http.NotFound(w, r)
			return true
		}
		return false
	})
	read(t, reader, Request{Image: registry.push(t, "private:1", private)})

	for tag, image := range map[string]v1.Image{
		"copy":    private,
		"rebuilt": imageFor("gfx90a", "A=1"),
		"foreign": asForeign(private, "http://"+elsewhere.byName()+"/layer"),
	} {
		_ = expectError(t, reader, Request{Image: registry.push(t, "thief:"+tag, image)}, "layer 1")
	}
}

func TestAStoredLayerServesOnlyItsOwnRegistry(t *testing.T) {
	honest := newFakeRegistry(t)
	other := newFakeRegistry(t)
	reader := readerOf(t, honest.host, other.host)
	image := imageFor("gfx90a")
	layer := layerOf(image)
	read(t, reader, Request{Image: honest.push(t, "base:1", image)})

	// From here on only the store has the layer's facts.
	giveZeros := func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, layer.Digest.Hex) {
			return false
		}
		fmt.Fprint(w, string(make([]byte, layer.Size)))
		return true
	}
	honest.setGuard(giveZeros)
	other.setGuard(giveZeros)
	expectVerdict(t, read(t, reader, Request{Image: honest.push(t, "derived:1", image)}), "gfx90a", compat.Loads)
	_ = expectError(t, reader, Request{Image: other.push(t, "base:1", image)}, "layer 1")
}

// A lure has a registry lead to another server. It returns the image to read, and that server with its name.
type lure func(t *testing.T, registry *fakeRegistry) (image string, other *server, name string)

func redirectOf(part string) lure {
	return func(t *testing.T, registry *fakeRegistry) (string, *server, string) {
		other := serve(t, registry.content.ServeHTTP)
		registry.setGuard(func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.Contains(r.URL.Path, part) {
				return false
			}
			http.Redirect(w, r, "http://"+other.host+r.URL.Path+"?signature=hunter2", http.StatusTemporaryRedirect)
			return true
		})
		return registry.push(t, "app:1", imageFor("gfx90a")), other, other.host
	}
}

func tokenRealm(t *testing.T, registry *fakeRegistry) (string, *server, string) {
	tokens := useTokens(t, registry)
	return registry.push(t, "public:1", imageFor("gfx90a")), tokens, tokens.byName()
}

func foreignLayer(t *testing.T, registry *fakeRegistry) (string, *server, string) {
	other := serve(t, registry.content.ServeHTTP)
	image := imageFor("gfx90a")
	path := "/v2/app/blobs/" + layerOf(image).Digest.String()
	registry.setGuard(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == path {
			http.NotFound(w, r)
		}
		return r.URL.Path == path
	})
	return registry.push(t, "app:1", asForeign(image, "http://"+other.byName()+path)), other, other.byName()
}

func TestOnlyListedHostsAreContacted(t *testing.T) {
	for what, setUp := range map[string]lure{
		"a token realm":            tokenRealm,
		"a foreign layer":          foreignLayer,
		"a redirect of a manifest": redirectOf("/manifests/"),
		"a redirect of any blob":   redirectOf("/blobs/"),
		"a redirect of a layer":    redirectOf(layerOf(imageFor("gfx90a")).Digest.Hex),
	} {
		t.Run(what, func(t *testing.T) {
			registry := newFakeRegistry(t)
			image, other, name := setUp(t, registry)
			err := expectError(t, readerOf(t, registry.host), Request{Image: image}, "list among the registries "+name)
			testenv.Equal(t, "it is ErrNotListed", errors.Is(err, ErrNotListed), true)
			testenv.Equal(t, "it has the signature", strings.Contains(err.Error(), "hunter2"), false)
			testenv.Equal(t, "connections", other.connections.Load(), 0)

			expectVerdict(t, read(t, readerOf(t, registry.host, name), Request{Image: image}), "gfx90a", compat.Loads)
		})
	}
}

func TestARegistryThatIsNotListedIsNotContacted(t *testing.T) {
	registry := newFakeRegistry(t)
	image := registry.push(t, "app:1", imageFor("gfx90a"))
	for _, hosts := range [][]string{nil, {"127.0.0.1"}, {registry.pushHost}, {registry.byName()}} {
		err := expectError(t, readerOf(t, hosts...), Request{Image: image}, "list among the registries "+registry.host)
		testenv.Equal(t, "it is ErrNotListed", errors.Is(err, ErrNotListed), true)
		testenv.Equal(t, "how often it says so", strings.Count(err.Error(), "list among the registries"), 1)
	}
	testenv.Equal(t, "connections", registry.connections.Load(), 0)
}

func TestAMirrorGetsOnlyItsOwnLogin(t *testing.T) {
	origin := newFakeRegistry(t)
	mirror := newFakeRegistry(t)
	origin.setGuard(wantPassword("origin"))
	var leaked atomic.Bool
	mirror.setGuard(func(w http.ResponseWriter, r *http.Request) bool {
		if _, password, _ := r.BasicAuth(); password == "origin" {
			leaked.Store(true)
		}
		return wantPassword("mirror")(w, r)
	})
	image := origin.push(t, "app:1", imageFor("gfx90a"))
	mirror.push(t, "copies/app:1", imageFor("gfx942"))
	reader := newReader(t, Config{
		Registries: []string{origin.host, mirror.host},
		Access:     unpack.Settings{Mirrors: []string{origin.host + "=" + mirror.host + "/copies"}},
	})
	request := Request{Image: image, PullSecrets: secrets(origin.host, "origin")}
	expectVerdict(t, read(t, reader, request), "gfx90a", compat.Loads)
	request.PullSecrets = slices.Concat(request.PullSecrets, secrets(mirror.host, "mirror"))
	expectVerdict(t, read(t, reader, request), "gfx942", compat.Loads)
	testenv.Equal(t, "the mirror saw the origin's password", leaked.Load(), false)
}
