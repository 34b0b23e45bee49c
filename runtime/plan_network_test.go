package runtime

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
)

// messagesOnly is an agent of one protocol.
var messagesOnly = agent.Agent{Name: "picky", Provider: "anthropic", Connections: []agent.Connection{
	{Protocol: provider.Messages, Env: map[string]string{"ITS_URL": "{root}"}},
}}

// planned plans a run on a host whose only keys are those of dotenv.
func planned(t *testing.T, a agent.Agent, n Network, dotenv string, assignments ...string) (*plan.Plan, plan.Payload) {
	t.Chdir(t.TempDir())
	for _, p := range provider.All {
		t.Setenv(p.KeyVariable, "")
	}
	require.NoError(t, os.WriteFile(".env", []byte(dotenv), 0o600))
	host, err := hostenv.Collect(t.Context(), hostenv.Options{Provider: n.Provider, Assignments: assignments})
	require.NoError(t, err)
	in := newPlanInput(plan.Run)
	in.spec.Network, in.spec.Env, in.spec.hostKeys, in.facts.Image.Agent = n, host.Env, host.Keys, a
	return in.plan(t)
}

func warningsOf(payload plan.Payload) []string {
	return convertSlice(payload.Warnings, fault.Message.String)
}

func TestOnlyTheChosenProvidersKeyEnters(t *testing.T) {
	var dotenv string
	for _, p := range provider.All {
		dotenv += p.KeyVariable + "=the-real-key-of-" + p.Name + "\n"
	}
	for _, p := range provider.All {
		n := Network{Mode: NetworkOpen, Provider: p.Name, ProviderURL: "https://models.example/v1"}
		_, payload := planned(t, agent.Default, n, "")
		assert.Regexp(t, `"`+p.Name+`":\{.*"baseURL":"https://models.example/v1"`, gateway.Env(payload.Env).Get(agent.Default.Settings.Variable))

		for _, n.Mode = range []NetworkMode{NetworkOpen, NetworkAllowlist, NetworkNone} {
			made, payload := planned(t, agent.Default, n, dotenv)
			assert.NotContains(t, strings.Join(payload.Env, " ")+made.Encode(), "the-real-key")
			assert.Equal(t, n.Mode != NetworkNone, payload.Credentials.Values[p.KeyVariable] == "the-real-key-of-"+p.Name)
			assert.Empty(t, payload.Warnings)
		}
	}

	_, payload := planned(t, messagesOnly, Network{Mode: NetworkOpen}, dotenv)
	assert.Equal(t, map[string]string{"ANTHROPIC_API_KEY": "the-real-key-of-anthropic"}, payload.Credentials.Values)
	assert.NotContains(t, strings.Join(payload.Env, " "), "OPENCODE_API_KEY")
	_, payload = planned(t, messagesOnly, Network{Mode: NetworkOpen, ProviderURL: "https://models.example/a"}, "", "OPENCODE_API_KEY=asked")
	assert.Subset(t, payload.Env, []string{"OPENCODE_API_KEY=asked", "ITS_URL=https://models.example/a"})
}

func TestAProblemWithAKeyTakesOneLine(t *testing.T) {
	for _, c := range []struct {
		n                     Network
		dotenv, assign, wants string
	}{
		{Network{}, "", "A=", "^$"},
		{Network{}, "OPENAI_API_KEY=\"open", "A=", "^$"},
		{Network{Provider: "ollama"}, "", "A=", "^$"},
		{Network{}, "ANTHROPIC_API_KEY=k", "A=", "^ANTHROPIC_API_KEY is not passed.*Network.Provider=anthropic$"},
		{Network{Provider: "google"}, "", "A=", "^GEMINI_API_KEY is not set.*$"},
		{Network{Mode: NetworkAllowlist}, "", "OPENAI_API_KEY=k", "^the box can read the real OPENAI_API_KEY:.*$"},
		{Network{Mode: NetworkAllowlist, Provider: "openai"}, "", "OPENAI_API_KEY=k", "^$"},
	} {
		_, payload := planned(t, agent.Default, c.n, c.dotenv, c.assign)
		assert.Regexp(t, c.wants, strings.Join(warningsOf(payload), "\n"))
	}
}

func TestAPairThatCannotWorkSaysWhy(t *testing.T) {
	_, err := plan.Provider{Name: "google"}.For(messagesOnly)
	require.ErrorIs(t, err, fault.ErrInvalid)
	assert.ErrorContains(t, err, "it speaks the protocol messages, and the provider gemini; choose opencode, anthropic, openrouter, ollama, custom")
	_, err = plan.Provider{Name: "custom"}.For(agent.Default)
	assert.ErrorContains(t, err, "give it with Network.ProviderURL")
}

