package inspect

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/address"
	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/inventory"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/software"
)

// Artifacts reads files, folders, wheels, packages and images as one stack. Archives are laid over
// each other, as if installed. The error is for a wrong call, such as an artifact that does not
// exist; one that cannot be read is among the stack's problems.
func (r *Reader) Artifacts(ctx context.Context, opts Options, names ...string) (*software.Stack, error) {
	if slices.Contains(names, "") {
		return nil, errors.New("an artifact's name is empty: is a shell variable unset?")
	}
	disk, err := r.openDisk(ctx, opts.Root, &opts)
	if err != nil {
		return nil, err
	}
	defer disk.Close()
	in := &inspection{
		ctx:    ctx,
		reader: r,
		opts:   &opts,
		disk:   disk,
		host:   overlay.New(disk),
		stack:  &software.Stack{Env: opts.inventory(opts.Inherited).Env},
	}
	var sorted artifacts
	for _, name := range overlay.Unique(names) {
		archivesBefore := len(sorted.archives)
		if err := in.sort(name, &sorted); err != nil {
			return nil, err
		}
		if opts.Digests {
			in.stack.Artifacts = append(in.stack.Artifacts, describe(name, sorted.archives[archivesBefore:]))
		}
	}
	if err := sorted.checkCombination(); err != nil {
		return nil, err
	}
	in.resolveOnDisk(sorted.folders, sorted.files)
	for _, root := range sorted.systems {
		in.resolveSystem(root)
	}
	if len(sorted.archives) > 0 {
		in.stack.Env = in.resolveArchives(sorted.archives)
	}
	inventory.Finish(in.stack, opts.Require)
	return in.stack, ctx.Err()
}

// describe returns the artifact that a name stands for. It has a digest only if it is one archive or image.
func describe(name string, archives []archive) software.Artifact {
	artifact := software.Artifact{Name: address.Shown(name)}
	if len(archives) != 1 || archives[0].facts == nil {
		return artifact
	}
	digest := archives[0].facts.Digest
	artifact.Digest = digest.Value
	switch {
	case digest.OfManifest:
		artifact.DigestOf = software.DigestOfManifest
	case digest.Value != "":
		artifact.DigestOf = software.DigestOfFile
	}
	return artifact
}

// inspection is one call of Artifacts.
type inspection struct {
	ctx    context.Context //nolint:containedctx // it lives for one call
	reader *Reader
	opts   *Options
	disk   *overlay.Disk
	host   *overlay.FS // the disk, with nothing laid over it
	stack  *software.Stack

	isInstalled bool // a program was found on PATH, and so belongs to this system
}

// artifacts is what the user named, by kind.
type artifacts struct {
	files    []*overlay.Node
	folders  []*overlay.Node
	systems  []*overlay.Node // folders that are the root of a system
	archives []archive
}

func (a *artifacts) checkCombination() error {
	folders := len(a.folders) + len(a.systems)
	for _, packed := range a.archives {
		switch {
		case packed.isImage() && len(a.files)+folders+len(a.archives) > 1:
			return fmt.Errorf("%s is an image, and so a whole system: check it by itself", packed.name)
		case packed.isWheel() && folders > 0:
			return errors.New("a wheel has no place in a folder until it is installed: install it and check the " +
				"folder, " + phrase.SystemAsRoot + ", or check the two separately")
		}
	}
	return nil
}

// hasSystem reports whether the disk is the system that the software will run on.
func (in *inspection) hasSystem() bool {
	return in.opts.Root != "" || !in.opts.IgnoreHostLibraries || in.isInstalled
}

func (in *inspection) unreadable(name string, err error) {
	in.stack.Problems = append(in.stack.Problems, inventory.Unreadable(name, err))
}

// sort finds out what a name is. It reads an archive, since only its content tells an image.
func (in *inspection) sort(name string, sorted *artifacts) error {
	if strings.HasPrefix(name, address.RegistryScheme) || address.IsURL(name) {
		return in.sortRemote(name, sorted)
	}
	n, err := in.find(name)
	// A file that really has such a name comes first.
	if path, choice, isImage := facts.ParseImageChoice(name); isImage && overlay.IsAbsent(err) {
		return in.sortChosenImage(name, path, choice, sorted)
	}
	if overlay.IsAbsent(err) && in.opts.Root != "" && facts.IsArchiveName(path.Base(name)) {
		return in.sortOutsideRoot(name, name, facts.ImageChoice{}, sorted)
	}
	if overlay.IsAbsent(err) {
		if programs := in.onPath(name); len(programs) > 0 {
			return in.sortCommand(name, programs[0], sorted)
		}
	}
	switch {
	case overlay.IsAbsent(err):
		return in.explainAbsence(name, err)
	case err != nil:
		in.unreadable(name, err)
	case slices.Contains(sorted.folders, n), slices.Contains(sorted.systems, n):
	case n.IsDir():
		in.sortFolder(name, n, sorted)
	case n.IsRegular():
		in.sortFile(name, n, sorted)
	default:
		in.unreadable(name, errNotRegular)
	}
	return nil
}

