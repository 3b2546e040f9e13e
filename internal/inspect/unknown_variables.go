package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/software"
)

// loaderVariables are those that ld.so heeds, and package ldso with it.
var loaderVariables = []string{"LD_LIBRARY_PATH", "LD_PRELOAD", "LD_BIND_NOW", "GLIBC_TUNABLES"}

// pythonVariables say where Python finds installed packages.
var pythonVariables = []string{"VIRTUAL_ENV", "HOME", "PYTHONNOUSERSITE"}

// SearchVariables returns the variables that change what ld.so and Python find, or whether ld.so accepts it.
func SearchVariables() []string {
	return slices.Concat(loaderVariables, pythonVariables)
}

// ChoosesFiles reports whether a variable can change the stack of an image in more than its Env.
func ChoosesFiles(name string) bool {
	return software.IsPathVariable(name) || slices.Contains(loaderVariables, name) ||
		slices.Contains(pythonVariables, name)
}

// checkVariablesKnown returns an error if an image starts with a variable that bears on the verdict, and whose
// value neither the image nor the user tells. A guess could give a false "fails" as well as a false "loads".
func (in *inspection) checkVariablesKnown(image *facts.Image) error {
	var unknown []string
	for _, setting := range image.Env {
		name, isUnknown := strings.CutPrefix(setting, facts.UnknownVariable)
		_, isGiven := in.opts.Env[name]
		matters := software.IsGPUVariable(name) || slices.Contains(loaderVariables, name)
		if isUnknown && matters && !isGiven {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	const message = "only running its start-up scripts can tell %s: see 'apptainer exec FILE env', and give that " +
		"and " + phrase.GiveVariables
	return fmt.Errorf(message, strings.Join(unknown, " and "))
}
