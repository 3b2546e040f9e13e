package main

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// pages goes to the top of the repository, and returns the pages of the manual.
func pages(t *testing.T) []string {
	t.Setenv("COLUMNS", "")
	t.Chdir(testenv.Repo())
	return append(testenv.Must(filepath.Glob("docs/*.md")), "README.md", "CONTRIBUTING.md", "SECURITY.md")
}

// captures returns the first group of each match.
func captures(pattern, text string) []string {
	var all []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func TestExamplesShowRealOutput(t *testing.T) {
	consoleBlock := regexp.MustCompile("(?s)```console\n.*?```")
	for _, page := range pages(t) {
		text := consoleBlock.ReplaceAllStringFunc(specimen.Read(t, page), func(block string) string {
			return "```console\n" + replay(t, page, block) + "```"
		})
		testenv.Golden(t, page, text)
	}
}

const showStatus = "$ echo $?\n"

// replay runs the commands of a block, and returns them with their output. A command must exit
// with 0, unless "echo $?" follows it with another status. That status is the author's claim, so it
// is never written anew.
func replay(t *testing.T, page, block string) string {
	example := regexp.MustCompile(`(?m)^\$ (.*)\n(?:(?:[^$\n].*)?\n)*(?:` + regexp.QuoteMeta(showStatus) + `(\d+)\n)?`)
	var text strings.Builder
	for _, match := range example.FindAllStringSubmatch(block, -1) {
		line, statedStatus := match[1], match[2]
		_, args, _ := strings.Cut(line, "gpu-agent ")
		got := try(t, strings.Fields(args)...)
		if got.Out == "" {
			t.Errorf("%s: %s prints nothing", page, line)
		}
		text.WriteString("$ " + line + "\n" + got.Out)
		want := 0
		if statedStatus != "" {
			want = testenv.Must(strconv.Atoi(statedStatus))
			text.WriteString(showStatus + statedStatus + "\n")
		}
		testenv.Equal(t, page+": the exit status of "+line, got.Status, want)
	}
	return text.String()
}

// Examples that need a cluster, a GPU or the reader's own files are held to the flags that exist.
func TestExamplesUseRealFlags(t *testing.T) {
	root := newRootCommand(&console{})
	texts := map[string]string{}
	for _, page := range pages(t) {
		texts[page] = specimen.Read(t, page)
	}
	for _, command := range root.Commands() {
		texts["the help of "+command.Name()] = command.Example
	}
	for source, text := range texts {
		for _, line := range captures("(?m)(?:^ *|`|\\$\\()gpu-agent ([a-z]+ -[^`)#\n]*)", text) {
			command, _, _ := root.Find(strings.Fields(line)[:1])
			for _, name := range captures(` --([a-z.-]+)`, line) {
				if command.Flag(name) == nil {
					t.Errorf("%s: gpu-agent %s: there is no --%s", source, line, name)
				}
			}
		}
	}
}

// anchorsOf returns the anchors that GitHub gives to the headings of a page.
func anchorsOf(text string) []string {
	punctuation := regexp.MustCompile(`[^\w -]`)
	var anchors []string
	for _, heading := range captures(`(?m)^#+ (.*)`, text) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		text := specimen.Read(t, page)
		for _, link := range captures(`\]\(([^):]+)\)`, text) {
			file, anchor, _ := strings.Cut(link, "#")
			target := text
			if file != "" {
				target = specimen.Read(t, filepath.Join(filepath.Dir(page), file))
			}
			if anchor != "" && !slices.Contains(anchorsOf(target), anchor) {
				t.Errorf("%s: no heading for %s", page, link)
			}
		}
		for _, path := range captures("`([a-z0-9./]+/[a-z_]+\\.(?:go|yaml|json))`", text) {
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestEveryLimitIsStated(t *testing.T) {
	t.Chdir(testenv.Repo())
	units := map[string]uint64{"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
	row := regexp.MustCompile("\\| ([0-9,]+) ?(.iB)? \\| `(\\w+)`")
	stated := map[string]uint64{}
	for _, match := range row.FindAllStringSubmatch(specimen.Read(t, "docs/limits.md"), -1) {
		number, unit, name := match[1], match[2], match[3]
		stated[name] = testenv.Must(strconv.ParseUint(strings.ReplaceAll(number, ",", ""), 10, 64)) * units[unit]
	}
	testenv.Equal(t, "limits", stated, constantsIn("internal/limits/limits.go"))
}

func constantsIn(path string) map[string]uint64 {
	files := token.NewFileSet()
	file := testenv.Must(parser.ParseFile(files, path, nil, 0))
	// The constants need none of the file's imports, so the errors about those do not matter.
	config := types.Config{Error: func(error) {}}
	pkg, _ := config.Check("limits", files, []*ast.File{file}, nil)
	values := map[string]uint64{}
	for _, name := range pkg.Scope().Names() {
		if c, ok := pkg.Scope().Lookup(name).(*types.Const); ok {
			values[name], _ = constant.Uint64Val(c.Val())
		}
	}
	return values
}
