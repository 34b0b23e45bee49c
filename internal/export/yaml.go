package export

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"boxbuild/internal/fault"
)

// An object is a YAML mapping. Its keys are written sorted.
type object map[string]any

// set leaves out a value that is zero or empty.
func (o object) set(key string, value any) {
	v := reflect.ValueOf(value)
	if v.IsValid() && !v.IsZero() && (v.Kind() != reflect.Slice && v.Kind() != reflect.Map || v.Len() > 0) {
		o[key] = value
	}
}

// quoted is text of the user's. In double quotes it is a string to YAML 1.1 and
// 1.2 alike, and its control characters are escapes.
type quoted string

func (q quoted) MarshalYAML() (any, error) {
	if !utf8.ValidString(string(q)) {
		return nil, fault.Invalid("a variable, an argument or a path is not UTF-8, which YAML cannot carry; correct it")
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}

// literal keeps Kubernetes from expanding $(NAME), and Compose $NAME. Both read $$ as $.
func literal(text string) quoted { return quoted(strings.ReplaceAll(text, "$", "$$")) }

func literals(texts []string) (all []quoted) {
	for _, text := range texts {
		all = append(all, literal(text))
	}
	return all
}

func encode(documents ...object) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, document := range documents {
		if err := encoder.Encode(document); err != nil {
			return nil, fmt.Errorf("cannot export the box: %w", err)
		}
	}
	err := encoder.Close()
	return out.Bytes(), err
}
