package api

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func parseFile(t *testing.T, path string) *ast.File {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
	testenv.Check(t, err)
	return file
}

// goLines runs the go command in a folder, and returns the lines that it prints.
func goLines(t *testing.T, dir string, args ...string) []string {
	t.Helper()
	var log strings.Builder
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir = dir
	command.Stderr = &log
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, &log)
	}
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' })
}
