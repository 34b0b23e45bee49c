package projectfile

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	"github.com/pelletier/go-toml/v2"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/service"
	"boxbuild/internal/settings"
	"boxbuild/internal/testbox/manual"
	"boxbuild/pins"
)

const schemaPath = "../../../docs/boxbuild.schema.json"

var update = flag.Bool("update", false, "write the JSON Schema again")

func schema(t *testing.T) string {
	reflector := jsonschema.Reflector{
		FieldNameTag: "toml", Anonymous: true, DoNotReference: true, RequiredFromJSONSchemaTags: true,
		LookupComment: func(t reflect.Type, name string) string {
			if name == "" {
				return ""
			}
			field, _ := t.FieldByName(name)
			return field.Tag.Get("doc")
		},
	}
	s := reflector.ReflectFromType(fileType())
	// Editors' TOML support knows no later draft.
	s.Version, s.Title = "http://json-schema.org/draft-07/schema#", FileName

	for _, name := range slices.Sorted(maps.Keys(pins.Declared().Boxes)) {
		s.Properties.Value("base").Enum = append(s.Properties.Value("base").Enum, name)
	}
	for _, setting := range settings.Table {
		if key, found := s.Properties.Value("run").Properties.Get(setting.Key); found && setting.OnlyChoices {
			for _, choice := range setting.Choices {
				key.Enum = append(key.Enum, choice)
			}
		}
	}
	for _, name := range service.PresetNames() {
		preset := s.Properties.Value("services").AdditionalProperties.Properties.Value("preset")
		preset.Enum = append(preset.Enum, name)
	}
	s.Properties.Value("min-age").Pattern = agePattern
	packages := s.Properties.Value("packages")
	packages.Properties = jsonschema.NewProperties()
	for _, name := range Lists() {
		packages.Properties.Set(name, packages.AdditionalProperties)
	}
	packages.AdditionalProperties = jsonschema.FalseSchema
	agent := s.Properties.Value("agent")
	s.Properties.Set("agent", &jsonschema.Schema{Description: agent.Description, OneOf: []*jsonschema.Schema{{Type: "string"}, agent}})
	entries := s.Properties.Value("files")
	entries.AdditionalProperties = &jsonschema.Schema{OneOf: []*jsonschema.Schema{{Type: "string"}, entries.AdditionalProperties}}

	data, err := json.MarshalIndent(s, "", "  ")
	require.NoError(t, err)
	return string(data) + "\n"
}

func TestTheSchemaIsCurrent(t *testing.T) {
	if *update {
		require.NoError(t, os.WriteFile(schemaPath, []byte(schema(t)), 0o644))
	}
	committed, err := os.ReadFile(schemaPath)
	require.NoError(t, err)
	assert.Equal(t, schema(t), string(committed), "run `go generate ./internal/project/...`")
}

func TestTheSchemaAndTheProgramAgreeOnTheExamples(t *testing.T) {
	compiled, err := validator.NewCompiler().Compile(schemaPath)
	require.NoError(t, err)
	agree := func(text string, valid bool) {
		var document any
		require.NoError(t, toml.Unmarshal([]byte(text), &document), text)
		assert.Equal(t, valid, compiled.Validate(document) == nil, "the schema, on\n%s", text)
		_, err := declared(text)
		assert.Equal(t, valid, err == nil, "the program says %v, on\n%s", err, text)
	}

	agree(`agent = "claude@2.1.0"`, true)
	agree(`agent = {package = "npm:@scope/tool@1", command = "tool", state = ["~/.tool"]}`, true)
	agree(`agent = 3`, false)

	for _, page := range manual.Pages(t) {
		for _, block := range page.Blocks() {
			if block.Language == "toml" && page.Path != "docs/personal.md" {
				agree(block.Text, true)
			}
		}
	}
	examples, err := filepath.Glob("../../../examples/*/" + FileName)
	require.NoError(t, err)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		text, err := os.ReadFile(example)
		require.NoError(t, err)
		agree(string(text), true)
	}

	reference := manual.Read(t, "docs/project.md").Text
	for field := range reflect.TypeFor[Service]().Fields() {
		assert.Contains(t, reference, "`"+field.Tag.Get("toml")+"`")
	}
	// These are the examples that errors show.
	for table, fields := range map[string]reflect.Type{"run": settings.RunType(), "image": reflect.TypeFor[Image](), `files."/x"`: reflect.TypeFor[FileEntry]()} {
		for field := range fields.Fields() {
			agree("["+table+"]\n"+field.Tag.Get("toml")+" = "+field.Tag.Get("example"), true)
			assert.Contains(t, reference, "`"+field.Tag.Get("toml")+"`")
		}
	}
	for text := range strings.SplitSeq(`bse = 1;base = "arch";packages.gem = [];packages.apt = "jq";run.pids = "9";files."/x".uri = "";env.A = 1`, ";") {
		agree(text, false)
	}
}
