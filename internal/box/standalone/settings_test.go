package standalone

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fetch/web"
)

func TestSettingsThatAreNotFullyUnderstoodAreRefused(t *testing.T) {
	const valid = `{"v":1,"relay":"box:1","network":{"mode":"allowlist"}}`
	with := func(old, changed string) string { return strings.Replace(valid, old, changed, 1) }
	path := filepath.Join(t.TempDir(), "settings")
	for content, want := range map[string]string{
		"\ufeff" + valid + "\r\n":                "",
		with(`"v":1`, `"more":1,"v":2`):          "they have version 2",
		with(`"v":1,`, ""):                       "no version",
		with(`"mode"`, `"deny":[],"mode"`):       `unknown field "deny"`,
		with(`"mode"`, `"open":true,"mode"`):     "routes of an open one",
		with(`"mode"`, `"sshAgent":true,"mode"`): "no ssh agent",
		with("allowlist", "other"):               "not a network mode",
		with("box:1", ":1"):                      "not HOST:PORT",
		valid + "}":                              "more text",
		"":                                       "EOF",
	} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		if _, err := readSettings(path); want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, want, content)
		}
	}
}

func TestKeysAreReadAsKubernetesProjectsThem(t *testing.T) {
	dir := t.TempDir()
	set := filepath.Join(dir, "..2027_01_01")
	require.NoError(t, os.Mkdir(set, 0o755))
	require.NoError(t, os.Symlink(filepath.Base(set), filepath.Join(dir, currentKeys)))
	logins := []web.Credential{{Prefix: "https://example.com/simple", Authorization: "Bearer login"}}
	keys := Keys(gateway.Credentials{Logins: logins, Values: map[string]string{
		"A": "secret\n", "B": "\ufeffsecret\r\n", "C": "\xff\xfes\x00e\x00c\x00r\x00e\x00t\x00\n\x00", "UNUSED": "\x00",
	}}, nil)
	for name, value := range keys {
		require.NoError(t, os.WriteFile(filepath.Join(set, name), []byte(value), 0o600))
	}
	in := inputs{settings: plan.GatewaySettings{Network: plan.Network{Routes: gateway.Routes{Secrets: []gateway.Secret{{Name: "A"}, {Name: "B"}, {Name: "C"}}}}}}
	require.NoError(t, in.readCredentials(dir))
	assert.Equal(t, map[string]string{"A": "secret", "B": "secret", "C": "secret", LoginsKey: keys[LoginsKey]}, in.keys)
	assert.Equal(t, logins, in.logins)
}

func TestBadKeysAreNotTakenAndNotQuoted(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, TakeKeys(dir, strings.NewReader(`{"A": "kept"}`)))
	for _, bad := range []string{"", "null", `["hunter2"]`, `{"A": hunter2}`, `{"../hunter2": "x"}`, `{"..data": "x"}`, `{"A": "` + strings.Repeat("x", maxKeys) + `"}`} {
		err := TakeKeys(dir, strings.NewReader(bad))
		require.Error(t, err, "%.40s", bad)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	keys, err := readKeys(dir, []string{"A", "B"})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"A": "kept"}, keys)
}
