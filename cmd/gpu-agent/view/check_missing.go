package view

import (
	"regexp"
	"strings"
	"sync"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/software"
)

// missingLibraries is one or more findings of the form "ROCm's libx.so was not found, and y needs it: ...",
// taken apart so that they can be said in one sentence.
type missingLibraries struct {
	origin   string // such as "ROCm's ", or empty
	names    []string
	neededBy []string
	rest     string // what follows, with its punctuation
}

var missingLibraryMessage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?P<origin>\S+'s )?(?P<name>\S+) was not found, and (?P<by>\S+) needs it(?P<rest>.*)$`)
})

// parseMissingLibrary returns nil for a finding of any other form.
func parseMissingLibrary(f software.Finding) *missingLibraries {
	if f.Code != software.CodeMissingLibrary {
		return nil
	}
	pattern := missingLibraryMessage()
	match := pattern.FindStringSubmatch(f.Message)
	if match == nil {
		return nil
	}
	part := func(name string) string { return match[pattern.SubexpIndex(name)] }
	return &missingLibraries{
		origin:   part("origin"),
		names:    []string{part("name")},
		neededBy: []string{part("by")},
		rest:     part("rest"),
	}
}

// with adds the one library of another finding. The receiver is nil before the first.
func (m *missingLibraries) with(other *missingLibraries) *missingLibraries {
	if m == nil {
		return other
	}
	m.names = appendNew(m.names, other.names[0])
	m.neededBy = appendNew(m.neededBy, other.neededBy[0])
	return m
}

// list names a few of the libraries, and counts the rest.
func (m *missingLibraries) list(few int) string {
	return m.origin + some(m.names, few)
}

// sentence says who needs the libraries, and names a few of them.
func (m *missingLibraries) sentence(few int) string {
	needs, was := "needs", "was"
	if len(m.neededBy) > 1 {
		needs = "need"
	}
	if len(m.names) > 1 {
		was = "were"
	}
	return some(m.neededBy, 2) + " " + needs + " " + m.list(few) + ", which " + was + " not found"
}

func (m *missingLibraries) String() string {
	const mostNames = 7
	if len(m.names) == 1 {
		return m.sentence(mostNames) + m.rest
	}
	inPlural := strings.NewReplacer(
		"install it", "install them",
		" it is ", " they are ",
		phrase.SayWhereLibraryIs, phrase.SayWhereLibrariesAre,
	)
	return m.sentence(mostNames) + inPlural.Replace(m.rest)
}
