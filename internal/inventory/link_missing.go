package inventory

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/ldso"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/software"
)

// unseenLibraries are those that were not found, and that the system may have all the same.
type unseenLibraries struct {
	inOrder []*unseenLibrary
	byName  map[string]*unseenLibrary
}

type unseenLibrary struct {
	name     string
	neededBy *node
	// leadsToCode says that GPU code which it holds or leads to has gone unjudged.
	leadsToCode bool
	// required says that more than an extra needs it.
	required bool
}

func (l *unseenLibrary) mattersMost() bool { return l.leadsToCode && l.required }

// add keeps one entry for each library.
func (u *unseenLibraries) add(library unseenLibrary) {
	known := u.byName[library.name]
	if known == nil {
		if u.byName == nil {
			u.byName = map[string]*unseenLibrary{}
		}
		u.byName[library.name] = &library
		u.inOrder = append(u.inOrder, &library)
	} else if library.mattersMost() && !known.mattersMost() {
		*known = library
	}
}

// missingLibraries returns a fault for each library that a process is certain to miss, and keeps the
// others for reportUnseen.
func (j *linkJudge) missingLibraries(p *process) []linkFault {
	if len(p.Missing) == 0 {
		return nil
	}
	isGPUSoftware := j.isGPUSoftware(p.Process)
	var faults []linkFault
	for _, missing := range p.Missing {
		name := path.Base(missing.Name)
		link := missing.BrokenLink
		switch {
		case j.isTakenForGranted(p, missing):
		case j.whole && isGPUSoftware:
			refusal := j.offPath.refusal(missing.Name, missing.By.File)
			faults = append(faults, linkFault{in: missing.By, Refusal: refusal})
		case link != nil && !facts.IsGPULibrary(name) && !IsSystemPath(link.Path()) && !IsSystemPath(link.Link):
			j.ledger.unreadable(link, errBrokenLink(link))
		case isGPUSoftware || (missing.By == p.top() && j.named[missing.By.File]):
			j.unseen.add(unseenLibrary{
				name:        missing.Name,
				neededBy:    missing.By.File,
				leadsToCode: isGPUSoftware && (facts.IsGPULibrary(name) || isTorchLibrary(name)),
				required:    j.isNeededForMainJob(p, missing.By),
			})
		}
	}
	return faults
}

// isTakenForGranted reports whether a missing library comes from something that we do not look at.
func (j *linkJudge) isTakenForGranted(p *process, missing ldso.Missing) bool {
	name := path.Base(missing.Name)
	switch {
	case isRuntimeName(name) && j.opts.Runtime != nil:
		_, isOfSomeRelease := releasesWith(name)
		return isOfSomeRelease || j.isReplaced(missing.By)
	case isRuntimeName(name):
		return !j.scope.System // without the system that it will run on, a runtime is assumed
	case ldso.IsBaseLibrary(name):
		return !j.whole
	case strings.HasPrefix(name, "libpython3"):
		return j.isPythonModule(p.top().File)
	}
	return j.isReplaced(missing.By)
}

func (j *linkJudge) isNeededForMainJob(p *process, library *ldso.Library) bool {
	return slices.ContainsFunc(p.Dependents(library), func(dependent *ldso.Library) bool {
		c := p.components[dependent.File]
		if c == nil {
			return dependent == p.top() && j.isRequired(dependent.File)
		}
		return isMeant(j.opts.Require, c) || (!c.Optional && !isMeant(j.opts.Optional, c))
	})
}

// reportUnseen gives a problem for each missing library that leaves GPU code unjudged, and one note for
// all the others.
func (j *linkJudge) reportUnseen() {
	// Where there are only extras, they are what the user asks about.
	onlyExtras := !slices.ContainsFunc(j.ledger.stack.Components, func(c *software.Component) bool {
		return !c.Optional && !isMeant(j.opts.Optional, c) && c.Variants == nil && !c.OnlyEmbedded()
	})
	var others []string
	var firstNeeder *node
	for _, library := range j.unseen.inOrder {
		if library.leadsToCode && (library.required || onlyExtras) {
			message := fmt.Sprintf("%s was not found, and %s needs it: install it, or %s",
				describeLibrary(library.name), j.nameOf(library.neededBy), phrase.SayWhereLibraryIs)
			j.ledger.problem(software.CodeMissingLibrary, library.neededBy, message)
			continue
		}
		others = append(others, library.name)
		if firstNeeder == nil {
			firstNeeder = library.neededBy
		}
	}
	if len(others) > 0 {
		message := "also needed, and not found: " + strings.Join(others, ", ") +
			"; if one holds GPU code, " + phrase.SayWhereLibraryIs
		j.ledger.note(software.CodeLibraryNotFound, firstNeeder, message)
	}
}

// describeLibrary adds to a library's name what it is a part of, if we know that.
func describeLibrary(name string) string {
	switch base := path.Base(name); {
	case isTorchLibrary(base):
		return "PyTorch's " + name
	case facts.IsROCmLibrary(base):
		return "ROCm's " + name
	}
	return name
}
