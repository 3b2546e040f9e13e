// Package steps gets a machine and a stack of software, as a call's settings ask. Package gpuagent
// offers these steps to other programs, and package question combines them for the command.
package steps
