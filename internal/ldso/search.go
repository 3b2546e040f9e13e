package ldso

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
)

// search is the search for one library.
type search struct {
	fs      *overlay.FS
	system  *System
	machine uint16 // of the file that needs it; 0 for any

	found      Location
	guessed    bool
	brokenLink *overlay.Node
}

// in tries a name in each folder of a search path, and reports whether the library has been found.
func (s *search) in(dirs []*overlay.Node, name string) bool {
	return slices.ContainsFunc(dirs, func(dir *overlay.Node) bool { return s.at(s.system.withHwcaps(dir), name) })
}

// at tries a path from each of some folders, and from no others.
func (s *search) at(dirs []*overlay.Node, name string) bool {
	for _, dir := range dirs {
		file := s.fs.File(dir, name)
		if file == nil {
			if link := s.fs.Entry(dir, name); link != nil && link.IsLink() {
				s.brokenLink = cmp.Or(s.brokenLink, link)
			}
			continue
		}
		if StopsAt(s.fs.Facts(file), s.machine) {
			s.found = Location{File: file, Origin: s.fs.Dir(dir, path.Dir(name))}
			return true
		}
	}
	return false
}

// StopsAt reports whether ld.so's search ends at a file, be it with an error. It passes over only
// the libraries of other machines.
func StopsAt(file *facts.File, machine uint16) bool {
	if dynamic := file.Dynamic(); dynamic != nil && file.Err == nil {
		return machine == 0 || dynamic.Machine == machine
	}
	return file.Form != facts.ForeignBinary
}

// Find returns the file that a library gets when it asks for a name, or the zero Location.
func (l *Linker) Find(name string, by *Library) Location {
	return l.search(name, by).found
}

// search finds a library. One that is mapped under the name wins, whatever lies in the folders.
func (l *Linker) search(name string, by *Library) *search {
	s := l.searchFolders(name, by)
	resident := l.resident.bySoname[name]
	if resident == nil {
		return s
	}
	// Only the search can tell the $ORIGIN of a library that was reached through a link.
	if s.found.File == resident {
		return &search{found: s.found}
	}
	return &search{found: At(resident)}
}

func (l *Linker) searchFolders(name string, by *Library) *search {
	s := &search{fs: l.fs, system: l.system, machine: by.Dynamic.Machine}
	if strings.Contains(name, "/") {
		s.at(l.searchPath(by.Origin, path.Dir(name)), path.Base(name))
		return s
	}
	if l.opts.System && l.system.musl() != nil && isPartOfMusl(name) {
		s.found = At(l.system.musl())
		return s
	}
	var first, late []*overlay.Node
	launcher := l.opts.Launcher
	if launcher.Folders != nil {
		first, late = launcher.Folders(by)
	}
	found := s.in(first, name) ||
		s.in(l.inheritedRPath(by), name) ||
		s.in(launcher.LibraryPath, name) ||
		s.in(l.GivenFolders(l.opts.Env["LD_LIBRARY_PATH"]), name) ||
		s.in(l.searchPath(by.Origin, by.Dynamic.RunPath), name) ||
		s.in(late, name) ||
		(l.opts.System && l.system.search(s, name, !by.Dynamic.NoDefaultFolders))
	if !found && launcher.Fallback != nil && !IsBaseLibrary(name) {
		s.found = launcher.Fallback(name, by)
		s.guessed = true
	}
	return s
}

// inheritedRPath returns the RPATH of a library and of those that loaded it. A RUNPATH cancels it.
func (l *Linker) inheritedRPath(by *Library) []*overlay.Node {
	if by.Dynamic.RunPath != "" {
		return nil
	}
	var dirs []*overlay.Node
	for library := by; library != nil; library = library.Loader {
		if library.Dynamic.RunPath == "" {
			dirs = append(dirs, l.searchPath(library.Origin, library.Dynamic.RPath)...)
		}
	}
	return dirs
}

type searchPathKey struct {
	origin *overlay.Node // nil for a list that the user gave
	list   string
}

