package software

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/isa"
)

// Release is a ROCm release, as major × 100 + minor.
type Release int

// The bounds of the releases that can be told apart.
const (
	Oldest Release = 502
	Latest Release = 9999 // whichever is the newest
)

// ParseRelease reads the first two numbers of a version such as "6.4.43484-9a63". HIP 7.15 and
// later count as the ROCm 10 releases that ship them.
func ParseRelease(version string) (Release, bool) {
	majorText, rest, _ := strings.Cut(version, ".")
	minorText := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
	major, err1 := strconv.ParseUint(majorText, 10, 8)
	minor, err2 := strconv.ParseUint(minorText, 10, 8)
	if err1 != nil || err2 != nil || major == 0 || major > 98 || minor > 99 {
		return 0, false
	}
	if major == 7 && minor >= 15 {
		major = 10
		minor -= 15
	}
	return Release(major*100 + minor), true
}

func (r Release) String() string {
	if r == Latest {
		return "newest"
	}
	return fmt.Sprintf("%d.%d", r/100, r%100)
}

// Span is the releases that a library may belong to, both ends included.
type Span struct{ From, To Release }

// Exactly returns the span of one release.
func Exactly(r Release) Span { return Span{r, r} }

func (s Span) String() string {
	if s.From == s.To {
		return s.From.String()
	}
	return s.From.String() + " to " + s.To.String()
}

// MarshalText returns the span in words.
func (s Span) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (s *Span) UnmarshalText(text []byte) error {
	from, to, isRange := strings.Cut(string(text), " to ")
	if !isRange {
		to = from
	}
	return errors.Join(s.From.scan(from), s.To.scan(to))
}

func (r *Release) scan(text string) error {
	if text == Latest.String() {
		*r = Latest
		return nil
	}
	var major, minor Release
	if _, err := fmt.Sscanf(text, "%d.%d", &major, &minor); err != nil {
		return fmt.Errorf("%q is not a release: %w", text, err)
	}
	*r = major*100 + minor
	return nil
}

// Runtime is the libraries that load GPU code. Distributions mix their releases.
type Runtime struct {
	HIP   Span `json:"hip"`
	ROCr  Span `json:"rocr"`
	Comgr Span `json:"comgr"`

	Stepping Stepping `json:"stepping_patch,omitzero"`
	// These are set where the installed files tell more than the release does.
	SPIRV            isa.Feature `json:"spirv,omitempty"`
	Kpack            isa.Feature `json:"kpack,omitempty"`
	KpackFallThrough isa.Feature `json:"kpack_fall_through,omitempty"`

	Assumed  bool     `json:"assumed,omitempty"` // none was found
	Path     string   `json:"path,omitempty"`
	Evidence []string `json:"evidence,omitempty"`
}

// Stepping says which layers carry the patch that accepts code for a related stepping.
type Stepping struct {
	HIP   bool `json:"hip"`
	ROCr  bool `json:"rocr"`
	Comgr bool `json:"comgr"`
	// Revision is 1 for the patch that also accepts gfx1012 code, 2 for the fixed one, and 0 if
	// that cannot be told.
	Revision int `json:"revision,omitempty"`
}

// Stock returns AMD's build of a release.
func Stock(r Release) *Runtime {
	return &Runtime{HIP: Exactly(r), ROCr: Exactly(r), Comgr: Exactly(r)}
}

// ParseRuntime reads "6.4", "5.7+stepping" or "5.7+stepping-r1". It returns nil for "auto".
func ParseRuntime(s string) (*Runtime, error) {
	text := strings.ToLower(strings.Join(strings.Fields(s), ""))
	if text == "auto" {
		return nil, nil //nolint:nilnil // nil is how Options asks for detection
	}
	text = strings.TrimLeft(strings.TrimPrefix(text, "rocm"), "-v")
	version, patch, patched := strings.Cut(text, "+")
	// HIP's own version ends in a commit, as in 6.4.43482-0f2d60242, and a package's in a build number.
	numbers, build, _ := strings.Cut(version, "-")
	if strings.Count(numbers, ".") >= 2 && strings.Trim(build, "0123456789abcdef") == "" {
		version = numbers
	}
	release, ok := ParseRelease(version)
	revision := map[string]int{"stepping": 2, "stepping-r1": 1, "stepping-r2": 2}[patch]
	switch {
	case !ok, strings.Trim(version, "0123456789.") != "", patched && revision == 0:
		const hint = "write auto, or a ROCm release such as 6.4, 5.7+stepping or 5.7+stepping-r1"
		return nil, fmt.Errorf("%q is not a runtime: %s", s, hint)
	case release < Oldest:
		return nil, fmt.Errorf("ROCm %s is older than %s, the first release whose rules are known", release, Oldest)
	}
	rt := Stock(release)
	if patched {
		rt.Stepping = Stepping{HIP: true, ROCr: true, Comgr: true, Revision: revision}
	}
	rt.Evidence = []string{phrase.RuntimeWasNamed}
	return rt, nil
}

func (rt *Runtime) String() string {
	name := "ROCm " + rt.HIP.String()
	switch {
	case rt.HIP.From == Latest:
		name = "the newest ROCm"
	case rt.HIP != rt.ROCr || rt.HIP != rt.Comgr:
		name = fmt.Sprintf("HIP %s on ROCr %s and comgr %s", rt.HIP, rt.ROCr, rt.Comgr)
	}
	if rt.Stepping.HIP && rt.Stepping.ROCr {
		name += " with the stepping patch"
		if rt.Stepping.Revision == 1 {
			name += " (first revision)"
		}
	}
	return name
}
