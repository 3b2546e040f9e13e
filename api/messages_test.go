package api

import (
	"go/ast"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/flaghint"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// commandLine matches a flag, one of our commands, or the placeholder of their usage lines.
var commandLine = regexp.MustCompile(`(^|[^\w-])--[a-z][a-z.-]*|` +
	`gpu-agent (list|scan|check|run|explain|attach|health|labels|serve|placement|diff|snapshot)\b( 1)?|ARTIFACT`)

// notOurs lists the matches that are no advice about our command line.
var notOurs = []string{
	"--offload-arch", "--no-offload-compress", // of the compiler
	"--clear-execstack",    // of patchelf
	"--sandbox",            // of apptainer
	"--appimage-extract",   // of an AppImage
	"gpu-agent snapshot 1", // the first line of a snapshot
}

func TestNoMessageOfTheLibraryNamesAFlag(t *testing.T) {
	for _, file := range linkedFiles(t) {
		for _, text := range stringsIn(t, file) {
			if text == "gpu-agent snapshot" { // the name of the format
				continue
			}
			for _, match := range commandLine.FindAllString(text, -1) {
				isMatch := func(other string) bool { return strings.HasSuffix(match, other) }
				if !slices.ContainsFunc(notOurs, isMatch) {
					t.Errorf("%s: %q names %q: use a constant of package phrase", file, text, match)
				}
			}
		}
	}
}

const phrasesFile = "../internal/phrase/phrase.go"

func TestTheCommandsNameAFlagForEveryPhrase(t *testing.T) {
	for _, phrase := range stringsIn(t, phrasesFile) {
		if wording := flaghint.Add(phrase + " x"); !commandLine.MatchString(wording) {
			t.Errorf("%q is shown as %q: give it a row in package flaghint", phrase, wording)
		}
	}
}

func TestAFileIsNotTakenForTheSubjectOfAWrongCall(t *testing.T) {
	for _, message := range []string{"the given root.so: no such file", "/opt/the given root: no such file"} {
		testenv.Equal(t, "an error", flaghint.Add(message), message)
	}
	const report = "fails: the given root will not load"
	testenv.Equal(t, "a report", flaghint.AddToReport(report), report)
}

func TestNoOtherMessageIsTakenForAPhrase(t *testing.T) {
	for _, file := range linkedFiles(t) {
		if strings.HasSuffix(file, strings.TrimPrefix(phrasesFile, "..")) {
			continue
		}
		for _, text := range stringsIn(t, file) {
			testenv.Equal(t, file, flaghint.Add(text), text)
		}
	}
}

// linkedFiles returns our source files that a program links if it imports the root package and archives.
// It lists their folders by itself, so that the go command does not reuse a result once a file is added.
func linkedFiles(t *testing.T) []string {
	const ourFolders = `{{if and .Module .Module.Main}}{{.Dir}}{{end}}`
	var files []string
	for _, folder := range goLines(t, "..", "list", "-deps", "-f", ourFolders, ".", "./archives") {
		files = append(files, testenv.Must(filepath.Glob(filepath.Join(folder, "*.go")))...)
	}
	return slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "_test.go") })
}

// stringsIn returns the string literals of a source file.
func stringsIn(t *testing.T, file string) []string {
	var texts []string
	for node := range ast.Preorder(parseFile(t, file)) {
		literal, isLiteral := node.(*ast.BasicLit)
		if isLiteral && literal.Kind == token.STRING {
			texts = append(texts, testenv.Must(strconv.Unquote(literal.Value)))
		}
	}
	return texts
}
