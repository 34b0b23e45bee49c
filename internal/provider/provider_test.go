package provider

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestANameFindsItsRow(t *testing.T) {
	p, err := Find("custom:messages")
	require.NoError(t, err)
	assert.Equal(t, []Protocol{Messages}, p.Protocols)
	for name, want := range map[string]string{
		"antropic":    "choose opencode, anthropic, openai, google, openrouter, ollama, custom",
		"openai:chat": "there is no provider",
		"custom:soap": "one of chat, responses, messages, gemini",
	} {
		_, err := Find(name)
		assert.ErrorContains(t, err, want)
	}
}

func TestAnAddressGetsAVersionWhereTheProvidersClientsAddOne(t *testing.T) {
	for _, c := range [][3]string{
		{"anthropic", "https://a.example/claude/", "https://a.example/claude/v1"},
		{"anthropic", "https://a.example/v2", "https://a.example/v2"},
		{"google", "http://v1", "http://v1/v1beta"},
		{"opencode", "https://a.example", "https://a.example"},
	} {
		p, err := Find(c[0])
		require.NoError(t, err)
		assert.Equal(t, c[2], p.At(c[1]).URL)
	}
}

func FuzzSplitVersion(f *testing.F) {
	f.Add("https://a.example/v1beta/")
	f.Fuzz(func(t *testing.T, address string) {
		root, version := SplitVersion(address)
		assert.Equal(t, strings.TrimRight(address, "/"), strings.TrimSuffix(root+"/"+version, "/"))
	})
}
