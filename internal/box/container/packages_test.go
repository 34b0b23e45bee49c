package container

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/history"
)

func TestAnImageThatDoesNotNameItsCondaPackagesIsNotFullyKnown(t *testing.T) {
	env := []string{"PATH=" + contract.CondaChosen + ":/usr/bin"}
	var current, released, squashed history.Contents
	addConda(&current, env, []string{"conda: links for interpreters", "conda: zlib 1.3.1, zstd 1.5.7", "conda: nodejs 22.1.0", "npm: prettier"})
	assert.Len(t, current.Packages, 3)
	assert.Empty(t, current.Unknown)

	addConda(&released, env, []string{"conda: 12 small packages (native)", "conda: nodejs 22.1.0"})
	assert.Len(t, released.Packages, 1)
	assert.NotEmpty(t, released.Unknown)

	addConda(&squashed, env, nil)
	assert.NotEmpty(t, squashed.Unknown)
}

func TestTheAgentIsRecordedOnce(t *testing.T) {
	stock := history.Contents{Packages: []history.Package{{Kind: "npm", Name: "opencode-linux-x64", Path: contract.Agent}}}
	addAgent(&stock, agent.Default, []string{"harness: starter", "opencode 1.2.3", "devtools: ruff 0.1"})
	assert.Equal(t, []history.Package{{Kind: history.KindAgent, Name: "opencode", Version: "1.2.3"}}, stock.Packages)

	for provider, count := range map[string]int{"own": 1, "own-cli": 2} {
		c := history.Contents{Packages: []history.Package{{Kind: "python", Name: provider, Version: "1"}}}
		addAgent(&c, agent.Agent{Name: "own", Command: "own"}, []string{"agent: own"})
		assert.Len(t, c.Packages, count, provider)
	}
}
