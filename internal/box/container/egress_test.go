package container

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/plan"
)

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
