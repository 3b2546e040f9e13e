package api

import (
	"go/ast"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/docs"
	"github.com/gpu-agent/gpu-agent/internal/explain"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestEveryFindingHasAConstantAndIsExplained(t *testing.T) {
	var explained []string
	for _, entry := range explain.Parse(docs.Findings) {
		explained = append(explained, entry.Code)
	}
	var declared []string
	for node := range ast.Preorder(parseFile(t, "../software/codes.go")) {
		constant, isConstant := node.(*ast.ValueSpec)
		if !isConstant {
			continue
		}
		name := constant.Names[0].Name
		code := testenv.Must(strconv.Unquote(constant.Values[0].(*ast.BasicLit).Value))
		declared = append(declared, code)
		if !strings.EqualFold(name, "Code"+strings.ReplaceAll(code, "-", "")) {
			t.Errorf("%s is not named after %q", name, code)
		}
		if !strings.HasPrefix(constant.Doc.Text(), name+" ") {
			t.Errorf("%s has no doc comment", name)
		}
	}
	slices.Sort(explained)
	slices.Sort(declared)
	testenv.Equal(t, "the codes in docs/findings.md", explained, declared)
}
