package inventory

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/ldso"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/software"
)

// tensileLocation is where a library's data is.
type tensileLocation struct {
	dir *node // nil if there is none, and the library aborts
	// refusal says that a variable leads the library away from dir, to where there is no data.
	refusal *software.Refusal
}

// locate finds a library's data. A variable that is set replaces the whole search, even if it is empty.
func (f *tensileFinder) locate(library ldso.Location, role role) (tensileLocation, error) {
	value, isSet := f.opts.Env[role.tensile]
	if !isSet {
		own, err := f.ownFolder(library, role)
		return tensileLocation{dir: own}, err
	}
	var given *node
	if dirs := f.linker.GivenFolders(value); len(dirs) > 0 {
		given = dirs[0]
	}
	if given != nil && f.holdsData(given) {
		return tensileLocation{dir: given}, nil
	}
	isRelative := value != "" && !path.IsAbs(value)
	if given == nil && isRelative && f.scope.WorkingDir == nil {
		return tensileLocation{}, errUnseenFolder(role.tensile)
	}
	own, err := f.ownFolder(library, role)
	switch {
	case err != nil:
		return tensileLocation{}, err
	case own != nil && f.holdsData(own):
		return tensileLocation{dir: own, refusal: f.refuseVariable(library.File, role.tensile, value)}, nil
	case given == nil && value != "" && !f.scope.System:
		return tensileLocation{}, errUnseenFolder(role.tensile)
	}
	return tensileLocation{dir: given}, nil
}

func errUnseenFolder(variable string) error {
	return errors.New(variable + " names a folder that cannot be seen from here: " +
		"give an absolute path, " + phrase.AndRoot)
}

func (f *tensileFinder) holdsData(dir *node) bool {
	return slices.ContainsFunc(f.fs.List(dir), func(entry *node) bool {
		return facts.IsTensileData(entry.Name) || facts.ProcessorIn(entry.Name) != ""
	})
}

func (f *tensileFinder) refuseVariable(library *node, variable, value string) *software.Refusal {
	message := variable + " sends it to " + value + ", where there is no kernel data"
	if value == "" {
		message = variable + " is set and empty, so it finds no kernel data"
	}
	return &software.Refusal{
		Finding: software.Finding{Code: software.CodeTensilePathWrong, Path: f.fs.Display(library), Message: message},
		Cure:    "Unset " + variable + ", so that the library uses its own data.",
		Env:     map[string]*string{variable: nil},
	}
}

// ownFolder returns the folder that a library finds by itself, or nil.
func (f *tensileFinder) ownFolder(library ldso.Location, role role) (*node, error) {
	dir, err := f.folderBeside(library, role)
	// rocBLAS looks only beside the name by which it was loaded. Another library may follow a link.
	mayFollowLink := f.fs.Facts(library.File).DataFolder == "" && library != ldso.At(library.File)
	if dir == nil && err == nil && mayFollowLink {
		return f.folderBeside(ldso.At(library.File), role)
	}
	return dir, err
}

func (f *tensileFinder) folderBeside(library ldso.Location, role role) (*node, error) {
	plain := role.name + "/library"
	names := []string{"../../Tensile/library", "library", "../" + plain, "../Tensile/library", plain}
	compiledIn := f.fs.Facts(library.File).DataFolder
	switch compiledIn {
	case plain:
	case "":
		dir, err := f.guessVersionedFolder(library, role)
		if dir != nil || err != nil {
			return dir, err
		}
	default:
		names = slices.Insert(names, 0, compiledIn) // Debian's patch tries its own folder before all others
	}
	for _, name := range names {
		if dir := f.fs.Dir(library.Origin, name); dir != nil {
			return dir, nil
		}
	}
	return nil, nil //nolint:nilnil // no folder is an answer
}

// guessVersionedFolder is for a library that does not show which folder is compiled into it. Debian's
// has a version, and several may be installed.
func (f *tensileFinder) guessVersionedFolder(library ldso.Location, role role) (*node, error) {
	versioned := f.fs.Glob(library.Origin, role.name+"/[0-9]*/library")
	pkg := f.packages.debianOwner(library.File)
	if len(versioned) > 1 {
		version := strings.TrimPrefix(library.File.Name, "lib"+role.name+".so.")
		versioned = slices.DeleteFunc(versioned, func(dir *node) bool {
			if pkg != nil {
				return !pkg.owns(dir)
			}
			return !strings.HasPrefix(dir.Parent.Name+".", version+".")
		})
		if len(versioned) != 1 {
			return nil, errors.New("several versions of its Tensile data are installed: " +
				phrase.NameOwnData + " " + role.tensile + "=DIR")
		}
	}
	if len(versioned) == 1 && (pkg != nil || f.fs.Dir(library.Origin, role.name+"/library") == nil) {
		return versioned[0], nil
	}
	return nil, nil //nolint:nilnil // no folder is an answer
}
