package inspect_test

import (
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// importable is what a Python's stack holds, by paths below the folder of the test.
type importable struct{ Components, Problems []string }

func importableIn(t *testing.T, top string, mapped []string, importPath ...string) importable {
	libraries := map[string]string{}
	for _, name := range mapped {
		libraries[top+"/"+name] = ""
	}
	var folders []string
	for _, folder := range importPath {
		folders = append(folders, top+"/"+folder)
	}
	stack := testenv.Must(new(inspect.Reader).Interpreter(t.Context(), inspect.Options{}, libraries, folders))
	var got importable
	for _, c := range stack.Components {
		got.Components = append(got.Components, strings.TrimPrefix(c.Path, top+"/"))
	}
	for _, problem := range stack.Problems {
		got.Problems = append(got.Problems, strings.TrimPrefix(problem.Path, top+"/"))
	}
	return got
}

func TestWhatAPythonCanImport(t *testing.T) {
	code := specimen.Lib("", "gfx90a")
	top := tree{
		"project/a.abi3.so":        code,
		"project/own/__init__.py":  "",
		"project/own/libb.so":      code,
		"project/libleftover.so":   code,
		"project/data/libother.so": code,

		"site-packages/namespace/libc1.so": code,
		"site-packages/own/__init__.py":    "",
		"site-packages/own/libshadowed.so": code,
		"site-packages/own.libs/libits.so": code,

		"target/d-1.dist-info/RECORD": "",
		"target/d.libs/libd.so":       code,

		"elsewhere/libe.so":      code,
		"elsewhere/libunused.so": code,
	}.Dir(t)
	mapped := []string{"elsewhere/libe.so", "project/own/libb.so"}
	got := importableIn(t, top, mapped, "project", "missing", "site-packages", "target", "project")
	testenv.Equal(t, "stack", got, importable{Components: []string{
		"project/a.abi3.so", "project/own/libb.so", "site-packages/namespace/libc1.so", "target/d.libs/libd.so",
		"elsewhere/libe.so",
	}})
}

func TestAnEditableInstallationCountsWithItsSource(t *testing.T) {
	top := t.TempDir()
	record := func(folder, editable string) string {
		return `{"url": "file://` + top + "/" + folder + `", "dir_info": {"editable": ` + editable + `}}`
	}
	tree{
		"site-packages/a-1.dist-info/direct_url.json": record("my%20fork", "true"),
		"site-packages/b-1.dist-info/direct_url.json": record("copied", "false"),
		"site-packages/c-1.dist-info/direct_url.json": "{",

		"my fork/a/__init__.py": "",
		"my fork/a/liba.so":     specimen.Lib("", "gfx90a"),
		"copied/b/__init__.py":  "",
		"copied/b/libb.so":      specimen.Lib("", "gfx90a"),
	}.In(t, top)
	testenv.Equal(t, "stack", importableIn(t, top, nil, "site-packages"), importable{
		Components: []string{"my fork/a/liba.so"},
		Problems:   []string{"site-packages/c-1.dist-info/direct_url.json"},
	})
}

func TestALinkToAnImportedPackageDoesNotHideIt(t *testing.T) {
	top := tree{
		"project/ops":                    "-> ../site-packages/ops",
		"site-packages/ops/__init__.py":  "",
		"site-packages/ops/libk.so":      specimen.Lib("", "gfx90a"),
		"site-packages/ops.libs/libl.so": specimen.Lib("", "gfx90a"),
	}.Dir(t)
	got := importableIn(t, top, nil, "project", "site-packages")
	want := importable{Components: []string{"site-packages/ops/libk.so", "site-packages/ops.libs/libl.so"}}
	testenv.Equal(t, "stack", got, want)
}
