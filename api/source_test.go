package api

import (
	"go/ast"
	"go/parser"
	"go/token"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func parseFile(t *testing.T, path string) *ast.File {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
	testenv.Check(t, err)
	return file
}
