package steps

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/address"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
)

// SettingsFor applies the options, and refuses those that would have no effect on the paths.
func SettingsFor(paths []string, options []call.Option) (*call.Settings, error) {
	settings, err := call.New(options...)
	if err != nil {
		return nil, err
	}
	hasRoot := settings.Root != ""
	isLocal := func(path string) bool { return !isInRegistry(path) }
	// A path inside a root is not ours to look at: its links may lead out.
	mayBeImage := func(path string) bool { return hasRoot || !isSurelyNoImage(path) }
	switch {
	case settings.PID != nil && (len(paths) > 0 || hasRoot):
		return nil, call.Wrong(phrase.ProcessAlone)
	case hasRoot && len(paths) > 0 && !slices.ContainsFunc(paths, isLocal):
		return nil, call.Wrong("%s has no effect on an image in a registry, which is a whole system", phrase.Root)
	case settings.Platform != "" && !slices.ContainsFunc(paths, mayBeImage):
		return nil, call.Wrong("%s has no effect without an image among the artifacts", phrase.Platform)
	}
	return settings, nil
}

func isInRegistry(path string) bool { return strings.HasPrefix(path, address.RegistryScheme) }

// isSurelyNoImage reports whether a path is a plain folder, or a file that starts like a library,
// a wheel or a package. Whether a tar archive is an image shows only once it is read.
func isSurelyNoImage(path string) bool {
	if address.IsURL(path) {
		return slices.Contains([]string{".whl", ".deb", ".rpm", ".conda"}, filepath.Ext(address.Shown(path)))
	}
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	if info.IsDir() {
		_, err := os.Lstat(filepath.Join(path, "oci-layout"))
		return errors.Is(err, fs.ErrNotExist)
	}
	return info.Mode().IsRegular() && startsWithAny(path, "\x7fELF", "PK\x03\x04", "!<arch>\n", "\xed\xab\xee\xdb")
}

func startsWithAny(path string, magics ...string) bool {
	const longestMagic = 8
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, longestMagic)
	if _, err := io.ReadFull(file, head); err != nil {
		return false
	}
	return slices.ContainsFunc(magics, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) })
}
