package files

import (
	"go.yaml.in/yaml/v3"
)

// DecodeYAML is [DecodeTOML] for YAML. An empty document leaves into as it is.
func DecodeYAML(text string, into any) error {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || document.IsZero() {
		return err
	}
	if countKeys(&document) > MaxKeys {
		return errTooManyKeys
	}
	return document.Decode(into)
}

func countKeys(n *yaml.Node) (keys int) {
	if n.Kind == yaml.MappingNode {
		keys = len(n.Content) / 2
	}
	for _, child := range n.Content {
		keys += countKeys(child)
	}
	return keys
}
