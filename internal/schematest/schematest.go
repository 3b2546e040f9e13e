// Package schematest holds the JSON outputs to the files in schemas/. Only tests import it.
//
// The published schemas allow members that a later release may add. This release must declare all that it
// writes, so here a member that is not declared is an error too.
package schematest

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// Status names the schema of /status.json.
const Status = "status"

const suffix = ".schema.json"

// outputs returns the schema of each output, by its name. Compiling holds each to the draft's own schema.
var outputs = sync.OnceValue(func() map[string]*jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schemas := map[string]*jsonschema.Schema{}
	for _, path := range testenv.Must(filepath.Glob(testenv.Repo("schemas", "*"+suffix))) {
		schemas[strings.TrimSuffix(filepath.Base(path), suffix)] = compiler.MustCompile(path)
	}
	return schemas
})

// Check fails the test unless a document fits the named schema.
func Check(t testing.TB, name, document string) {
	t.Helper()
	if err := new(Checker).Document(name, document); err != nil {
		t.Error(err)
	}
}

// CheckOutput fails the test if gpu-agent's arguments asked for JSON, and its output does not fit.
func CheckOutput(t testing.TB, args []string, stdout string) {
	t.Helper()
	if err := new(Checker).Output(args, stdout); err != nil {
		t.Error(err)
	}
}

// Checker validates documents, and notes which members it has seen. The zero value is ready.
type Checker struct {
	seen map[*jsonschema.Schema]bool
}

// Output validates what gpu-agent printed for some arguments, if they asked for JSON and it printed anything.
func (c *Checker) Output(args []string, stdout string) error {
	line := " " + strings.Join(args, " ") + " "
	spellings := []string{" -o json ", " -ojson ", " -o=json ", " --output json ", " --output=json "}
	asksForJSON := slices.ContainsFunc(spellings, func(flag string) bool { return strings.Contains(line, flag) })
	if !asksForJSON || stdout == "" {
		return nil
	}
	name := args[0]
	switch {
	case name == "placement" && strings.Contains(line, " --device-class"):
		name = "placement-device-class"
	case name == "placement":
		name = "placement-affinity"
	}
	if err := c.Document(name, stdout); err != nil {
		return fmt.Errorf("gpu-agent %q: %w", args, err)
	}
	return nil
}

// Document validates a document against the named schema.
func (c *Checker) Document(name, document string) error {
	schema := outputs()[name]
	if schema == nil {
		return fmt.Errorf("there is no schemas/%s%s", name, suffix)
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
	if err != nil {
		return err
	}
	if err := schema.Validate(value); err != nil {
		return err
	}
	if c.seen == nil {
		c.seen = map[*jsonschema.Schema]bool{}
	}
	return c.visit(schema, value)
}

// visit notes the members in a valid value, and refuses those that are not declared.
func (c *Checker) visit(schema *jsonschema.Schema, value any) error {
	if schema.Ref != nil {
		return c.visit(schema.Ref, value)
	}
	var errs []error
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			errs = append(errs, c.visit(schema.Items2020, element))
		}
	case map[string]any:
		for name, member := range value {
			declared := declaration(schema, name)
			if declared == nil {
				return fmt.Errorf("%s does not declare %q", place(schema), name)
			}
			c.seen[declared] = true
			errs = append(errs, c.visit(declared, member))
		}
	}
	return errors.Join(errs...)
}

// declaration returns the schema of an object's member, or nil. A map, such as the labels, has one for all.
func declaration(object *jsonschema.Schema, name string) *jsonschema.Schema {
	if forAll, isMap := object.AdditionalProperties.(*jsonschema.Schema); isMap {
		return forAll
	}
	return object.Properties[name]
}

// place returns where a schema is written, as in "list.schema.json#/properties/gpus".
func place(schema *jsonschema.Schema) string {
	file, pointer, _ := strings.Cut(schema.Location, "#")
	return filepath.Base(file) + "#" + pointer
}

// Unseen returns the places of the declared members that no document has had.
func (c *Checker) Unseen() []string {
	unseen := map[string]bool{}
	eachSchema(func(schema *jsonschema.Schema) {
		for _, member := range schema.Properties {
			if !c.seen[member] {
				unseen[place(member)] = true
			}
		}
	})
	return slices.Sorted(maps.Keys(unseen))
}

// Undescribed returns the places of the members that have no description, nor refer to one.
func Undescribed() []string {
	undescribed := map[string]bool{}
	eachSchema(func(schema *jsonschema.Schema) {
		for _, member := range schema.Properties {
			if member.Description == "" && (member.Ref == nil || member.Ref.Description == "") {
				undescribed[place(member)] = true
			}
		}
	})
	return slices.Sorted(maps.Keys(undescribed))
}

// Enums returns the sorted values of every enum of strings, by its place.
func Enums() map[string][]string {
	enums := map[string][]string{}
	eachSchema(func(schema *jsonschema.Schema) {
		if schema.Enum == nil {
			return
		}
		var values []string
		for _, value := range schema.Enum.Values {
			if text, isText := value.(string); isText {
				values = append(values, text)
			}
		}
		if len(values) > 0 {
			enums[place(schema)] = slices.Sorted(slices.Values(values))
		}
	})
	return enums
}

// eachSchema visits every part of every output's schema. It may visit a shared one many times.
func eachSchema(visit func(*jsonschema.Schema)) {
	pending := slices.Collect(maps.Values(outputs()))
	for ; len(pending) > 0; pending = pending[1:] {
		schema := pending[0]
		if schema == nil {
			continue
		}
		visit(schema)
		pending = append(pending, schema.Ref, schema.Items2020)
		pending = slices.AppendSeq(pending, maps.Values(schema.Properties))
	}
}
