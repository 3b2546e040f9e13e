package inspect

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"sync"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/inventory"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/software"
)

// archive is what reading a source gave.
type archive struct {
	name  string
	facts *facts.Archive // nil if nothing could be read
	err   error
}

func (a archive) isImage() bool { return a.facts != nil && a.facts.Image != nil }

func (a archive) isWheel() bool { return path.Ext(a.name) == ".whl" }

var errNoUnpack = errors.New("this program does not read archives or images: unpack it and check the folder")

func (in *inspection) unpack(name string, source facts.Source) archive {
	if in.opts.Unpack == nil {
		return archive{name: name, err: errNoUnpack}
	}
	read, err := in.opts.Unpack(in.ctx, source, in.reader.SourceOptions(in.opts))
	return archive{name: name, facts: read, err: err}
}

func (in *inspection) unpackFile(files *overlay.FS, file *overlay.Node, name string) archive {
	content, err := files.Open(file)
	if errors.Is(err, overlay.ErrInArchive) {
		// The outer archive was read with it, or not at all.
		member := files.Facts(file)
		if member.Nested != nil {
			return archive{name: name, facts: member.Nested.Archive, err: member.Nested.Err}
		}
		err = errors.Join(member.Err, err)
	}
	if err != nil {
		return archive{name: name, err: err}
	}
	defer content.Close()
	return in.unpack(name, facts.Source{File: content})
}

func (in *inspection) unpackLayout(files *overlay.FS, dir *overlay.Node) archive {
	return in.unpack(files.Display(dir), facts.Source{Folder: layoutOpener(files, dir)})
}

func layoutOpener(files *overlay.FS, dir *overlay.Node) facts.OpenFunc {
	var mu sync.Mutex // layers are opened side by side, and the file system is for one goroutine
	return func(name string) (*facts.Content, error) {
		mu.Lock()
		defer mu.Unlock()
		file, err := files.Resolve(dir, name)
		if err != nil {
			return nil, err
		}
		if !file.IsRegular() {
			return nil, fs.ErrInvalid
		}
		return files.Open(file)
	}
}

// resolveArchives lays archives over each other and adds their software to the stack. It returns the
// environment that the software starts with.
func (in *inspection) resolveArchives(archives []archive) map[string]string {
	scope := inventory.Scope{}
	for _, a := range archives {
		if a.err != nil {
			in.unreadable(a.name, a.err)
			scope.Incomplete = true
		}
		if a.facts != nil && a.facts.Attached {
			in.stack.Notes = append(in.stack.Notes, software.Finding{
				Code:    software.CodeAttachedFacts,
				Path:    a.name,
				Message: "the facts that were attached to it; " + phrase.NoCacheReads,
			})
		}
	}
	archives = slices.DeleteFunc(slices.Clone(archives), func(a archive) bool { return a.facts == nil })
	inherited := in.opts.Inherited

	var files *overlay.FS
	switch {
	case len(archives) == 1 && archives[0].isImage():
		if err := in.checkVariablesKnown(archives[0].facts.Image); err != nil {
			in.unreadable(archives[0].name, err)
			return in.stack.Env
		}
		files = overlay.New(nil)
		scope.System = true
		inherited = software.ParseEnv(archives[0].facts.Image.Env)
	case in.opts.Root == "" && slices.ContainsFunc(archives, archive.holdsSystem):
		files = overlay.New(nil)
		scope.System = true
	case in.hasSystem() && !in.makeNewEnvironment(archives):
		files = overlay.New(in.disk)
		scope.System = true
		scope.NotInstalled = true
		scope.WorkingDir = in.opts.workingDir(files)
	default:
		files = overlay.NewBeside(in.disk)
		scope.WorkingDir = in.opts.workingDir(files)
	}

	scope.Folders = in.layOver(files, withOnePython(archives), scope.NotInstalled)
	walk := in.opts.walkOptions()
	walk.SkipDisk = true
	scope.Found = files.Walk(scope.Folders, walk)
	return in.resolve(files, inherited, scope)
}

// holdsSystem reports whether an archive is of a system's root, as "docker export" writes it.
func (a archive) holdsSystem() bool {
	return slices.ContainsFunc(a.facts.Layers[0], func(member facts.Member) bool {
		return inventory.IsSignOfSystem(member.Path)
	})
}

// layOver unpacks archives, and returns the folders that they fill. Over a system, wheels get a folder
// of their own, as they do when they are installed.
func (in *inspection) layOver(files *overlay.FS, archives []archive, overSystem bool) []*overlay.Node {
	var folders []*overlay.Node
	var sitePackages *overlay.Node
	for _, a := range archives {
		top := files.Root
		if overSystem && a.isWheel() {
			if sitePackages == nil {
				sitePackages = files.NewFolder(a.name, ".wheels")
			}
			top = sitePackages
		}
		if err := files.Unpack(a.facts, a.name, top); err != nil {
			in.unreadable(a.name, err)
		}
		folders = append(folders, top)
	}
	return overlay.Unique(folders)
}
