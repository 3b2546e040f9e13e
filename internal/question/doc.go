// Package question answers what only the command asks: about a [Fleet] of machines at once, where to
// place software, what a scan lists, and what a traced command loaded. No other program gets its errors,
// so they may name the command's flags.
package question
