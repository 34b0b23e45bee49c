package doctor

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind/harness/harnesstest"
	"boxbuild/pins"
)

func TestTheHarnessIsAskedForAsABuildWould(t *testing.T) {
	open, throttled := harnesstest.New(t), harnesstest.New(t, harnesstest.Throttle(math.MaxInt64))
	commit := open.CommitStandIn()
	throttled.CommitStandIn()
	withLogin := strings.Replace(throttled.URL, "://", "://me:secret@", 1) + "#" + commit

	for _, c := range []struct {
		choice, repository, commit string
		status                     Status
		detail, fix                string
	}{
		{"", open.URL, commit, OK, open.URL, ""},
		{"", open.URL, strings.Repeat("1", 40), Failed, "no branch or tag", "Choice.Harness=starter"},
		{"", throttled.URL, commit, Failed, "limits downloads", "~/.netrc"},
		{withLogin, throttled.URL, commit, OK, throttled.URL, ""},
		{"", "file://" + t.TempDir(), commit, Failed, "no such repository", "Check the address"},
	} {
		client := web.New(web.Options{Backoff: time.Millisecond, Patience: 50 * time.Millisecond})
		got := examineHarness(t.Context(), client, c.choice, pins.Harness{Repository: c.repository, Commit: c.commit})
		assert.Equal(t, c.status, got.Status, got)
		assert.Contains(t, got.Detail, c.detail)
		assert.Contains(t, got.Fix, c.fix)
		assert.NotContains(t, got.Detail, "secret")
	}
}