// sortRemote reads an image in a registry or an archive on a web server. Only the source gets to see
// the secrets in its name.
func (in *inspection) sortRemote(name string, sorted *artifacts) error {
	var source facts.Source
	var err error
	if reference, isImage := strings.CutPrefix(name, address.RegistryScheme); isImage {
		source.Reference = reference
		err = address.CheckReference(reference)
	} else {
		source.URL = name
		_, err = address.ParseURL(name)
	}
	shown := address.Shown(name)
	if err != nil {
		return fmt.Errorf("%s: %w", shown, err)
	}
	sorted.archives = append(sorted.archives, in.unpack(shown, source))
	return nil
}

func (in *inspection) sortFolder(name string, dir *overlay.Node, sorted *artifacts) {
	in.host.SetName(dir, name)
	switch {
	case in.host.File(dir, facts.OCILayout) != nil:
		sorted.archives = append(sorted.archives, in.unpackLayout(in.host, dir))
	case in.opts.Root == "" && dir != in.host.Root && inventory.IsSystemRoot(in.host, dir):
		sorted.systems = append(sorted.systems, dir)
	default:
		sorted.folders = append(sorted.folders, dir)
	}
}

func (in *inspection) sortFile(name string, file *overlay.Node, sorted *artifacts) {
	if in.sortPython(name, file, sorted) {
		return
	}
	in.host.SetName(file, name)
	packed := in.unpackFile(in.host, file, name)
	isNamedArchive := facts.IsArchiveName(file.Name) || facts.IsArchiveName(path.Base(name))
	// Some GPU code is compressed just as tar files are.
	isOtherFile := errors.Is(packed.err, facts.ErrNotArchive) || errors.Is(packed.err, errNoUnpack) ||
		(packed.err != nil && facts.IsCodeName(file.Name))
	if isOtherFile && !isNamedArchive {
		sorted.files = append(sorted.files, file)
	} else {
		sorted.archives = append(sorted.archives, packed)
	}
}

// walkOptions reads every file for a deep read, whatever its name.
func (o *Options) walkOptions() overlay.WalkOptions {
	if o.Deep {
		return overlay.WalkOptions{Accept: func(string) bool { return true }}
	}
	return overlay.WalkOptions{}
}

func (in *inspection) resolveOnDisk(folders, files []*overlay.Node) {
	in.resolve(in.host, in.opts.Inherited, inventory.Scope{
		Folders:    folders,
		Found:      in.host.Walk(folders, in.opts.walkOptions()),
		Named:      files,
		System:     in.hasSystem(),
		WorkingDir: in.opts.workingDir(in.host),
	})
}

// resolveSystem resolves a folder as a file system of its own, so that absolute links stay inside it.
func (in *inspection) resolveSystem(root *overlay.Node) {
	name := in.host.Display(root)
	disk, err := in.reader.openDisk(in.ctx, filepath.Join(in.opts.Root, root.Path()), in.opts)
	if err != nil {
		in.unreadable(name, err)
		return
	}
	defer disk.Close()
	files := overlay.New(disk)
	files.SetName(files.Root, name)
	folders := []*overlay.Node{files.Root}
	in.resolve(files, in.opts.Inherited, inventory.Scope{
		Folders: folders,
		Found:   files.Walk(folders, in.opts.walkOptions()),
		System:  true,
	})
}

// resolve adds the software of one scope to the stack, and that of the packages which lie in it. It
// returns the environment that the software starts with.
func (in *inspection) resolve(files *overlay.FS, inherited map[string]string, scope inventory.Scope) map[string]string {
	stack, packages := inventory.Resolve(files, scope, in.opts.inventory(inherited))
	inventory.Merge(in.stack, stack)
	in.resolveEach(files, packages)
	return stack.Env
}
