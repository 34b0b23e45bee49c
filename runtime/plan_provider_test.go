package runtime

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/provider"
)

func TestAnAgentsLoginIsAdmittedOnlyWithNoKey(t *testing.T) {
	for _, a := range agent.All {
		usual, err := provider.Find(a.Provider)
		require.NoError(t, err)
		made, payload := planned(t, a, Network{}, "")
		assert.Contains(t, made.Network.AgentLogin, strings.Split(usual.URL, "/")[2]+":443", a.Name)
		assert.False(t, made.Network.RelaysProvider, a.Name)
		assert.NotContains(t, strings.Join(payload.Env, " "), "31281", "its tokens must not be relayed")
		for _, entry := range made.Network.AgentLogin {
			assert.NoError(t, gateway.CheckAllow(entry))
			assert.Regexp(t, `^[\w.-]+:443$`, entry, "a tunnel to one host")
		}

		made, _ = planned(t, a, Network{}, usual.KeyVariable+"=the-real-key")
		assert.Empty(t, made.Network.AgentLogin, a.Name)
		assert.True(t, made.Network.RelaysProvider, a.Name)

		made, _ = planned(t, a, Network{Mode: NetworkOpen}, "")
		assert.False(t, made.Network.NeedsGateway(), a.Name)
	}
}

func TestATokenLimitRefusesAWayPastTheGateway(t *testing.T) {
	const key = "ANTHROPIC_API_KEY=k "
	for _, c := range []struct {
		agent     string
		mode      NetworkMode
		env, want string
	}{
		{"claude", "", "", "own login: set ANTHROPIC_API_KEY"},
		{"codex", NetworkOpen, "", "own login: set OPENAI_API_KEY"},
		{"claude", "", key + "CLAUDE_CODE_USE_BEDROCK=1", "with CLAUDE_CODE_USE_BEDROCK"},
		{"gemini", "", "GEMINI_API_KEY=k GOOGLE_GENAI_USE_VERTEXAI=true", "with GOOGLE_GENAI_USE_VERTEXAI"},
		{"claude", NetworkOpen, key + "OPENAI_API_KEY=other", "open box makes with OPENAI_API_KEY"},
		{"claude", "", key + "OPENAI_API_KEY=other CLAUDE_CODE_USE_VERTEX=0", ""},
		{"opencode", "", "", ""},
	} {
		in := newPlanInput(plan.Run)
		in.spec.Network, in.spec.Env, in.facts.Image.Agent = Network{Mode: c.mode, MaxTokens: 9}, map[string]string{}, agent.Choice{Name: c.agent}.Row()
		for pair := range strings.FieldsSeq(c.env) {
			name, value, _ := strings.Cut(pair, "=")
			in.spec.Env[name] = value
		}
		made, payload, err := makePlan(in.spec, in.req, in.facts)
		if c.want != "" {
			require.ErrorIs(t, err, ErrInvalid, c)
			assert.ErrorContains(t, err, c.want)
			continue
		}
		require.NoError(t, err, c)
		assert.True(t, made.Network.RelaysProvider)
		assert.Empty(t, made.Network.AgentLogin)
		confined := slices.ContainsFunc(payload.Env, func(pair string) bool { return strings.Contains(pair, "enabled_providers") })
		assert.Equal(t, c.agent == "opencode", confined)
	}
}

func TestTheUsersAddressForAProviderGetsNoKey(t *testing.T) {
	in := newPlanInput(plan.Run)
	in.facts.Image.Agent = agent.Choice{Name: "claude"}.Row()
	for address, want := range map[string]string{
		"http://host.docker.internal:4000": "http://localhost:4000", "https://me:secret@models.example": "ADDRESS",
	} {
		in.spec.Env = map[string]string{"ANTHROPIC_BASE_URL": address}
		_, payload := in.plan(t)
		assert.Equal(t, address, gateway.Env(payload.Env).Get("ANTHROPIC_BASE_URL"))

		in.spec.Env["ANTHROPIC_API_KEY"] = "k"
		_, _, err := makePlan(in.spec, in.req, in.facts)
		assert.ErrorContains(t, err, "add Network.ProviderURL="+want)
	}
}
