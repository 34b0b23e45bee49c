package export

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func FuzzTextStaysText(f *testing.F) {
	f.Add("no\n---\n- a: \x1b\u0085 #")
	f.Fuzz(func(t *testing.T, text string) {
		require.Regexp(t, podName(), PodName(text))
		if written, err := encode(object{"a": quoted(text)}); err == nil {
			var read map[string]any
			require.NoError(t, yaml.Unmarshal(written, &read))
			require.Equal(t, map[string]any{"a": text}, read)
		}
	})
}
