package call

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/software"
)

// validate refuses settings that cannot be used, and parses those that are given as text.
func (s *Settings) validate() error {
	if s.Refused != nil {
		return s.Refused
	}
	if err := checkRoot(s.Root); err != nil {
		return err
	}
	if err := checkPlatform(s.Platform); err != nil {
		return err
	}
	if err := checkComponents(s.Require, s.Optional); err != nil {
		return err
	}
	var err error
	s.env, err = parseEnv(s.Env)
	if err != nil {
		return err
	}
	if err := addVariables(s.env, s.Variables); err != nil {
		return err
	}
	s.runtime, err = software.ParseRuntime(cmp.Or(s.Runtime, "auto"))
	if err != nil {
		return Wrong("%s: %w", phrase.Runtime, err)
	}
	return nil
}

func checkRoot(root string) error {
	if root == "" {
		return nil
	}
	info, err := os.Stat(root)
	if err != nil {
		return PathError(phrase.Root, err)
	}
	if !info.IsDir() {
		return Wrong("%s %s is not a folder; %s", phrase.Root, root, phrase.ArchiveAsPath)
	}
	// Looking a name up takes the right to search the folder, without which all seems missing.
	if _, err := os.Stat(root + "/."); err != nil {
		return fmt.Errorf("%s: %w", phrase.Root, err)
	}
	return nil
}

// checkPlatform wants OS/ARCH or OS/ARCH/VARIANT, which the OCI image specification writes in
// small letters and digits.
func checkPlatform(platform string) error {
	if platform == "" {
		return nil
	}
	malformed := func(part string) bool {
		return part == "" || strings.Trim(part, "abcdefghijklmnopqrstuvwxyz._"+digits) != ""
	}
	parts := strings.Split(platform, "/")
	if len(parts) < 2 || len(parts) > 3 || slices.ContainsFunc(parts, malformed) {
		return Wrong("%s %q is not OS/ARCH or OS/ARCH/VARIANT, as in linux/amd64", phrase.Platform, platform)
	}
	return nil
}

func checkComponents(required, optional []string) error {
	for _, name := range required {
		if err := checkPattern(phrase.Required, name); err != nil {
			return err
		}
	}
	for _, name := range optional {
		if err := checkPattern(phrase.Optional, name); err != nil {
			return err
		}
		same := func(other string) bool { return strings.EqualFold(strings.TrimSpace(other), strings.TrimSpace(name)) }
		if slices.ContainsFunc(required, same) {
			return Wrong("%s %s", name, phrase.RequiredAndOptional)
		}
	}
	return nil
}

func checkPattern(subject, pattern string) error {
	if _, err := path.Match(pattern, ""); err != nil {
		return Wrong("%s %q: %w", subject, pattern, err)
	}
	return nil
}
