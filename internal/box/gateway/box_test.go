package gateway

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
)

var settings = agent.Default.Settings

// allowlisted does to env what allowlist mode does.
func allowlisted(env *Env, address string) error {
	if err := env.UseProvider(agent.Default, at(address), true); err != nil {
		return err
	}
	return env.UseProxy(agent.Default)
}

func TestTheUsersOpencodeConfigIsKeptInOrder(t *testing.T) {
	env := Env{settings.Variable + "=\ufeff" + `{
		// The last rule that matches wins.
		"permission": {"bash": {"git *": "allow", "*": "ask"}},
		"provider": {"opencode": {"options": {"timeout": 1e3}}, "mine": {}},
		"instructions": ["mine.md",],
	} // the end`}
	setIn, _ := env.SetsProvider(agent.Default, at(""))
	assert.Empty(t, setIn)
	require.NoError(t, allowlisted(&env, ""))
	assert.Equal(t, `{"permission":{"bash":{"git *":"allow","*":"ask"}},`+
		`"provider":{"opencode":{"options":{"timeout":1e3,"baseURL":"http://`+providerAddr+`"}},"mine":{}},`+
		`"instructions":["mine.md","`+contract.AllowlistNotes+`"]}`, env.Get(settings.Variable))
	setIn, _ = env.SetsProvider(agent.Default, at(""))
	assert.Equal(t, settings.Variable, setIn)
	assert.FileExists(t, "../../../llb/rootfs"+contract.AllowlistNotes)
}

func TestABadOpencodeConfigIsNamedAndNotQuoted(t *testing.T) {
	for content, want := range map[string]string{
		`{"apiKey": secret}`:           "not valid JSON at line 1, column 12",
		`["secret"]`:                   `an object around "provider"`,
		`{"provider":"secret"}`:        `an object around "opencode"`,
		`{"instructions":"secret"}`:    "must be a list",
		strings.Repeat("[", 1_000_000): "over 128 KiB",
	} {
		err := allowlisted(&Env{settings.Variable + "=" + content}, "")
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestAProviderOnTheHostsLoopbackIsRenamed(t *testing.T) {
	var env Env
	require.NoError(t, env.UseProvider(agent.Default, at("http://localhost:8080/v1"), false))
	assert.Contains(t, env.Get(settings.Variable), `"baseURL":"http://host.docker.internal:8080/v1"`)
}

func TestOpencodeGoSharesTheKeyAndSoTheGateway(t *testing.T) {
	const want = `"opencode-go":{"options":{"baseURL":"http://` + providerAddr + siblingPrefix + `"}}`
	for _, c := range []struct {
		provider, key string
		offered       bool
	}{{"", realKey, true}, {"", "", false}, {"https://models.example/v1", realKey, false}} {
		var env Env
		env.HideKey(at("").KeyVariable, c.key)
		require.NoError(t, allowlisted(&env, c.provider))
		assert.Equal(t, c.offered, strings.Contains(env.Get(settings.Variable), want), c)
	}
}

func FuzzOpencodeConfig(f *testing.F) {
	for _, seed := range []string{"", "{}", `{"provider":1,"provider":{}}`, `{"instructions":[/**/]}`, `{"a":1,}//`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		env := Env{settings.Variable + "=" + content}
		if allowlisted(&env, "") != nil {
			return
		}
		value := json.RawMessage(env.Get(settings.Variable))
		for _, name := range []string{"provider", "opencode", "options", "baseURL"} {
			var object map[string]json.RawMessage
			require.NoError(t, json.Unmarshal(value, &object))
			value = object[name]
		}
		require.JSONEq(t, `"http://`+providerAddr+`"`, string(value))
	})
}
