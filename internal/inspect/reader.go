// Package inspect turns the artifacts that the user named into stacks of software. It decides which of
// them form one file system, as a wheel and its device wheels do, reads the archives among them, and has
// package inventory find the components of each file system.
package inspect

import (
	"cmp"
	"context"
	"maps"
	"os"

	"github.com/gpu-agent/gpu-agent/codeobj/parse"
	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/inventory"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/software"
)

// Options says where software lives and how it will be run.
type Options struct {
	// Root is the file system that the software lives in. No path or link leads outside it.
	// If it is empty, paths mean what they mean to this process.
	Root string
	// IgnoreHostLibraries says that the software is for another machine, so that without a Root this
	// machine's system folders are not searched.
	IgnoreHostLibraries bool

	Inherited map[string]string // the caller's environment, which an image does not see
	Env       map[string]string // set over that or the image's
	Shell     []string          // the caller's variables as NAME=VALUE, only to tell which software is meant

	Runtime           *software.Runtime // nil to find each component's own
	Require, Optional []string          // component names or patterns
	Platform          string            // of an image; by default Linux on this machine's architecture

	// Alone says that what a library needs is of no interest: it is neither added nor missed.
	Alone      bool
	Deep       bool
	LinkInputs bool // look inside objects and static archives, which are never judged
	Digests    bool // list the artifacts in the stack, and hash the archives among them

	// Unpack reads archives and images. Without it they are unknown.
	Unpack facts.UnpackFunc
}

func (o *Options) parse() parse.Options {
	return parse.Options{Deep: o.Deep, SkipLinkInputs: !o.LinkInputs}
}

// inventory returns the options for software that starts from some environment.
func (o *Options) inventory(inherited map[string]string) inventory.Options {
	env := map[string]string{}
	maps.Copy(env, inherited)
	maps.Copy(env, o.Env)
	return inventory.Options{
		Env:      env,
		Runtime:  o.Runtime,
		Require:  o.Require,
		Optional: o.Optional,
		NoDeps:   o.Alone,
		ListOnly: o.LinkInputs,
	}
}

// locations returns the variables that say where software is. The caller's own say nothing of another root.
func (o *Options) locations() map[string]string {
	env := map[string]string{}
	if o.Root == "" || o.Root == "/" {
		maps.Copy(env, software.ParseEnv(o.Shell))
	}
	maps.Copy(env, o.Env)
	return env
}

// workingDir returns this process's working directory, if the software will run with it.
func (o *Options) workingDir(files *overlay.FS) *overlay.Node {
	dir, err := os.Getwd()
	if err != nil || o.Root != "" {
		return nil
	}
	n, _ := files.Resolve(files.Outside(), dir) // nil says that it is not known
	return n
}

// Reader reads software. The zero value is ready, and one goroutine may use it at a time.
type Reader struct {
	// Remember makes it keep each file's facts for the next pass, and note the folders that
	// its results depend on. Every pass must then have the same Deep and LinkInputs.
	Remember bool

	progress overlay.Progress
	memory   overlay.Memory
	fault    overlay.FaultFunc // set by tests
}

// Watches gives, for each folder on disk, the entries that a result depends on.
type Watches = overlay.Watches

// Progress returns how many files, and how many bytes of archives, have been read so far. Any
// goroutine may call it.
func (r *Reader) Progress() (files, bytes int64) {
	return r.progress.Files.Load(), r.progress.Bytes.Load()
}

// TotalBytes returns how many bytes the archives have that reading has begun on. Any goroutine may call it.
func (r *Reader) TotalBytes() int64 { return r.progress.Total.Load() }

// Activity returns a number that grows for as long as reading goes on, from memory too. It stands
// still while a server does not answer.
func (r *Reader) Activity() int64 {
	return r.progress.Files.Load() + r.progress.Bytes.Load() + r.progress.Visits.Load()
}

// EndPass forgets the files that were not seen since the last call, and returns what to watch.
func (r *Reader) EndPass() Watches {
	return r.memory.EndPass()
}

// SourceOptions returns the options for reading an archive, whose progress counts as this reader's.
func (r *Reader) SourceOptions(opts *Options) facts.Options {
	return facts.Options{
		Parse:     opts.parse(),
		Platform:  opts.Platform,
		HashFiles: opts.Digests,
		Progress: func(files, bytes int64) {
			r.progress.Files.Add(files)
			r.progress.Bytes.Add(bytes)
		},
		Expect: func(bytes int64) { r.progress.Total.Add(bytes) },
	}
}

func (r *Reader) openDisk(ctx context.Context, root string, opts *Options) (*overlay.Disk, error) {
	diskOptions := overlay.DiskOptions{Parse: opts.parse(), Progress: &r.progress, Fault: r.fault}
	if r.Remember {
		diskOptions.Memory = &r.memory
	}
	return overlay.OpenDisk(ctx, cmp.Or(root, "/"), diskOptions)
}

// Installed finds the software under opts.Root, as one stack for each installation that has GPU
// code. software.System comes first, if there is one. It looks in the usual places only, and in no
// Python environment that the caller happens to have active.
func (r *Reader) Installed(ctx context.Context, opts Options) ([]*software.Stack, error) {
	stacks, _, err := r.search(ctx, &opts, nil)
	return stacks, err
}

// InstalledForCaller is Installed for someone at a shell. It leads with the active Python environment, if
// that has GPU software. If it finds nothing, it returns an empty stack that says where it looked.
func (r *Reader) InstalledForCaller(ctx context.Context, opts Options) ([]*software.Stack, error) {
	stacks, searched, err := r.search(ctx, &opts, opts.locations())
	if len(stacks) == 0 && err == nil {
		stacks = []*software.Stack{{Name: software.System, Searched: searched}}
	}
	return stacks, err
}

func (r *Reader) search(
	ctx context.Context, opts *Options, shell map[string]string,
) ([]*software.Stack, []string, error) {
	disk, err := r.openDisk(ctx, opts.Root, opts)
	if err != nil {
		return nil, nil, err
	}
	defer disk.Close()
	files := overlay.New(disk)
	stacks, searched := inventory.Installed(files, opts.workingDir(files), shell, opts.inventory(opts.Inherited))
	return stacks, searched, ctx.Err()
}
