package inventory

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/ldso"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/software"
)

// The rules that excuse a file or link whose name suggests GPU code. docs/software.md lists them.
const (
	ruleLinkerScript = "a linker script"
	ruleForeign      = "built for another system, or only debug information"
	ruleAppleDouble  = "attributes that macOS added"
	ruleOtherFormat  = "in no format of GPU code"
	ruleScript       = "a script"
	rulePlaceholder  = "a placeholder among the system's own libraries"
	ruleDevLink      = "a link for the linker, to a library that is not installed"
	ruleSystemLink   = "a stray link of the system, or into it"
	ruleNotInstalled = "an archive that is not installed"
	ruleCache        = "a damaged file in a cache"
	ruleStrictData   = "kernel data for one revision of a chip"
)

// accountant decides what becomes of each file and link in a scope.
type accountant struct {
	fs     *overlay.FS
	scope  *Scope
	ledger *ledger
	places *places

	code         []ldso.Location // the files to look at, each once
	seen         map[*node]int   // into code
	packages     []overlay.Found
	notInstalled []*node
	forWindows   []*node // with GPU code
}

func (a *accountant) account() {
	a.seen = map[*node]int{}
	a.places = &places{fs: a.fs, onlyMembers: a.scope.NotInstalled, installations: map[*node]bool{}}
	a.fs.Read(slices.Concat(a.scope.Named, a.scope.Mapped, a.scope.Resident))
	for _, file := range a.scope.Named {
		a.accountNamed(file)
	}
	for _, file := range slices.Concat(a.scope.Mapped, a.scope.Resident) {
		a.take(file.Name, file)
	}
	for _, found := range a.scope.Found {
		switch {
		case facts.IsArchiveName(found.Entry.Name):
			a.accountArchive(found)
		case found.Err != nil:
			a.accountBrokenLink(found.Entry, found.Err)
		default:
			a.accountFile(found)
		}
	}
	if count := len(a.notInstalled); count > 0 {
		const message = "archives inside an environment or a system are not installed, and so not opened " +
			"(%d here): name one as an artifact to judge it"
		a.ledger.note(software.CodeArchiveSkipped, a.notInstalled[0], fmt.Sprintf(message, count))
	}
}

// take enters a file, and keeps it for the builder if it is sound and in a format of ours.
func (a *accountant) take(name string, file *node) {
	if _, seen := a.seen[file]; a.ledger.read(name, file) != nil && !seen {
		a.seen[file] = len(a.code)
		a.code = append(a.code, ldso.At(file))
	}
}

// accountNamed takes the user's word that a file is software, unless its name says otherwise.
func (a *accountant) accountNamed(file *node) {
	read := a.fs.Facts(file)
	switch {
	case read.Form == facts.WindowsGPUCode:
		a.forWindows = append(a.forWindows, file)
	case read.Code != nil || facts.Damage(file.Name, read) != nil:
		a.take(file.Name, file)
		if read.Err == nil && read.Code != nil && read.Code.LinkInput() {
			a.ledger.list(file)
		}
	case facts.IsOrdinary(file.Name):
	case read.Form == facts.Empty:
		a.ledger.unreadable(file, facts.ErrEmpty)
	case read.Form.Loss() != nil:
		a.ledger.unreadable(file, read.Form.Loss())
	case facts.IsPlaceholder(file.Name, read):
		a.ledger.unreadable(file, facts.ErrNotLibrary)
	case read.Form == facts.Other && path.Ext(file.Name) == "":
		a.ledger.unreadable(file, errors.New("it is no program, library, code object or archive"))
	default:
		a.ledger.excuse(file, ruleFor(read.Form))
	}
}

func ruleFor(form facts.Form) string {
	switch form {
	case facts.LinkerScript:
		return ruleLinkerScript
	case facts.ForeignBinary:
		return ruleForeign
	case facts.AppleDouble:
		return ruleAppleDouble
	case facts.Script:
		return ruleScript
	}
	return ruleOtherFormat
}

func (a *accountant) accountFile(found overlay.Found) {
	name, file := found.Entry.Name, found.File
	read := a.fs.Facts(file)
	damaged := facts.Damage(name, read) != nil
	switch {
	case damaged && !facts.IsLibraryName(name) && roleByPlace(a.fs, a.scope, file).notJudged != "":
		a.ledger.excuse(found.Entry, ruleCache)
	case read.Form == facts.WindowsGPUCode:
		a.forWindows = append(a.forWindows, file)
	case damaged || read.Code != nil:
		a.take(name, file)
		a.noteOrigin(found)
	case facts.IsPlaceholder(name, read) && a.belongsToSystem(found.Entry):
		a.ledger.excuse(found.Entry, rulePlaceholder)
	case facts.IsPlaceholder(name, read):
		a.ledger.unreadable(found.Entry, facts.ErrNotLibrary)
	case !facts.IsTensileData(name): // its library accounts for that
		a.ledger.excuse(found.Entry, ruleFor(read.Form))
	}
}

