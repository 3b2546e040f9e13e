package inspect

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/inventory"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/software"
)

// importFinder adds to a scope what a Python can import from the folders of its sys.path.
//
// It asks the disk itself what lies in such a folder, since the overlay counts all that is closed to us
// as a problem. Here it is none: what we may not read, Python cannot import.
type importFinder struct {
	files *overlay.FS
	walk  overlay.WalkOptions
	scope *inventory.Scope
	stack *software.Stack

	imported map[string]*overlay.Node // the first package of each name
	projects []string                 // the folders of editable installations
}

func (f *importFinder) addAll(importPath []string) {
	f.imported = map[string]*overlay.Node{}
	for _, folder := range importPath {
		f.noteProblem(folder, f.add(folder))
	}
	// An import hook may lead to these, after all of sys.path has been tried.
	for _, folder := range f.projects {
		f.noteProblem(folder, f.add(folder))
	}
	// A project's folder may hold its environment, and a file belongs to the first folder that it lies in.
	slices.SortStableFunc(f.scope.Folders, func(a, b *overlay.Node) int {
		return cmp.Compare(len(b.Path()), len(a.Path()))
	})
}

// noteProblem keeps an error, unless it says that Python would find nothing there either.
func (f *importFinder) noteProblem(name string, err error) {
	if err != nil && !overlay.IsAbsent(err) && !errors.Is(err, fs.ErrPermission) {
		f.stack.Problems = append(f.stack.Problems, inventory.Unreadable(name, err))
	}
}

// add takes all of a folder of installed packages. Any other, such as the script's own, may hold data sets
// and other environments, so it takes only the packages and modules there.
func (f *importFinder) add(folder string) error {
	dir, err := f.resolve(folder)
	if err != nil || !dir.IsDir() || slices.Contains(f.stack.Searched, dir.Path()) {
		return err
	}
	entries, err := os.ReadDir(dir.Path())
	if err != nil || isStandardLibrary(dir) {
		return err
	}
	f.stack.Searched = append(f.stack.Searched, dir.Path())

	packages, shadowed := f.packagesIn(dir, entries)
	var found []overlay.Found
	if facts.IsSitePackages(dir.Name) || slices.ContainsFunc(entries, isInstallersRecord) {
		found = f.files.Walk([]*overlay.Node{dir}, f.walk)
		f.noteProjects(dir, entries)
	} else {
		found = append(f.files.Walk(packages, f.walk), f.modulesIn(dir, entries)...)
	}
	found = slices.DeleteFunc(found, func(one overlay.Found) bool {
		return slices.ContainsFunc(shadowed, one.Entry.Within)
	})
	if len(found) > 0 {
		f.scope.Folders = append(f.scope.Folders, dir)
		f.scope.Found = append(f.scope.Found, found...)
	}
	return nil
}

// noteProjects notes where the editable installations in a folder have their source.
func (f *importFinder) noteProjects(dir *overlay.Node, entries []fs.DirEntry) {
	for _, entry := range entries {
		if !isInstallersRecord(entry) {
			continue
		}
		name := filepath.Join(dir.Path(), entry.Name(), "direct_url.json")
		project, err := editableProject(name)
		f.noteProblem(name, err)
		if project != "" {
			f.projects = append(f.projects, project)
		}
	}
}

// editableProject returns the folder that a record of PEP 610 names, or "" if it is not of an editable
// installation.
func editableProject(name string) (string, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return "", err
	}
	var record struct {
		URL     string `json:"url"`
		DirInfo struct {
			Editable bool `json:"editable"`
		} `json:"dir_info"`
	}
	err = json.Unmarshal(data, &record)
	if err != nil || !record.DirInfo.Editable {
		return "", err
	}
	location, err := url.Parse(record.URL)
	if err != nil {
		return "", err
	}
	return location.Path, nil
}

func (f *importFinder) resolve(folder string) (*overlay.Node, error) {
	if filepath.IsAbs(folder) {
		return f.files.Resolve(f.files.Root, folder)
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	return f.files.Resolve(f.files.Root, dir+"/"+folder)
}

// packagesIn returns the packages in a folder, and apart from them the folders of those that Python will
// not import, since an earlier folder has one of the same name.
func (f *importFinder) packagesIn(dir *overlay.Node, entries []fs.DirEntry) (packages, shadowed []*overlay.Node) {
	for _, entry := range entries {
		name := entry.Name()
		if entry.Type().IsRegular() || !exists(dir, name+"/__init__.py") {
			continue
		}
		top := f.files.Dir(dir, name)
		if f.imported[name] == nil {
			f.imported[name] = top
		}
		// auditwheel keeps a package's libraries in NAME.libs.
		folders := overlay.Unique([]*overlay.Node{top, f.files.Dir(dir, name+".libs")})
		if f.imported[name] == top {
			packages = append(packages, folders...)
		} else {
			shadowed = append(shadowed, folders...)
		}
	}
	return packages, shadowed
}

// modulesIn returns the extension modules that lie in a folder itself.
func (f *importFinder) modulesIn(dir *overlay.Node, entries []fs.DirEntry) []overlay.Found {
	if !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return isExtensionModule(entry.Name()) }) {
		return nil
	}
	return f.files.Walk([]*overlay.Node{dir}, overlay.WalkOptions{Shallow: true, Accept: isExtensionModule})
}

// isExtensionModule tells a module, such as ops.cpython-312-x86_64-linux-gnu.so or ops.so, from a library.
func isExtensionModule(name string) bool {
	stem, isShared := strings.CutSuffix(name, ".so")
	hasABITag := strings.Contains(stem, ".cpython-") || strings.HasSuffix(stem, ".abi3")
	return isShared && (hasABITag || !strings.HasPrefix(stem, "lib"))
}

func isInstallersRecord(entry fs.DirEntry) bool { return strings.HasSuffix(entry.Name(), ".dist-info") }

// isStandardLibrary goes by the landmarks by which Python itself finds its two folders.
func isStandardLibrary(dir *overlay.Node) bool {
	return dir.Name == "lib-dynload" || (exists(dir, "os.py") && exists(dir, "encodings"))
}

func exists(dir *overlay.Node, name string) bool {
	_, err := os.Stat(filepath.Join(dir.Path(), name))
	return err == nil
}
