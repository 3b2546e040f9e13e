// Package unpack holds the settings for reaching archives and images. Package archives and the flags
// of both commands fill them in.
package unpack

import (
	"context"
	"os"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/address"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/internal/source"
)

// Settings say how archives and images are reached. The options of package archives describe each.
// Space around a host does not count.
type Settings struct {
	NoCache   bool
	Mirrors   []string // each is REGISTRY=MIRROR
	CAFile    string
	PlainHTTP []string
}

// Sources returns the settings as package source takes them, or says which cannot be used.
func (s *Settings) Sources() (*source.Config, error) {
	config := source.DefaultConfig()
	if s.NoCache {
		config.Store = nil
		config.UseAttached = false
	}
	for _, setting := range s.Mirrors {
		registry, mirror, _ := strings.Cut(setting, "=")
		parsed, err := source.NewMirror(strings.TrimSpace(registry), strings.TrimSpace(mirror))
		if err != nil {
			return nil, call.Wrong("%s takes REGISTRY=MIRROR, as in docker.io=mirror.example: %w", phrase.Mirror, err)
		}
		config.Mirrors = append(config.Mirrors, parsed)
	}
	if err := s.addAuthorities(config); err != nil {
		return nil, err
	}
	for _, given := range s.PlainHTTP {
		host := strings.TrimSpace(given)
		if err := source.CheckHost(host); err != nil {
			return nil, call.Wrong("%s: its value %w", phrase.PlainHTTP, err)
		}
		config.Network.PlainHTTP = append(config.Network.PlainHTTP, host)
	}
	return config, nil
}

func (s *Settings) addAuthorities(config *source.Config) error {
	if s.CAFile == "" {
		return nil
	}
	certificates, err := os.ReadFile(s.CAFile)
	if err != nil {
		return call.PathError(phrase.CAFile, err)
	}
	if err := config.Network.Trust(certificates); err != nil {
		return call.Wrong("%s %s: %w", phrase.CAFile, s.CAFile, err)
	}
	return nil
}

// Option returns the option that has a call read archives and images.
func (s *Settings) Option() call.Option {
	config, err := s.Sources()
	if err != nil {
		return call.NewOption(func(settings *call.Settings) { settings.Refused = err })
	}
	return call.NewOption(func(settings *call.Settings) { settings.Unpack = config.Unpack })
}

// Attach publishes the facts of an image in a registry beside it, so that others need not read the image.
// The options say how it is read: its platform, how deeply, and where progress goes.
func (s *Settings) Attach(ctx context.Context, image string, options ...call.Option) (*source.Attachment, error) {
	reference, isRemote := strings.CutPrefix(image, address.RegistryScheme)
	if !isRemote {
		return nil, call.Wrong("facts are attached to an image in a registry: write docker://REFERENCE")
	}
	if err := address.CheckReference(reference); err != nil {
		return nil, call.Wrong("%s: %w", address.Shown(image), err)
	}
	config, err := s.Sources()
	if err != nil {
		return nil, err
	}
	settings, err := call.New(options...)
	if err != nil {
		return nil, err
	}
	reader, done := settings.NewReader(ctx)
	defer done()
	return config.Attach(ctx, reference, reader.SourceOptions(new(settings.InspectOptions())))
}