// searchPath returns the folders of an RPATH or a RUNPATH. An absolute one counts only if it belongs
// to the software, or to the system that the software will run on. A relative one starts from a
// working directory that we do not know.
func (l *Linker) searchPath(origin *overlay.Node, list string) []*overlay.Node {
	return l.remembered(searchPathKey{origin, list}, func() []*overlay.Node {
		var dirs []*overlay.Node
		for entry := range strings.SplitSeq(list, ":") {
			for _, name := range expand(entry) {
				if rest, relative := strings.CutPrefix(name, "$ORIGIN"); relative {
					dirs = append(dirs, l.fs.Dir(origin.Root(), origin.Path()+rest))
				} else if dir := l.absoluteFolder(origin.Root(), name); dir != nil {
					dirs = append(dirs, dir)
				}
			}
		}
		return dirs
	})
}

func (l *Linker) absoluteFolder(root *overlay.Node, name string) *overlay.Node {
	if !path.IsAbs(name) {
		return nil
	}
	if l.opts.System {
		return searchableDir(l.fs, root, name)
	}
	dir, err := l.fs.Resolve(root, name)
	if err != nil || !dir.IsDir() || !slices.ContainsFunc(l.opts.Artifact, dir.Within) {
		return nil // a failure inside the software is one that the walk has met too
	}
	return dir
}

// GivenFolders returns the folders in a variable that the user set, such as LD_LIBRARY_PATH. Each is
// sought in the software's own file system, and then in the caller's.
func (l *Linker) GivenFolders(list string) []*overlay.Node {
	return l.remembered(searchPathKey{nil, list}, func() []*overlay.Node {
		var dirs []*overlay.Node
		for _, entry := range splitAt(list, ":;") {
			for _, name := range expand(entry) {
				if path.IsAbs(name) {
					dirs = append(dirs, cmp.Or(l.fs.Dir(l.fs.Root, name), l.fs.Dir(l.fs.Outside(), name)))
				} else if l.opts.WorkingDir != nil {
					dirs = append(dirs, l.fs.Dir(l.opts.WorkingDir, name))
				}
			}
		}
		return dirs
	})
}

func (l *Linker) remembered(key searchPathKey, folders func() []*overlay.Node) []*overlay.Node {
	if key.list == "" {
		return nil
	}
	dirs, known := l.searchPaths[key]
	if !known {
		dirs = overlay.Unique(folders())
		l.searchPaths[key] = dirs
	}
	return dirs
}

// tokens gives the common values of the variables in a search path that depend on the system. That of
// $LIB is compiled into ld.so, and that of $PLATFORM comes from the CPU.
var tokens = []struct {
	name   string
	values []string
}{
	{name: "LIB", values: []string{"lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "lib64"}},
	{name: "PLATFORM", values: []string{"x86_64", "haswell", "aarch64"}},
}

// expand returns all that an entry of a search path may stand for, with $ORIGIN left in it.
func expand(entry string) []string {
	names := []string{strings.ReplaceAll(entry, "${ORIGIN}", "$ORIGIN")}
	for _, token := range tokens {
		if !strings.Contains(entry, token.name) {
			continue
		}
		var expanded []string
		for _, value := range token.values {
			replacer := strings.NewReplacer("${"+token.name+"}", value, "$"+token.name, value)
			for _, name := range names {
				expanded = append(expanded, replacer.Replace(name))
			}
		}
		names = expanded
	}
	return names
}

// searchableDir returns a folder that a file of the system names. Many name the home folder of whoever
// built them. If that is closed to us, it is closed to the workload too, and ld.so passes over it.
func searchableDir(files *overlay.FS, root *overlay.Node, name string) *overlay.Node {
	if strings.HasPrefix(name+"/", "/root/") || strings.HasPrefix(name, "/home/") {
		// Only a lookup inside a folder shows whether it may be entered.
		if _, err := files.Resolve(root, name+"/any"); errors.Is(err, fs.ErrPermission) {
			return nil
		}
	}
	return files.Dir(root, name)
}
