// Package compat judges software against a machine as the ROCm runtime would: which GPUs it
// offers, which code it selects for each, and whether it accepts that code. It does no I/O, and is
// safe for concurrent use.
//
// Only the names that the module's api/stable.txt lists are stable. The others may change in any release.
//
// # The runtime
//
// The runtime has three layers. ROCr finds the GPUs through KFD, the kernel's compute driver, and
// loads a code object onto one. HIP, above it, picks that object from a bundle, which holds the
// same kernels built for several targets. HIP leaves some of that work to comgr, a library made of
// LLVM. What each release of each layer does is a table, in releases.go.
//
// # One load, step by step
//
// Take a library with one bundle, for gfx1030 and gfx1100, on a gfx1031 under ROCm 6.4.
//
//  1. [Check] reduces the [Machine] to its [Key] (machine.go, key.go), and reads nothing else of it.
//     With the stack and its variables, that makes a query (query.go).
//  2. The runtime starts (startup.go). It leaves out the GPUs that the process cannot open, renames
//     those under an override, applies the masks, and drops the processors that it does not know.
//     Our gfx1031 passes all that, and is offered.
//  3. Each component is judged on each kind of offered GPU (component.go). Its code may lie in the
//     file's bundles (file.go) or its data (embedded.go), in kpack archives (kpack.go), or in files
//     that are named for a processor (data.go). OpenCL has none, and offers other GPUs (opencl.go).
//  4. For each bundle the runtime selects an entry (select.go), and then accepts or refuses the
//     object in it (accept.go). Here it selects none, so the component's result (result.go) is
//     [Fails], with the finding no-code-for-target. Only a few libraries can do without
//     some of their bundles (coverage.go).
//  5. A component that loads is checked for what is known to go wrong afterwards (hazards.go).
//  6. The components' results give the GPU its verdict (weigh.go), and are put into the words of
//     a [Report] (describe.go).
//  7. Advice (advice.go) asks the same query again with one thing changed, and keeps the changes
//     that cure the failure. Here, HSA_OVERRIDE_GFX_VERSION=10.3.0 does.
//
// # What is not known
//
// Steps 2 to 5 ask the release's rules (rules.go), and always get a yes or a no. Where the true
// answer is not known, they get an assumed one, and are then run again with the other
// (assumptions.go). If the two runs disagree, the verdict is [Unknown], and a finding names the
// question.
package compat
