package view

import (
	"bufio"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestWrap(t *testing.T) {
	for text, want := range map[string][]string{
		"fits well":                 {"fits well"},
		"one two three four":        {"one two", "three", "four"},
		"/a/path/that/is/long ends": {"/a/path/that/is/long", "ends"},
		"/a/path/that/is/long":      {"/a/path/that/is/long"},
	} {
		testenv.Equal(t, text, wrap(text, 9, 6), want)
	}
}

func TestANameBecomesNoLinkOrMentionInMarkdown(t *testing.T) {
	var d Document
	d.paragraph("www.a.example https://b.example @c")
	var text strings.Builder
	testenv.Check(t, d.WriteMarkdown(&text))
	testenv.Equal(t, "text", text.String(), `www\.a.example https\://b.example &#64;&#8203;c`+"\n")
}

func TestAWideTableKeepsTheEndsOfPaths(t *testing.T) {
	t.Setenv("COLUMNS", "")
	var d Document
	d.table([]string{"NAME", "EMPTY", "PATH"}, [][]string{{"k", "", strings.Repeat("/d", 60) + "/libk.so"}})
	var text strings.Builder
	testenv.Check(t, d.WriteText(&text))
	testenv.Equal(t, "table", text.String(), "  NAME  PATH\n  k     …d"+strings.Repeat("/d", 41)+"/libk.so\n")
}

func TestVerdictsAreColoured(t *testing.T) {
	var text strings.Builder
	out := textWriter{Writer: bufio.NewWriter(&text), width: Width, colour: true}
	out.block(block{kind: headingBlock, text: "fails: it loads on none, gfx90a: at-risk"})
	testenv.Check(t, out.Flush())
	testenv.Equal(t, "heading", text.String(),
		"\x1b[1;31mfails:\x1b[0m it loads on none, gfx90a: \x1b[1;33mat-risk\x1b[0m\n")
}

func TestWords(t *testing.T) {
	testenv.Equal(t, "ranges", ranges("D", []int{1, 2, 3, 5, 7, 8}), "D1-3 D5 D7-8")
	testenv.Equal(t, "one more", some([]string{"a", "b", "c"}, 2), "a, b, c")
	testenv.Equal(t, "two more", some([]string{"a", "b", "c", "d"}, 2), "a, b and 2 more")
	testenv.Equal(t, "sizes",
		[]string{size(512 << 20), size(1008 << 20), size(1536 << 20)},
		[]string{"512 MiB", "1 GiB", "1.5 GiB"})
}
