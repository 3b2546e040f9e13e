// Package gpuagent says which AMD GPUs a machine has, and whether software will load on them.
//
// A question takes three steps:
//
//  1. Get a machine: this one with [Discover], a recorded one with [ReadMachine], or an imagined
//     one with [ParseMachine].
//  2. Read the software with [Inspect]. The result is a stack: the files with GPU code, the
//     libraries that they need, and the runtime that would load them.
//  3. Judge the one on the other with [Check].
//
// Wheels, packages and images are read only with the option of package
// [github.com/gpu-agent/gpu-agent/archives].
//
// Nothing here opens a GPU device or runs the software. All functions are safe for concurrent use.
//
// # Stability
//
// This package is stable. Its results have types of other packages, of which only a part is stable.
// In the module, api/stable.txt lists every stable name, and docs/go.md says what may still be added.
package gpuagent
