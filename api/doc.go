// Package api has no code. stable.txt lists what other programs may rely on, and the tests here hold the
// module to that and to the other promises of docs/go.md.
package api
