package nodelabel

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/topology"
)

// Prefix starts the key of each of our own labels.
const Prefix = "gpu-agent/"

// The keys that placement relies on.
const (
	KeyTarget  = Prefix + "target"
	KeyCount   = Prefix + "count"
	KeySRAMECC = Prefix + "sramecc"
	KeyXNACK   = Prefix + "xnack"
	KeyState   = Prefix + "state"
)

// maxLength is that of the name or the value of a Kubernetes label.
const maxLength = 63

// Labels is a set of valid Kubernetes labels.
type Labels map[string]string

// set adds a label, unless its value is not known.
func (l Labels) set(key, value string) {
	value = Sanitize(value)
	if value == "" {
		return
	}
	l[validKey(key)] = value
}

func validKey(key string) string {
	prefix, name, _ := strings.Cut(key, "/")
	return prefix + "/" + Sanitize(name)
}

// Sanitize makes text fit for a label's name or value.
func Sanitize(text string) string {
	const notAtEnds = "-_."
	text = strings.Map(validOrDash, text)
	text = strings.TrimLeft(text, notAtEnds)
	text = text[:min(len(text), maxLength)]
	return strings.TrimRight(text, notAtEnds)
}

func validOrDash(r rune) rune {
	switch {
	case r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z', r >= '0' && r <= '9', r == '_', r == '.':
		return r
	}
	return '-'
}

// Lines returns the labels as sorted key=value lines.
func (l Labels) Lines() string {
	var b strings.Builder
	for _, key := range slices.Sorted(maps.Keys(l)) {
		b.WriteString(key + "=" + l[key] + "\n")
	}
	return b.String()
}

// ParseLines is the reverse of Lines. It skips the lines that hold no label of ours.
func ParseLines(text string) Labels {
	labels := Labels{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if Owns(key, true) {
			labels.set(key, value)
		}
	}
	return labels
}

// Labels returns the node's labels, with those of AMD's labeller if asked. A node with no AMD
// GPU has none, unless it ought to have a GPU.
func (s *State) Labels(amd bool) Labels {
	l := Labels{}
	if len(s.Host.GPUs) == 0 && s.HostErr == nil && s.Health.Expected == 0 {
		return l
	}
	l.set(KeyState, s.condition())
	for _, stack := range s.Stacks {
		l.set(stackPrefix+stack.Name, string(stack.Report.EveryGPU()))
	}
	// The other labels hold for every GPU, so they cannot be given while one may be missing.
	if s.HostErr != nil {
		return l
	}
	gpus := s.Host.ComputeGPUs()
	l.set(KeyCount, strconv.Itoa(len(gpus)))
	if len(gpus) > 0 {
		l.setHardware(gpus)
		l.set(ClassKey, ClassOf(s.Host))
	}
	if amd {
		l.setAMD(s.Host)
	}
	return l
}

// condition returns "ready", the gravest thing that is wrong, or "unknown".
func (s *State) condition() string {
	if s.HostErr != nil {
		return string(topology.Unreadable)
	}
	if s.Health.Status != health.Healthy {
		return cmp.Or(s.Health.Reason, health.ReasonUnknown)
	}
	if len(s.Host.GPUs) > 0 && len(s.Host.ComputeGPUs()) == 0 {
		return string(s.Host.GPUs[0].State)
	}
	return string(topology.Ready)
}
