// Package question holds the work of the command that the Go API does not offer: judging a [Fleet] of
// machines at once, placing software, listing a scan, and judging what a traced command loaded. Only the
// command sees its errors, so they may name flags.
package question
