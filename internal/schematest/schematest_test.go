package schematest

import (
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func listWith(gpu string) string {
	return `{"schema": 1, "version": "1.0", "gpus": [{` + gpu + `}]}`
}

const readyGPU = `"partition": 0, "state": "ready"`

func TestWhatDoesNotFitIsRefused(t *testing.T) {
	for document, want := range map[string]string{
		listWith(readyGPU + `, "colour": "red"`):     `does not declare "colour"`,
		listWith(readyGPU + `, "simds": 0`):          "minimum",
		listWith(`"partition": 0, "state": "sleep"`): "must be one of",
		listWith(`"partition": 0`):                   "missing property 'state'",
		"No AMD GPU.":                                "invalid character",
	} {
		err := new(Checker).Output([]string{"list", "-o", "json"}, document)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", document, err, want)
		}
	}
}

func TestThePublishedSchemasAllowLaterMembers(t *testing.T) {
	later := testenv.Must(jsonschema.UnmarshalJSON(strings.NewReader(listWith(readyGPU + `, "colour": "red"`))))
	testenv.Check(t, outputs()["list"].Validate(later))
	eachSchema(func(schema *jsonschema.Schema) {
		if allowed, isStated := schema.AdditionalProperties.(bool); isStated && !allowed {
			t.Errorf("%s allows no later member", place(schema))
		}
	})
}

func TestAMemberIsUnseenUntilADocumentHasIt(t *testing.T) {
	const simds = "common.schema.json#/$defs/gpu/properties/simds"
	var checker Checker
	testenv.Check(t, checker.Document("list", listWith(readyGPU)))
	testenv.Equal(t, "unseen before", slices.Contains(checker.Unseen(), simds), true)
	testenv.Check(t, checker.Document("list", listWith(readyGPU+`, "simds": 4`)))
	testenv.Equal(t, "unseen after", slices.Contains(checker.Unseen(), simds), false)
}

func TestEveryMemberIsDescribed(t *testing.T) {
	testenv.Equal(t, "members without a description", Undescribed(), nil)
}
