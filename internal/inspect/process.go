package inspect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/inventory"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/software"
)

// Mapped reads the libraries that a running process has mapped, given by their paths under
// opts.Root. A value other than "" is where to read one that has since been replaced.
func (r *Reader) Mapped(ctx context.Context, opts Options, libraries map[string]string) (*software.Stack, error) {
	disk, err := r.openDisk(ctx, opts.Root, &opts)
	if err != nil {
		return nil, err
	}
	defer disk.Close()
	files := overlay.New(disk)
	stack := &software.Stack{}
	scope := inventory.Scope{System: true, Mapped: mappedFiles(files, libraries, stack)}
	resolveProcess(files, scope, &opts, stack)
	return stack, ctx.Err()
}

// Interpreter reads a running Python that has our root and working directory: the libraries that it
// has mapped, given as for Mapped, and all that it can still import from the folders of its sys.path.
func (r *Reader) Interpreter(
	ctx context.Context, opts Options, libraries map[string]string, importPath []string,
) (*software.Stack, error) {
	disk, err := r.openDisk(ctx, "", &opts)
	if err != nil {
		return nil, err
	}
	defer disk.Close()
	files := overlay.New(disk)
	stack := &software.Stack{}
	scope := inventory.Scope{
		System:     true,
		WorkingDir: opts.workingDir(files),
		Resident:   mappedFiles(files, libraries, stack),
	}
	imports := importFinder{files: files, walk: opts.walkOptions(), scope: &scope, stack: stack}
	imports.addAll(importPath)
	resolveProcess(files, scope, &opts, stack)
	return stack, ctx.Err()
}

// resolveProcess completes the stack of a process.
func resolveProcess(files *overlay.FS, scope inventory.Scope, opts *Options, stack *software.Stack) {
	// A process loads nothing from the packages that lie among its files.
	resolved, _ := inventory.Resolve(files, scope, opts.inventory(opts.Inherited))
	stack.Env = resolved.Env
	inventory.Merge(stack, resolved)
	inventory.Finish(stack, opts.Require)
}

// mappedFiles returns the files of a process, and never nil. It accounts in the stack for those that are lost.
func mappedFiles(files *overlay.FS, libraries map[string]string, stack *software.Stack) []*overlay.Node {
	mapped := []*overlay.Node{}
	for _, name := range slices.Sorted(maps.Keys(libraries)) {
		file, err := mappedFile(files, name, libraries[name])
		switch {
		case errors.Is(err, errSystemUpdated):
			stack.Excused = append(stack.Excused, software.Excuse{Path: name, Rule: err.Error()})
		case err != nil:
			stack.Problems = append(stack.Problems, inventory.Unreadable(name, err))
		default:
			mapped = append(mapped, file)
		}
	}
	return mapped
}

// errSystemUpdated excuses a file. Only root may read one that was replaced, and after any update those
// include libc and its like.
var errSystemUpdated = errors.New("a file of the system that was replaced while it was in use")

// mappedFile returns the file that a process has mapped under a name.
func mappedFile(files *overlay.FS, name, original string) (*overlay.Node, error) {
	if original == "" {
		file, err := files.Resolve(files.Root, name)
		if err == nil && !file.IsRegular() {
			err = errors.New("it is no longer a regular file")
		}
		return file, err
	}
	successor := files.File(files.Root, name)
	dir := cmp.Or(files.Dir(files.Root, path.Dir(name)), files.Root)
	file := files.PutFile(dir, path.Base(name), original)
	isLost := files.Facts(file).Err != nil
	if isLost && isOrdinarySystemLibrary(files, name, successor) {
		return nil, errSystemUpdated
	}
	return file, nil
}

// isOrdinarySystemLibrary judges a lost file by its path, and by the file that is there now, if any.
func isOrdinarySystemLibrary(files *overlay.FS, name string, successor *overlay.Node) bool {
	inLibraryFolder := strings.HasPrefix(strings.TrimPrefix(name, "/usr"), "/lib")
	if !inLibraryFolder || !inventory.IsSystemPath(name) || facts.IsGPULibrary(path.Base(name)) {
		return false
	}
	if successor == nil {
		return true
	}
	read := files.Facts(successor)
	return read.Err == nil && !read.HasCode()
}
