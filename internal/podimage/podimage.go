// Package podimage gives the placer the stack of a pod's image.
//
// A read has two steps. The first fetches the manifest with the pod's own pull secrets, which shows
// that the pod may see the image, and what its tag means just now. Only then does the second look for
// the stack of that digest in memory, or scan the image.
package podimage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/gpu-agent/gpu-agent/internal/source"
	"github.com/gpu-agent/gpu-agent/internal/unpack"
	"github.com/gpu-agent/gpu-agent/software"
)

// The defaults of a Config.
const (
	defaultScansAtOnce  = 2
	defaultQueuedScans  = 64
	defaultCacheBytes   = 16 << 20
	defaultHeapBytes    = 384 << 20
	defaultFailurePause = 30 * time.Second
)

// Config says which hosts a Reader may contact, and how much it may do at once. A number that is zero
// stands for its default.
type Config struct {
	// Registries lists the only hosts that are contacted, as HOST or HOST:PORT. Mirrors, token servers
	// and the hosts that a registry redirects to must be listed too.
	Registries []string
	Access     unpack.Settings

	ScansAtOnce int // of which only one may download a gigabyte or more
	QueuedScans int // that wait for their turn; one more gets ErrBusy
	CacheBytes  int // for the stacks that are kept in memory, counted as JSON
	HeapBytes   int // that this process may hold before its scans are stopped
	// FailurePause is how long a scan that failed is not tried again. It doubles with each failure.
	FailurePause time.Duration
}

// Request is the image of one container.
type Request struct {
	Image       string            // as in the pod's spec
	Platform    string            // as in "linux/amd64"; if empty, Linux on this architecture
	PullSecrets [][]byte          // the content of each .dockerconfigjson or .dockercfg
	Env         map[string]string // the container's variables, which are set over the image's
}

// Result is the software of a container.
type Result struct {
	// Stack shares its parts with other results, so it must not be changed. Its Env has only the
	// variables that bear on a verdict.
	Stack  *software.Stack
	Digest string // of the manifest or index that the image's name led to
	Key    string // results with equal keys have equal stacks
}

// Reader reads the images of pods. Any number of goroutines may use it at once.
type Reader struct {
	sources   *source.Config
	manifests singleflight.Group
	scanner   *scanner
}

// NewReader returns a reader, or says what is wrong with the configuration.
func NewReader(config Config) (*Reader, error) {
	if min(config.ScansAtOnce, config.QueuedScans, config.CacheBytes, config.HeapBytes) < 0 || config.FailurePause < 0 {
		return nil, errors.New("a bound on scans or on their memory is negative")
	}
	sources, err := config.Access.Sources()
	if err != nil {
		return nil, err
	}
	var servers []string
	for _, host := range config.Registries {
		if err := source.CheckHost(host); err != nil {
			return nil, fmt.Errorf("--registry: its value %w", err)
		}
		servers = append(servers, host, source.ServerOf(host))
	}
	sources.Network.Confine(servers)

	config.ScansAtOnce = cmp.Or(config.ScansAtOnce, defaultScansAtOnce)
	config.QueuedScans = cmp.Or(config.QueuedScans, defaultQueuedScans)
	config.CacheBytes = cmp.Or(config.CacheBytes, defaultCacheBytes)
	config.HeapBytes = cmp.Or(config.HeapBytes, defaultHeapBytes)
	config.FailurePause = cmp.Or(config.FailurePause, defaultFailurePause)
	return &Reader{sources: sources, scanner: newScanner(config)}, nil
}

// Read returns the stack of an image, or an error if the image cannot be read. If the context ends
// first, a scan that has been queued goes on for the next caller.
func (r *Reader) Read(ctx context.Context, request Request) (*Result, error) {
	name, err := parseName(request.Image)
	if err != nil {
		return nil, err
	}
	manifest, err := r.fetchManifest(ctx, name, newKeyring(request.PullSecrets))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", request.Image, err)
	}
	job := newJob(manifest, request)
	scanned, err := r.scanner.stackOf(ctx, job)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", request.Image, err)
	}
	stack := *scanned
	stack.Env = variablesThatMatter(scanned.Env, request.Env)
	return &Result{Stack: &stack, Digest: manifest.digest, Key: keyOf(job.stackKey, stack.Env)}, nil
}

// Scans returns how many scans have begun. One that finds all its layers stored counts too.
func (r *Reader) Scans() int64 { return r.scanner.begun.Load() }

// Close ends the scans that are under way, and waits for them.
func (r *Reader) Close() { r.scanner.close() }

// keyOf returns a short text that differs for different values, and gives none of them away.
// They must hold no pointers.
func keyOf(values ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", values)))
}
