// Package steps does the two steps that come before judging: it discovers a machine, and reads software
// into a stack. Package gpuagent offers these steps to other programs, and package question combines
// them for the command.
package steps
