// Package call holds what a caller asks for: the settings behind the options of package gpuagent,
// their validation, and the error for a wrong call. It is apart from that package so that the
// daemon, which reads software again and again by itself, takes the same settings.
package call

import (
	"context"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/software"
)

// Settings say where software lives and how it will be run. The options of package gpuagent
// describe each.
type Settings struct {
	Root     string
	Platform string
	Deep     bool
	NoDeps   bool
	Digests  bool
	Unpack   facts.UnpackFunc // nil if archives are not read

	Runtime string
	// Env holds lists of variables as people type them, and Variables one NAME=VALUE each.
	Env       []string
	Variables []string
	Require   []string
	Optional  []string

	// PID is the running process to judge, or nil.
	PID *int
	// Inherited is the environment that Env is set over, as NAME=VALUE.
	Inherited []string
	// Shell is the caller's environment too. It says which software is meant, as PATH does, and so
	// counts even when that software is judged for another GPU.
	Shell []string
	// IgnoreHostLibraries keeps this machine's system folders out of the search for libraries.
	IgnoreHostLibraries bool
	// ListOnly says that the code is listed and not judged. The libraries that it needs are then of
	// no interest, and inputs for the linker are.
	ListOnly bool

	// Progress is called from time to time during a long read, unless it is nil.
	Progress func(files, bytes, totalBytes int64)

	// Refused is why an option cannot be used, or nil.
	Refused error

	// Sysfs is this machine's, and System is the folder that holds its proc and dev. Only tests
	// change them.
	Sysfs  fs.FS
	System string

	runtime *software.Runtime
	env     map[string]string
}

// New applies the options to the defaults, and refuses settings that cannot be used.
func New(options ...Option) (*Settings, error) {
	environ := os.Environ()
	s := &Settings{Inherited: environ, Shell: environ, Sysfs: sysfs.Dir("/"), System: "/"}
	for _, option := range options {
		if option.apply != nil {
			option.apply(s)
		}
	}
	if err := s.validate(); err != nil {
		return nil, err
	}
	return s, nil
}

// InspectOptions returns the settings as an inspect.Reader takes them.
func (s *Settings) InspectOptions() inspect.Options {
	return inspect.Options{
		Unpack:              s.Unpack,
		Root:                s.Root,
		IgnoreHostLibraries: s.IgnoreHostLibraries,
		Inherited:           software.ParseEnv(s.Inherited),
		Shell:               s.Shell,
		Env:                 s.env,
		Runtime:             s.runtime,
		Require:             s.Require,
		Optional:            s.Optional,
		Platform:            s.Platform,
		Deep:                s.Deep,
		Digests:             s.Digests,
		Alone:               s.ListOnly || s.NoDeps,
		LinkInputs:          s.ListOnly,
	}
}

// Read calls read with a new Reader, reports its progress meanwhile, and classifies its error.
func Read[T any](ctx context.Context, s *Settings, read func(*inspect.Reader) (T, error)) (T, error) {
	reader, done := s.NewReader(ctx)
	defer done()
	result, err := read(reader)
	return result, readerError(err)
}

// NewReader returns a reader whose progress is reported until done is called.
func (s *Settings) NewReader(ctx context.Context) (reader *inspect.Reader, done func()) {
	reader = new(inspect.Reader)
	reading, stop := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	if s.Progress != nil {
		reporter.Go(func() { reportProgress(reading, reader, s.Progress) })
	}
	return reader, func() {
		stop()
		reporter.Wait()
	}
}

// A read that ends at once reports no progress.
const (
	firstReport    = 500 * time.Millisecond
	betweenReports = 200 * time.Millisecond
)

func reportProgress(ctx context.Context, reader *inspect.Reader, report func(files, bytes, totalBytes int64)) {
	next := time.NewTimer(firstReport)
	defer next.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-next.C:
			files, bytes := reader.Progress()
			report(files, bytes, reader.TotalBytes())
			next.Reset(betweenReports)
		}
	}
}
