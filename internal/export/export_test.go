package export

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func TestSecretsAreKnownByNameOrByALogin(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"GITHUB_TOKEN", "x"}: true, {"db_password", "x"}: true, {"URL", "postgres://a:b@db/x"}: true, {"INDEX", "https://a https://token@b"}: true,
		{"URL", "postgresql://box@localhost/postgres"}: false, {"KEYBOARD", "us"}: false,
	} {
		assert.Equal(t, want, IsSecret(pair[0], pair[1]), pair)
	}
}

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