// noteOrigin gives a library that lies outside the software the $ORIGIN of its link inside.
func (a *accountant) noteOrigin(found overlay.Found) {
	i, taken := a.seen[found.File]
	if taken && facts.IsLibraryName(found.Entry.Name) && !slices.ContainsFunc(a.scope.Folders, found.File.Within) {
		a.code[i].Origin = found.Entry.Parent
	}
}

// accountBrokenLink decides on a link that could not be followed.
func (a *accountant) accountBrokenLink(link *node, err error) {
	name := link.Name
	if !overlay.IsAbsent(err) {
		// Anything may lie behind a folder that is closed to us.
		if !facts.IsOrdinary(name) {
			a.ledger.unreadable(link, err)
		}
		return
	}
	certain := facts.PromisesGPUCode(name) || facts.IsTensileData(name) || isROCmFolder(name)
	possible := facts.IsLibraryName(name) || isLibraryFolder(name)
	switch {
	case !certain && !possible:
	case !certain && strings.HasSuffix(name, ".so") && strings.HasPrefix(link.Link, name+"."):
		a.ledger.excuse(link, ruleDevLink)
	case !certain && (a.belongsToSystem(link) || IsSystemPath(link.Link)):
		a.ledger.excuse(link, ruleSystemLink)
	default:
		a.ledger.unreadable(link, errBrokenLink(link))
	}
}

func errBrokenLink(link *node) error {
	return fmt.Errorf("it is a link to %s, which is gone: install that again, or remove the link", link.Link)
}

func isROCmFolder(name string) bool {
	version, isVersioned := strings.CutPrefix(name, "rocm-")
	return name == "rocm" || (isVersioned && strings.Trim(version, "0123456789.") == "") ||
		name == "rocblas" || name == ".kpack" || (name != "" && name == facts.ProcessorIn(name))
}

func isLibraryFolder(name string) bool {
	return name == "lib" || name == "lib64" || name == "library" || strings.HasSuffix(name, ".libs") ||
		strings.HasSuffix(name, "-packages")
}

// belongsToSystem reports whether all of a system, or all of its libraries, are judged, and an entry lies
// where its distribution keeps files. Stray links and empty stand-ins for a host's driver are common there.
func (a *accountant) belongsToSystem(entry *node) bool {
	if a.scope.distribution {
		return IsSystemPath(entry.Path())
	}
	return slices.ContainsFunc(a.scope.Folders, func(top *node) bool {
		root := top
		for root.Parent != nil && isSystemFolderName(root.Name) {
			root = root.Parent
		}
		return entry.Within(top) && IsSystemPath(entry.PathFrom(root)) && a.places.isSystemRoot(root)
	})
}

func isSystemFolderName(name string) bool {
	return name == "usr" || name == "lib" || name == "lib64" || strings.HasSuffix(name, "-linux-gnu")
}

// IsSystemPath reports whether an absolute path lies where only a distribution puts files.
func IsSystemPath(name string) bool {
	if strings.HasPrefix(name, "/usr/local/") || strings.Contains(name, "-packages/") {
		return false
	}
	return slices.ContainsFunc([]string{"/usr/", "/lib/", "/lib64/", "/etc/", "/var/"}, func(folder string) bool {
		return strings.HasPrefix(name, folder)
	})
}

// accountArchive passes on an archive that lies among the software, as a build's output does.
func (a *accountant) accountArchive(found overlay.Found) {
	switch {
	case found.Err == nil && a.fs.Facts(found.File).Form == facts.AppleDouble:
		a.ledger.excuse(found.Entry, ruleAppleDouble)
	case a.isInsideInstallation(found.Entry):
		a.ledger.excuse(found.Entry, ruleNotInstalled)
		a.notInstalled = append(a.notInstalled, found.Entry)
	case overlay.IsAbsent(found.Err):
		a.ledger.unreadable(found.Entry, errBrokenLink(found.Entry))
	case found.Err != nil:
		a.ledger.unreadable(found.Entry, found.Err)
	default:
		a.packages = append(a.packages, found)
	}
}

// isInsideInstallation looks at the folders above an entry, as far as the one that was named.
func (a *accountant) isInsideInstallation(entry *node) bool {
	for dir := entry.Parent; dir != nil; dir = dir.Parent {
		isTheSystem := dir.Parent == nil && a.scope.System && !a.scope.NotInstalled
		if isTheSystem || a.places.isInstallation(dir) {
			return true
		}
		if slices.Contains(a.scope.Folders, dir) {
			break
		}
	}
	return false
}
