package lock

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/agent"
	"boxbuild/pins"
)

func TestTooNewNote(t *testing.T) {
	assert.Empty(t, TooNewNote(pins.Declaration{}, nil, time.Hour, "update %s"))
	held := []pins.Change{{Kind: pins.KindAgent, Pin: agent.Default.VersionPin, Old: "1.0.0", New: "1.1.0"}}
	assert.Equal(t, "opencode 1.1.0 is under 3 days old (min-age), so 1.0.0 was chosen; `update --fix agent:opencode@1.1.0` takes it now",
		TooNewNote(pins.Declaration{}, held, 72*time.Hour, "update %s"))
	assert.Regexp(t, "^held back 50 releases that are under 36 hours old .{0,90} 46 more; .*--fix", TooNewNote(pins.Declaration{}, slices.Repeat(held, 50), 36*time.Hour, "update %s"))
}
