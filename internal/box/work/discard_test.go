package work

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestADiscardNamesWorkThatTheHostDropped(t *testing.T) {
	w := Work{Status: Unapplied, Dropped: true}
	assert.Equal(t, "work that was applied but is no longer on any branch", w.unsavedWork())
	w.Left = []string{"the stash"}
	assert.Regexp(t, "on any branch, and work that was never applied: the stash$", w.unsavedWork())
}
