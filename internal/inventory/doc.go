// Package inventory turns one file system of facts into a stack: the components that hold GPU code,
// and the runtime that loads each. It cannot tell a disk from an archive, and it runs nothing.
//
// # One load, step by step
//
// Take a folder with a program, solver, that links rocBLAS.
//
//  1. The caller walks the folder, and gives Resolve all that the walk found.
//  2. The accountant (account.go) decides on each file and link. It is code to look at, or a named
//     rule excuses it, or it is a problem that makes the verdict unknown. Nothing is just dropped.
//  3. The builder (builder.go) asks package ldso which libraries solver would load. The launcher
//     (launcher.go) adds what Python or a start-up script would do to that search.
//  4. Each of those libraries that holds GPU code becomes a component. The table in roles.go says
//     that rocBLAS also needs Tensile data, which tensile.go finds as rocBLAS would. For a library
//     whose code was moved out, kpack.go finds the archives.
//  5. The runtimeFinder (runtime.go) takes the HIP, ROCr and comgr of the same process and finds their
//     releases (versions.go). It asks the package databases (dpkg.go, portage.go) whether they are patched.
//  6. Files of GPU code that no library claimed become components of their own (loose.go).
//  7. The linkJudge (linking.go) gives a refusal to each component that ld.so or HIP would not start.
//  8. The ledger (ledger.go) has collected all this. Last, it takes every lookup that failed on the
//     way from the file system, and adds it as a problem.
//
// Installed (installed.go) finds the usual installations of a system, and resolves each in this way.
package inventory
