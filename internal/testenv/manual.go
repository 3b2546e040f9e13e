package testenv

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// CodeBlocks returns the fenced blocks in one section of a page of docs/, so that a test can run what
// the page says.
func CodeBlocks(t testing.TB, page, heading string) []string {
	t.Helper()
	text := string(Must(os.ReadFile(Repo("docs", page))))
	_, section, _ := strings.Cut(text, "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")

	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```[a-z]*\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no code under %q", page, heading)
	}
	return blocks
}
