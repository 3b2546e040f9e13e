package placer

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/software"
)

// masks choose among the GPUs that a container was given. They say nothing about a class of node,
// so they are left out of the judgement.
var masks = []string{software.EnvROCrMask, software.EnvHIPMask, software.EnvCUDAMask, software.EnvOpenCLMask}

// searchVariables say where programs, libraries and Python packages are sought.
var searchVariables = []string{"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX"}

// matters reports whether a variable can change the verdict for a class of node.
func matters(name string) bool {
	if software.IsGPUVariable(name) {
		return !slices.Contains(masks, name)
	}
	return slices.Contains(searchVariables, name) || inspect.ChoosesFiles(name)
}

// prefixMatters reports whether a variable that starts with a prefix can matter.
func prefixMatters(prefix string) bool {
	for _, name := range slices.Concat(software.VariableNames(), searchVariables, inspect.SearchVariables()) {
		if matters(name) && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return strings.HasPrefix(prefix, software.EnvOverride)
}

func variablesThatMatter(container corev1.Container) []corev1.EnvVar {
	var kept []corev1.EnvVar
	for _, variable := range container.Env {
		if matters(variable.Name) {
			kept = append(kept, variable)
		}
	}
	return kept
}

// environmentOf returns the variables that matter, as the pod sets them. The last of a name wins.
func environmentOf(container corev1.Container) map[string]string {
	env := map[string]string{}
	for _, variable := range variablesThatMatter(container) {
		env[variable.Name] = variable.Value
	}
	return env
}

// withoutMasks returns a stack that sees every GPU. The given one is shared, and is not changed.
func withoutMasks(stack *software.Stack) *software.Stack {
	unmasked := *stack
	unmasked.Env = maps.Clone(stack.Env)
	for _, name := range masks {
		delete(unmasked.Env, name)
	}
	return &unmasked
}
