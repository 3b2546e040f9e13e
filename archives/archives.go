// Package archives lets gpuagent read wheels, packages, tar files and container images, from files,
// URLs and registries. It is apart so that a program that only checks folders stays small.
//
// It is stable, as package gpuagent is.
package archives

import (
	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/internal/unpack"
)

// Read returns the option with which [gpuagent.Inspect] reads archives and images. Without it, the
// verdict on each is unknown. An image in a registry is named as docker://REFERENCE.
//
// The facts of what was read are kept in $GPU_AGENT_CACHE_DIR, or else in the user's cache folder.
// If one of the options cannot be used, the call that is given the result returns the error.
func Read(options ...Option) gpuagent.Option {
	var settings unpack.Settings
	for _, option := range options {
		if option.apply != nil {
			option.apply(&settings)
		}
	}
	return settings.Option()
}

// Option adjusts how archives and images are read. Its zero value changes nothing.
type Option struct {
	apply func(*unpack.Settings)
}

// WithoutCache reads every source afresh. It uses no stored facts, local or attached, and keeps none.
func WithoutCache() Option {
	return Option{apply: func(s *unpack.Settings) { s.NoCache = true }}
}

// WithMirror has the images of a registry, such as "registry.example", sought first at a mirror, which is
// HOST or HOST/FOLDER. Mirrors are asked in the order given, and the registry last.
func WithMirror(registry, mirror string) Option {
	return Option{apply: func(s *unpack.Settings) { s.Mirrors = append(s.Mirrors, registry+"="+mirror) }}
}

// WithCAFile trusts the certificate authorities in a PEM file, besides those of the system. If it is
// given again, the last file counts.
func WithCAFile(path string) Option {
	return Option{apply: func(s *unpack.Settings) { s.CAFile = path }}
}

// WithPlainHTTP lets a host, given as HOST or HOST:PORT, be reached without TLS, credentials included.
func WithPlainHTTP(host string) Option {
	return Option{apply: func(s *unpack.Settings) { s.PlainHTTP = append(s.PlainHTTP, host) }}
}
