package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestANameFindsItsRowAndVersion(t *testing.T) {
	for name, want := range map[string]string{
		"": "opencode ", "opencode": "opencode ", "opencode@1": "opencode ", "opencode@v1.19.6": "opencode 1.19.6", "opencode@0.15.0": "opencode 0.15.0",
		"opencode@2": "opencode2 ", "opencode2": "opencode2 ", "opencode@2.2.4": "opencode2 2.2.4", "claude": "claude ", "codex@0.1.0-rc.1": "codex 0.1.0-rc.1",
	} {
		a, version, err := Choice{Name: name}.Find()
		require.NoError(t, err)
		assert.Equal(t, want, a.Name+" "+version)
	}
	for reason, c := range map[string]Choice{
		"choose opencode, opencode2, claude, codex, gemini": {Name: "cluade"},
		`"claude@latest" needs an exact version`:            {Name: "claude@latest"},
		`"claude@" needs an exact version`:                  {Name: "claude@"},
		"not both":                                          {Name: "claude", Command: "a"},
		"no arguments":                                      {Command: "a --b"},
		`"~/../a" must be in the home folder`:               {Command: "a", State: []string{"~/../a"}},
		`"/etc" must be in the home folder`:                 {Command: "a", State: []string{"/etc"}},
	} {
		_, _, err := c.Find()
		assert.ErrorContains(t, err, reason)
	}
}

func FuzzAnImagesLabelsGiveItsAgent(f *testing.F) {
	for _, name := range Names() {
		f.Add(name, "", "")
	}
	f.Add("", "claude", "~/.config/a")
	f.Fuzz(func(t *testing.T, name, command, state string) {
		chosen, _, err := Choice{name, command, []string{state, state}}.Find()
		if err != nil {
			return
		}
		found, err := FromLabels(chosen.Labels())
		require.NoError(t, err)
		assert.Equal(t, chosen, found)
	})
}
