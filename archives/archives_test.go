package archives

import (
	"errors"
	"strings"
	"testing"

	gpuagent "github.com/gpu-agent/gpu-agent"
)

func TestAnOptionThatCannotBeUsedIsAnInvalidArgument(t *testing.T) {
	for subject, option := range map[string]Option{
		"the option for a mirror":   WithMirror("registry.example", ""),
		"the given CA file":         WithCAFile("no-such-file.pem"),
		"the option for plain HTTP": WithPlainHTTP("a/b"),
	} {
		_, err := gpuagent.Inspect(t.Context(), []string{t.TempDir()}, Read(Option{}, option))
		if !errors.Is(err, gpuagent.ErrInvalidArgument) || !strings.HasPrefix(err.Error(), subject) {
			t.Errorf("got %v, want an invalid argument that starts with %q", err, subject)
		}
	}
}
