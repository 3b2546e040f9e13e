package agent

import (
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestAStackThatComesBackIsNoticed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	software := Software{Stacks: map[string][]string{"app": {dir + "/venv"}}}
	reader := inspect.Reader{Remember: true}
	stacks := testenv.Must(software.Read(t.Context(), &reader))
	testenv.Equal(t, "problems", len(stacks[0].Problems), 1)
	testenv.Equal(t, "its name is watched", reader.EndPass()[dir]["venv"], true)
}
