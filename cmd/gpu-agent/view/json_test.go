package view

import (
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestJSONEscapesEveryControlCharacter(t *testing.T) {
	const name = "\x1b\x7f\u009b\u202e"
	const escaped = `"\u001b\u007f\u009b\u202e"`
	var whole strings.Builder
	testenv.Check(t, WriteJSON(&whole, name))
	testenv.Equal(t, "whole", whole.String(), escaped+"\n")

	var streamed strings.Builder
	stream := newJSONStream(&streamed)
	stream.object(func() { stream.member("path", name) })
	testenv.Check(t, stream.close())
	testenv.Equal(t, "streamed", streamed.String(), `{"path":`+escaped+"}\n")
}