func TestOpencodeIsHeldToAProviderOnlyIfOneWasChosen(t *testing.T) {
	for want, n := range map[string]Network{
		`["anthropic"]`:              {Provider: "anthropic"},
		`["openai"]`:                 {Provider: "openai", Mode: NetworkNone},
		`["ollama"]`:                 {Provider: "ollama", Mode: NetworkAllowlist},
		`["opencode","opencode-go"]`: {Provider: "opencode"},
		`["opencode"]`:               {ProviderURL: "https://models.example/v1"},
	} {
		_, payload := planned(t, agent.Default, n, "", agent.Default.Settings.Variable+`={"enabled_providers": ["other"]}`)
		assert.Contains(t, gateway.Env(payload.Env).Get(agent.Default.Settings.Variable), `"enabled_providers":`+want)
	}
	_, payload := planned(t, agent.Default, Network{Mode: NetworkAllowlist}, "")
	assert.NotContains(t, strings.Join(payload.Env, " "), "enabled_providers", "its own logins and settings choose")
}

func TestAnAllowlistLeavesNoSecretWithTheContainer(t *testing.T) {
	const key = "sk-secret-0123456789"
	in := newPlanInput(plan.Run)
	in.spec.Network = Network{Mode: NetworkAllowlist}
	in.spec.Env = map[string]string{
		"OPENCODE_API_KEY": key, "COPY": "Bearer " + key, "ALL_PROXY": "socks5://me:secret@proxy.example", "https_proxy": "http://me:secret@proxy.example",
	}
	in.withRegistry(gateway.SourcePython, "https://me:secret@index.example/simple")
	made, payload := in.plan(t)
	assert.Equal(t, key, payload.Credentials.Values[provider.Default.KeyVariable])
	assert.NotContains(t, strings.Join(payload.Env, " ")+made.Encode(), "secret")
}

func TestABoxThatWasGivenNoKeyGetsNone(t *testing.T) {
	in := newPlanInput(plan.Sandbox)
	in.spec.Network.Mode, in.facts.Keys = NetworkAllowlist, map[string]string{provider.Default.KeyVariable: "sk-of-this-process"}
	made, payload := in.plan(t)
	assert.False(t, made.Network.HasKey)
	assert.Empty(t, payload.Credentials.Values[provider.Default.KeyVariable]+gateway.Env(payload.Env).Get(provider.Default.KeyVariable))
}

func TestAnOpenNetworkWithNoKeyLeavesTheEnvironmentAlone(t *testing.T) {
	in := newPlanInput(plan.Run)
	in.spec.Network.Mode = NetworkOpen
	in.spec.Env = map[string]string{"https_proxy": "http://proxy.example"}
	made, payload := in.plan(t)
	assert.False(t, made.Network.NeedsGateway())
	assert.Equal(t, []string{"https_proxy=http://proxy.example"}, payload.Env)
}

func TestAProviderInTheUsersConfigIsNotOverriddenInSilence(t *testing.T) {
	in := newPlanInput(plan.Run)
	in.spec.Network.Mode = NetworkAllowlist
	in.spec.Env = map[string]string{"OPENCODE_API_KEY": "k", "OPENCODE_CONFIG_CONTENT": `{"provider":{"opencode":{"options":{"baseURL":"https://models.example"}}}}`}
	_, _, err := makePlan(in.spec, in.req, in.facts)
	require.ErrorIs(t, err, ErrInvalid)
	assert.ErrorContains(t, err, "Network.ProviderURL=https://models.example")
}

func TestTheForwarderTakesOnlyFreeTCPPorts(t *testing.T) {
	moved, routes := throughForwarder(planPorts([]Port{{Host: 1, Box: 80}, {Host: 2, Box: 80}, {Host: 3, Box: 80, UDP: true}, {Host: 4, Box: 31300}}))
	assert.Equal(t, planPorts([]Port{{Host: 1, Box: 31301}, {Host: 2, Box: 31301}, {Host: 3, Box: 80, UDP: true}, {Host: 4, Box: 31302}}), moved)
	assert.Equal(t, []string{"31301=80", "31302=31300"}, routes)

	var many []Port
	for port := range uint16(maxForwarded + 1) {
		many = append(many, Port{Host: port + 1, Box: port + 1})
	}
	moved, routes = throughForwarder(planPorts(many))
	assert.Len(t, routes, maxForwarded)
	assert.Equal(t, planPorts(many)[maxForwarded], moved[maxForwarded], "the rest are published directly")
}
