package nodelabel

import (
	"maps"
	"slices"
	"strings"
)

// stackPrefix starts the key of a stack's verdict.
const stackPrefix = Prefix + "stack."

// Unread names the software that an agent is reading for the first time since it started.
type Unread struct {
	Stacks    []string // by name
	Installed bool     // the installed stacks, whose names are not known yet
}

// Equal reports whether two values name the same software.
func (u Unread) Equal(other Unread) bool {
	return u.Installed == other.Installed && slices.Equal(u.Stacks, other.Stacks)
}

// Inherit returns the labels that are wanted, with an earlier agent's verdicts on the unread software.
// So a restart changes no label. Verdicts that were given for another class of GPUs are not taken.
func (u Unread) Inherit(have map[string]string, want Labels) Labels {
	if want[ClassKey] == "" || want[ClassKey] != have[ClassKey] {
		return want
	}
	labels := maps.Clone(want)
	for key, verdict := range have {
		_, isWanted := want[key]
		mayBeInstalled := u.Installed && !isWanted && strings.HasPrefix(key, stackPrefix)
		if mayBeInstalled || u.hasKey(key) {
			labels[key] = verdict
		}
	}
	return labels
}

func (u Unread) hasKey(key string) bool {
	return slices.ContainsFunc(u.Stacks, func(name string) bool { return validKey(stackPrefix+name) == key })
}
