package main

import (
	"github.com/spf13/pflag"

	"github.com/gpu-agent/gpu-agent/internal/unpack"
)

const platformHelp = "The platform to take from an image (default: Linux on this architecture)."

// archiveFlags say how archives and images are reached.
type archiveFlags struct {
	unpack.Settings
}

func (f *archiveFlags) addTo(flags *pflag.FlagSet) {
	switchFlag(flags, &f.NoCache, "no-cache", "Read archives and images again, instead of using cached results.")
	listFlag(flags, &f.Mirrors, "registry-mirror", "HOST=MIRROR", "Ask a mirror first for a registry's images.")
	textFlag(flags, &f.CAFile, "ca-file", "FILE", "More certificate authorities for registries and URLs, in PEM form.")
	listFlag(flags, &f.PlainHTTP, "plain-http", "HOST", "Reach these hosts without TLS, credentials included.")
}
