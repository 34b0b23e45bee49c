package harness

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind/harness/harnesstest"
)

func TestThrottlingIsWaitedOutAloud(t *testing.T) {
	t.Parallel()
	r, old, _ := history(t, harnesstest.Throttle(4))
	var warnings []string
	client := web.New(web.Options{Backoff: time.Millisecond, Warn: func(line string) { warnings = append(warnings, line) }})
	require.NoError(t, pinned(t, r.URL, old).Reach(t.Context(), client))
	assert.Equal(t, 1+4+1, r.Requests(), "throttling is not taken for a refusal of the commit")
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "limits downloads")
}

func TestLastingThrottlingNamesAFixThatWorks(t *testing.T) {
	t.Parallel()
	r, old, _ := history(t, harnesstest.Throttle(math.MaxInt64))
	options := web.Options{Backoff: time.Millisecond, Patience: 50 * time.Millisecond}
	err := pinned(t, r.URL, old).Reach(t.Context(), web.New(options))
	assert.ErrorContains(t, err, "limits downloads without a login")
	assert.ErrorContains(t, err, "~/.netrc")

	options.Credentials = []web.Credential{{Prefix: r.Server.URL, Authorization: web.Basic("me", "token")}}
	assert.NoError(t, pinned(t, r.URL, old).Reach(t.Context(), web.New(options)))
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	r, old, _ := history(t)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if rest, renamed := strings.CutPrefix(req.RequestURI, "/renamed"); renamed {
			http.Redirect(w, req, r.URL+rest, http.StatusMovedPermanently)
			return
		}
		_, _ = io.WriteString(w, "<!DOCTYPE html><title>Sign in</title>")
	}))
	defer other.Close()
	client := web.New(web.Options{})
	assert.NoError(t, pinned(t, r.URL+"/", old).Reach(t.Context(), client))
	assert.NoError(t, pinned(t, other.URL+"/renamed", old).Reach(t.Context(), client))
	assert.ErrorContains(t, pinned(t, other.URL+"/portal", old).Reach(t.Context(), client), "sign-in page")
}

func TestACommitThatWasPushedOverIsGone(t *testing.T) {
	t.Parallel()
	r, old, tip := history(t)
	r.Git("reset", "--hard", old)
	err := pinned(t, r.URL, tip).Reach(t.Context(), web.New(web.Options{}))
	assert.ErrorContains(t, err, "no branch or tag leads to this commit")
}
