package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/gpu-agent/gpu-agent/internal/fetch"
)

// Mirror is a registry that holds copies of another's images.
type Mirror struct {
	of     string // the other's host, as the registry's client spells it
	host   string
	folder string // that the copies are in; it may be empty
}

// NewMirror takes a registry's host, and its mirror as HOST or HOST/FOLDER.
func NewMirror(registry, mirror string) (Mirror, error) {
	host, folder, _ := strings.Cut(strings.TrimSuffix(mirror, "/"), "/")
	original, err := name.NewRegistry(registry, name.StrictValidation)
	if err != nil {
		return Mirror{}, fmt.Errorf("the registry %w", errNoHost)
	}
	if err := CheckHost(host); err != nil {
		return Mirror{}, fmt.Errorf("the mirror %w", err)
	}
	if _, err := name.NewRepository("registry.example/" + folder + "/image"); err != nil {
		return Mirror{}, errors.New("the mirror's folder is no name of a repository")
	}
	return Mirror{of: original.RegistryStr(), host: host, folder: folder}, nil
}

// errNoHost does not repeat the text, which may hold a password.
var errNoHost = errors.New("is not HOST or HOST:PORT, without a scheme or a user")

// CheckHost refuses what is not HOST or HOST:PORT.
func CheckHost(host string) error {
	_, err := name.NewRegistry(host, name.StrictValidation)
	if err != nil || strings.HasSuffix(host, ":") {
		return errNoHost
	}
	return nil
}

// repository is one place where an image may be had.
type repository struct {
	name     name.Repository
	isMirror bool
	// access looks up the credentials, and blobClient signs in with them. Each does so once.
	access     func() (access, error)
	blobClient func() (*http.Client, error)
}

// access is the way to a repository.
type access struct {
	credentials authn.Authenticator
	session     *fetch.Session
}

// repositories returns the mirrors of a repository in their order, and then the repository itself.
func (r *reader) repositories(original name.Repository) ([]*repository, error) {
	var all []*repository
	for _, place := range r.config.Places(original.RegistryStr(), original.RepositoryStr()) {
		repo, err := r.newRepository(place)
		if err != nil {
			return nil, err
		}
		all = append(all, repo)
	}
	return all, nil
}

func (r *reader) newRepository(place Place) (*repository, error) {
	var options []name.Option
	if r.network.IsPlainByChoice(place.Host) {
		options = append(options, name.Insecure)
	}
	registry, err := name.NewRegistry(place.Host, options...)
	if err != nil {
		return nil, err
	}
	repo := &repository{name: registry.Repo(place.Path), isMirror: place.IsMirror}
	repo.access = sync.OnceValues(func() (access, error) {
		credentials, err := r.credentialsFor(repo.name)
		session := r.newSession()
		session.Anonymous = credentials == authn.Anonymous
		return access{credentials: credentials, session: session}, err
	})
	repo.blobClient = sync.OnceValues(func() (*http.Client, error) { return repo.signIn(r.ctx) })
	return repo, nil
}

// credentialsFor returns those of the visit, or else those that Docker or Podman has for this process's user.
func (r *reader) credentialsFor(repo name.Repository) (authn.Authenticator, error) {
	if r.visit != nil {
		return r.visit.Credentials, nil
	}
	return authn.Resolve(r.ctx, authn.DefaultKeychain, repo)
}

// reference names a digest or a tag in this repository. Only a digest has a colon.
func (repo *repository) reference(identifier string) name.Reference {
	if strings.Contains(identifier, ":") {
		return repo.name.Digest(identifier)
	}
	return repo.name.Tag(identifier)
}

func (r *reader) newSession() *fetch.Session {
	return &fetch.Session{Network: r.network}
}

// clientOptions returns the options for the registry's client.
func (repo *repository) clientOptions(ctx context.Context) ([]remote.Option, error) {
	way, err := repo.access()
	if err != nil {
		return nil, err
	}
	return []remote.Option{
		remote.WithContext(ctx),
		remote.WithAuth(way.credentials),
		remote.WithTransport(way.session.ForDocuments()),
		// The session tries again itself. The client's own retries would ignore Retry-After.
		remote.WithRetryStatusCodes(),
		remote.WithRetryPredicate(func(error) bool { return false }),
	}, nil
}

func (repo *repository) signIn(ctx context.Context) (*http.Client, error) {
	way, err := repo.access()
	if err != nil {
		return nil, err
	}
	scopes := []string{repo.name.Scope(transport.PullScope)}
	signedIn, err := transport.NewWithContext(ctx, repo.name.Registry, way.credentials, way.session, scopes)
	return &http.Client{Transport: signedIn, CheckRedirect: fetch.RefuseInwardRedirect}, err
}

// download starts on a blob, which the caller must verify. The registry's client cannot ask for a range.
func (repo *repository) download(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error) {
	way, err := repo.access()
	if err != nil {
		return nil, err
	}
	get := func(ctx context.Context, byteRange string) (*http.Response, error) {
		return repo.getBlob(ctx, blob, byteRange)
	}
	return way.session.Download(ctx, get, 0, blob.Size)
}

// hasBlob reports whether the repository lets us download a blob.
func (repo *repository) hasBlob(ctx context.Context, blob v1.Descriptor) bool {
	download, err := repo.download(ctx, blob)
	if err != nil {
		return false
	}
	return download.Close() == nil
}

// getBlob always starts at the registry, since a token or a signed redirect may have expired meanwhile.
func (repo *repository) getBlob(ctx context.Context, blob v1.Descriptor, byteRange string) (*http.Response, error) {
	client, err := repo.blobClient()
	if err != nil {
		return nil, err
	}
	location := url.URL{
		Scheme: repo.name.Scheme(),
		Host:   repo.name.RegistryStr(),
		Path:   "/v2/" + repo.name.RepositoryStr() + "/blobs/" + blob.Digest.String(),
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return nil, err
	}
	// A caching proxy may not keep the answer to a range, so a whole blob is asked for without one.
	if !strings.HasPrefix(byteRange, "bytes=0-") {
		request.Header.Set("Range", byteRange)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, fetch.WithoutURL(err)
	}
	err = transport.CheckError(response, http.StatusOK, http.StatusPartialContent)
	isWhole := response.StatusCode == http.StatusOK && response.ContentLength >= 0
	if isWhole && response.ContentLength != blob.Size {
		err = fmt.Errorf("the registry has %d bytes, and the manifest says %d", response.ContentLength, blob.Size)
	}
	if err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

// fromFirst returns what the first repository that can gives. If none can, the error has every reason.
func fromFirst[T any](repositories []*repository, try func(*repository) (T, error)) (T, error) {
	var result T
	var reasons error
	for _, repo := range repositories {
		var err error
		result, err = try(repo)
		if err == nil {
			return result, nil
		}
		if repo.isMirror {
			err = fmt.Errorf("the mirror %s: %w", repo.name.RegistryStr(), err)
		}
		if reasons != nil {
			err = fmt.Errorf("%w; %w", reasons, err)
		}
		reasons = err
	}
	return result, reasons
}
