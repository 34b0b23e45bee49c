package container

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
)

// messagesOnly is an agent of one protocol.
var messagesOnly = agent.Agent{Name: "picky", Provider: "anthropic", Connections: []agent.Connection{
	{Protocol: provider.Messages, Env: map[string]string{"ITS_URL": "{root}"}},
}}

// planned makes a box for a host whose only keys are those of dotenv.
func planned(t *testing.T, a agent.Agent, n Network, dotenv string, assignments ...string) (*Blueprint, *egress) {
	t.Chdir(t.TempDir())
	for _, p := range provider.All {
		t.Setenv(p.KeyVariable, "")
	}
	require.NoError(t, os.WriteFile(".env", []byte(dotenv), 0o600))
	host, err := hostenv.Collect(t.Context(), hostenv.Options{Provider: n.Provider, Assignments: assignments})
	require.NoError(t, err)
	b := networkBlueprint(environ(host.Env)...)
	b.Agent, b.Spec.Env, b.Spec.hostKeys, n.PythonIndexes = a, host.Env, host.Keys, []string{}
	made, err := b.on(n)
	require.NoError(t, err)
	return b, made
}

func TestOnlyTheChosenProvidersKeyEnters(t *testing.T) {
	var dotenv string
	for _, p := range provider.All {
		dotenv += p.KeyVariable + "=the-real-key-of-" + p.Name + "\n"
	}
	for _, p := range provider.All {
		n := Network{Provider: p.Name, ProviderURL: "https://models.example/v1"}
		b, made := planned(t, agent.Default, n, dotenv)
		assert.False(t, made.needed())
		assert.Equal(t, "the-real-key-of-"+p.Name, gateway.Env(b.Config.Env).Get(p.KeyVariable))
		assert.NotContains(t, strings.ReplaceAll(strings.Join(b.Config.Env, " "), "the-real-key-of-"+p.Name, ""), "the-real-key")
		assert.Regexp(t, `"`+p.Name+`":\{.*"baseURL":"https://models.example/v1"`, gateway.Env(b.Config.Env).Get(agent.Default.Settings.Variable))

		n.Mode = NetworkAllowlist
		b, made = planned(t, agent.Default, n, dotenv)
		assert.NotContains(t, strings.Join(b.Config.Env, " ")+b.Config.Labels[networkLabel], "the-real-key")
		assert.Equal(t, "the-real-key-of-"+p.Name, made.settings.APIKey)
		assert.Empty(t, b.Warnings)
	}

	b, _ := planned(t, messagesOnly, Network{}, dotenv)
	assert.Contains(t, b.Config.Env, "ANTHROPIC_API_KEY=the-real-key-of-anthropic")
	assert.NotRegexp(t, "OPENCODE_API_KEY|ITS_URL", strings.Join(b.Config.Env, " "))
	b, _ = planned(t, messagesOnly, Network{ProviderURL: "https://models.example/a"}, dotenv, "OPENCODE_API_KEY=asked")
	assert.Subset(t, b.Config.Env, []string{"OPENCODE_API_KEY=asked", "ITS_URL=https://models.example/a"})
}

func TestWhatIsAmissWithAKeyTakesOneLine(t *testing.T) {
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
		b, _ := planned(t, agent.Default, c.n, c.dotenv, c.assign)
		assert.Regexp(t, c.wants, strings.Join(b.Warnings, "\n"))
	}
}

func TestAPairThatCannotWorkSaysWhy(t *testing.T) {
	_, err := ProviderFor(messagesOnly, Network{Provider: "google"})
	require.ErrorIs(t, err, fault.ErrInvalid)
	assert.ErrorContains(t, err, "it speaks the protocol messages, and the provider gemini; choose opencode, anthropic, openrouter, ollama, custom")
	_, err = ProviderFor(agent.Default, Network{Provider: "custom"})
	assert.ErrorContains(t, err, "give it with Network.ProviderURL")
}

func TestAMonitorGivesEachBoxItsOwnProvidersKey(t *testing.T) {
	b, _ := planned(t, agent.Default, Network{Provider: "openai", MaxTokens: 5}, "OPENAI_API_KEY=k")
	assert.Contains(t, b.Config.Labels[networkLabel], `"v":2`)
	t.Setenv("OPENAI_API_KEY", "for openai")
	for label, want := range map[string]string{
		b.Config.Labels[networkLabel]:           "for openai",
		`{"v":1,"mode":"allowlist","key":true}`: "for opencode",
		`{"v":1,"mode":"allowlist"}`:            "",
	} {
		resumed, err := resumeEgress(map[string]string{networkLabel: label}, Gateway{APIKey: "for opencode"})
		require.NoError(t, err)
		require.True(t, resumed.needed())
		p, err := provider.Find(resumed.plan.ProviderName)
		require.NoError(t, err)
		assert.Equal(t, want, resumed.key(p))
	}
}

func TestOpencodeIsHeldToAProviderOnlyIfOneWasChosen(t *testing.T) {
	for want, n := range map[string]Network{
		`["anthropic"]`:              {Provider: "anthropic"},
		`["openai"]`:                 {Provider: "openai", Mode: NetworkNone},
		`["ollama"]`:                 {Provider: "ollama", Mode: NetworkAllowlist},
		`["opencode","opencode-go"]`: {Provider: "opencode"},
		`["opencode"]`:               {ProviderURL: "https://models.example/v1"},
	} {
		b, _ := planned(t, agent.Default, n, "", agent.Default.Settings.Variable+`={"enabled_providers": ["other"]}`)
		assert.Contains(t, gateway.Env(b.Config.Env).Get(agent.Default.Settings.Variable), `"enabled_providers":`+want)
	}
	b, _ := planned(t, agent.Default, Network{Mode: NetworkAllowlist}, "")
	assert.NotContains(t, strings.Join(b.Config.Env, " "), "enabled_providers", "its own logins and settings choose")
}
