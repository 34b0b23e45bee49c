package container

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/plan"
)

func TestTheGatewayGetsTheLoginsOfTheHostsIndexes(t *testing.T) {
	const index = "https://me:login@index.example/simple"
	file := filepath.Join(t.TempDir(), "pip.conf")
	require.NoError(t, os.WriteFile(file, []byte("[global]\nextra-index-url = /a/folder https://extra.example/simple\n"), 0o600))
	t.Setenv("PIP_CONFIG_FILE", file)
	t.Setenv("PIP_INDEX_URL", index)
	t.Setenv("PIP_EXTRA_INDEX_URL", "")
	require.NoError(t, os.Unsetenv("PIP_EXTRA_INDEX_URL"))
	known, err := HostIndexes()
	require.NoError(t, err)
	assert.Equal(t, []string{index, "https://extra.example/simple"}, known)
}

func TestTheGatewayAsksOnlyForTheKeyThatItsBoxWasGiven(t *testing.T) {
	for hasKey, want := range map[bool][]string{true: {"OPENAI_API_KEY"}, false: nil} {
		var asked []string
		e := egress{plan: plan.Network{Provider: plan.Provider{Name: "openai"}, RelaysProvider: true, HasKey: hasKey}}
		e.settings.Key = func(variable string) string {
			asked = append(asked, variable)
			return "a key"
		}
		require.NoError(t, e.open(nil))
		e.close()
		assert.Equal(t, want, asked)
	}
}
