package api

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const module = "github.com/gpu-agent/gpu-agent"

// promise says what is stable of a package. Constants go with their type.
type promise struct {
	path string
	// whole says that every exported name is stable.
	whole bool
	// names gives each stable function or type, with the type's stable fields and methods.
	names map[string]string
	// prefix starts the names of more stable constants.
	prefix string
}

// promises must only grow. A name that is added here can never be changed again.
var promises = []promise{
	{path: module, whole: true},
	{path: module + "/archives", whole: true},
	{path: module + "/compat", names: map[string]string{
		"Advice":          "Summary Env Easiest Commands",
		"ComponentReport": "Name Path Package Use Verdict Match Optional Code",
		"GPUReport":       "PCI Partition Name Target SeenAs Verdict Components Findings",
		"Key":             "",
		"Machine":         "Name Host Err Withheld Denied Key",
		"Match":           "",
		"Report":          "Name Verdict GPUs Findings Advice Blockers EveryGPU",
		"Verdict":         "OK",
	}},
	{path: module + "/isa", names: map[string]string{
		"Feature": "String",
		"Target":  "Processor SRAMECC XNACK String",
	}},
	{path: module + "/software", prefix: "Code", names: map[string]string{
		"Artifact":      "Name Digest DigestOf",
		"DigestSubject": "",
		"Finding":       "Code Path Message Transient",
		"Stack":         "Name Artifacts Problems Notes",
	}},
	{path: module + "/topology", names: map[string]string{
		"GPU": "PCI Partition RenderNode UUID Name State Reason Target ComputeUnits " +
			"Compute IsIntegrated MemoryBytes",
		"Host":  "GPUs",
		"State": "",
	}},
}

const heading = `# All that is stable in the Go API. docs/go.md says what that promises.
# A line may be added, and none may change or go. To write it anew: GPU_AGENT_UPDATE=1 go test ./api
`

func TestTheStableAPIIsAsListed(t *testing.T) {
	testenv.Golden(t, "stable.txt", heading+strings.Join(listStable(t), "\n")+"\n")
}

// A type that is not stable would let a stable name change its meaning.
func TestStableNamesMentionOnlyStableTypes(t *testing.T) {
	ourType := regexp.MustCompile(`\b(\w+)\.([A-Z]\w*)`)
	stable := []string{"context.Context", "gpuagent.Option"}
	for _, p := range promises {
		for name := range p.names {
			stable = append(stable, strings.TrimPrefix(p.path, module+"/")+"."+name)
		}
	}
	for _, line := range listStable(t) {
		for _, match := range ourType.FindAllStringSubmatch(line, -1) {
			isMember := token.IsExported(match[1])
			if !isMember && !slices.Contains(stable, match[0]) {
				t.Errorf("%s: %s is not stable", line, match[0])
			}
		}
	}
}

// listStable returns a line for each stable name, as the compiler sees it.
func listStable(t *testing.T) []string {
	compiled := map[string]string{}
	args := []string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", ".", "./archives"}
	for _, line := range goLines(t, "..", args...) {
		path, file, _ := strings.Cut(line, " ")
		compiled[path] = file
	}
	open := func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) }
	packages := importer.ForCompiler(token.NewFileSet(), "gc", open)

	var lines []string
	for _, p := range promises {
		pkg := testenv.Must(packages.Import(p.path))
		lines = append(lines, "", fmt.Sprintf("package %s // %q", pkg.Name(), p.path))
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); p.covers(object) {
				lines = append(lines, p.describe(object)...)
			}
		}
	}
	return lines
}

func (p promise) covers(object types.Object) bool {
	name := object.Name()
	if !object.Exported() {
		return false
	}
	if _, isConstant := object.(*types.Const); isConstant {
		if named, hasType := object.Type().(*types.Named); hasType {
			name = named.Obj().Name()
		}
	}
	_, isListed := p.names[name]
	return p.whole || isListed || (p.prefix != "" && strings.HasPrefix(name, p.prefix))
}

func (p promise) describe(object types.Object) []string {
	shortName := func(other *types.Package) string {
		if other == object.Pkg() {
			return ""
		}
		return other.Name()
	}
	switch object := object.(type) {
	case *types.Const:
		return []string{types.ObjectString(object, shortName) + " = " + object.Val().ExactString()}
	case *types.TypeName:
		return p.describeType(object, shortName)
	}
	return []string{types.ObjectString(object, shortName)}
}

// describeType describes a type, its fields and its methods. It looks through an alias.
func (p promise) describeType(object *types.TypeName, shortName types.Qualifier) []string {
	name := object.Name()
	isStable := func(member types.Object) bool {
		return member.Exported() && (p.whole || slices.Contains(strings.Fields(p.names[name]), member.Name()))
	}
	named := types.Unalias(object.Type()).(*types.Named)
	lines := []string{"type " + name + " " + types.TypeString(named.Underlying(), shortName)}
	if structure, isStruct := named.Underlying().(*types.Struct); isStruct {
		lines[0] = "type " + name + " struct"
		for field := range structure.Fields() {
			if isStable(field) {
				lines = append(lines, "\t"+types.ObjectString(field, shortName))
			}
		}
	}
	for method := range named.Methods() {
		if isStable(method) {
			lines = append(lines, "\t"+types.ObjectString(method, shortName))
		}
	}
	return lines
}
