package inventory

import (
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/software"
)

type node = overlay.Node

// Options says how the software will be run.
type Options struct {
	Env               map[string]string
	Runtime           *software.Runtime // nil to find each component's own
	Require, Optional []string          // component names or patterns
	// NoDeps says that what a library needs is of no interest: it is neither added nor missed.
	NoDeps bool
	// ListOnly says that only the GPU code is of interest, and no verdict.
	ListOnly bool
}

// Scope is the software to resolve, and where it stands.
type Scope struct {
	Folders []*node         // that the software fills
	Found   []overlay.Found // in those folders
	Named   []*node         // files that the user gave by name
	Mapped  []*node         // all the libraries of a running process, so that none is sought
	// Resident is what a process has mapped that may yet open the rest of the scope. ld.so has accepted
	// those files, and gives them to whatever asks for their sonames.
	Resident []*node

	// System says that the root is the system that the software will run on.
	System bool
	// NotInstalled says that the software is only laid over that system, so that what its installation
	// would set up is missing.
	NotInstalled bool
	// Incomplete says that an archive was cut, so that any file may be missing.
	Incomplete bool
	// WorkingDir is the workload's, or nil if that is not known.
	WorkingDir *node

	libraryPath  []*node // what a launcher puts in front of LD_LIBRARY_PATH
	distribution bool    // the folders include the system's own
}

// Resolve returns the stack in a scope, and the packages that lie in it, which are the caller's to
// open. The caller must also Finish the stack.
func Resolve(files *overlay.FS, scope Scope, opts Options) (*software.Stack, []overlay.Found) {
	ledger := newLedger(files, opts.Env)
	addPlugins(files, &scope, &opts)
	accountant := accountant{fs: files, scope: &scope, ledger: ledger}
	accountant.account()

	builder := newBuilder(files, &scope, &opts, ledger, accountant.code)
	builder.forWindows = accountant.forWindows
	builder.build()

	stack := ledger.close()
	if scope.Incomplete {
		dropIncomplete(stack)
	}
	applyChoices(stack, &opts)
	return stack, accountant.packages
}
