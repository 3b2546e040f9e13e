package isa

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Feature is the setting of sramecc or xnack.
type Feature uint8

// In code, Unset means that either setting will do. On a GPU it means that the processor lacks
// the feature, or that its setting is not known.
const (
	Unset Feature = iota
	Off
	On
)

// FeatureOf returns On or Off.
func FeatureOf(on bool) Feature {
	if on {
		return On
	}
	return Off
}

// String returns "on", "off" or "".
func (f Feature) String() string { return [...]string{"", "off", "on"}[f] }

// Target is a processor with its features, written as a target id: gfx90a:sramecc+:xnack-.
type Target struct {
	Processor      string
	SRAMECC, XNACK Feature
}

// ParseTarget reads a target id, an alias or a full triple. Letter case, surrounding space and
// the order of the features do not matter. A well-formed gfx name need not be in the table.
func ParseTarget(s string) (Target, error) {
	name, features, hasFeatures := strings.Cut(strings.ToLower(s), ":")
	name = strings.TrimSpace(name)
	// Processor names hold dashes too, so a triple ends where a processor begins.
	if i := strings.Index(name, "-gfx"); i >= 0 {
		name = name[i+1:]
	} else if strings.HasPrefix(name, "r600-") || strings.HasSuffix(name, "-"+SPIRV) {
		name = name[strings.LastIndexByte(name, '-')+1:]
	}
	p, listed := Lookup(name)
	if !listed && !wellFormed(name) {
		return Target{}, fmt.Errorf("%q is not a processor", name)
	}
	t := Target{Processor: p.Name}
	if !hasFeatures {
		return t, nil
	}
	for feature := range strings.SplitSeq(features, ":") {
		var setting *Feature
		feature = strings.TrimSpace(feature)
		switch feature {
		case "sramecc+", "sramecc-":
			setting = &t.SRAMECC
		case "xnack+", "xnack-":
			setting = &t.XNACK
		default:
			return Target{}, fmt.Errorf("%q is not a feature: write sramecc+, sramecc-, xnack+ or xnack-", feature)
		}
		if *setting != Unset {
			return Target{}, fmt.Errorf("%s is given twice in %q", feature[:len(feature)-1], s)
		}
		*setting = FeatureOf(strings.HasSuffix(feature, "+"))
	}
	return t, nil
}

func wellFormed(name string) bool {
	if family, ok := strings.CutSuffix(name, "-generic"); ok {
		digits, ok := strings.CutPrefix(family, "gfx")
		return ok && digits != "" && strings.Trim(digits, "0123456789-") == ""
	}
	_, ok := VersionOf(name)
	return ok || name == SPIRV
}

// String returns the target id.
func (t Target) String() string {
	return t.Processor + [...]string{"", ":sramecc-", ":sramecc+"}[t.SRAMECC] + [...]string{"", ":xnack-", ":xnack+"}[t.XNACK]
}

// MarshalText returns the target id.
func (t Target) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// Triple returns the full ISA name, as rocminfo prints it, or "" if the processor is not known.
func (t Target) Triple() string {
	switch {
	case t.Processor == "":
		return ""
	case t.Processor == SPIRV:
		return "spirv64-amd-amdhsa--" + SPIRV
	case IsR600(t.Processor):
		return "r600----" + t.Processor
	}
	return "amdgcn-amd-amdhsa--" + t.String()
}

// FeaturesFit applies the feature rule: each feature that code sets must be set alike on gpu.
func FeaturesFit(code, gpu Target) bool {
	return (code.SRAMECC == Unset || code.SRAMECC == gpu.SRAMECC) && (code.XNACK == Unset || code.XNACK == gpu.XNACK)
}

// SortTargets puts targets in display order and drops repeats.
func SortTargets(targets []Target) []Target {
	slices.SortFunc(targets, func(a, b Target) int {
		return cmp.Or(Order(a.Processor, b.Processor), int(a.SRAMECC)-int(b.SRAMECC), int(a.XNACK)-int(b.XNACK))
	})
	return slices.Compact(targets)
}
