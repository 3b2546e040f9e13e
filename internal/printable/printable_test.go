package printable_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/gpu-agent/gpu-agent/internal/printable"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestLines(t *testing.T) {
	got := printable.Lines([]byte("<p class=\"a\">é\x1b[2J\u202e\xff</p>\nnext\n"))
	testenv.Equal(t, "document", string(got), `<p class="a">é\x1b[2J\u202e\xff</p>`+"\nnext\n")
}

func FuzzJSON(f *testing.F) {
	f.Add("é\x1b\x7f\u009b\u202e\U000e0001\\")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?")
		escaped := printable.JSON(testenv.Must(json.Marshal(text)))
		if strings.ContainsFunc(string(escaped), func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("not printable: %q", escaped)
		}
		var decoded string
		testenv.Check(t, json.Unmarshal(escaped, &decoded))
		testenv.Equal(t, "decoded", decoded, text)
	})
}
