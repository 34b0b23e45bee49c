package mounts

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNoMountOpensWhatAnotherCloses(t *testing.T) {
	assert.Equal(t, []Mount{
		{Source: "/w/a/before", Target: "/workspace/a/before", ReadOnly: true},
		{Source: "/copy", Target: "/workspace/a", ReadOnly: true},
		{Source: "/w/a/after", Target: "/workspace/a/after", ReadOnly: true},
		{Source: "/w/ab", Target: "/workspace/ab"},
	}, Merge([]Mount{
		{Source: "/w/a/before", Target: "/workspace/a/before"},
		{Source: "/w/a", Target: "/workspace/a", ReadOnly: true},
		{Source: "/copy", Target: "/workspace/a"},
		{Source: "/w/a/after", Target: "/workspace/a/after"},
		{Source: "/w/ab", Target: "/workspace/ab"},
	}))
}

func TestAProtectedFileCannotBeMovedWithItsFolder(t *testing.T) {
	folders := Folders{{Source: "/w", Target: "/workspace"}}
	assert.Equal(t, []Mount{
		{Source: "/w/a", Target: "/workspace/a"},
		{Source: "/w/a/b", Target: "/workspace/a/b"},
		{Source: "/w/a/b/file", Target: "/workspace/a/b/file", ReadOnly: true},
	}, folders.Protect("/w/a/b/file"))
	assert.Empty(t, folders.Pins("/w/file"))
	assert.Empty(t, folders.Pins("/other/a/file"))
}
