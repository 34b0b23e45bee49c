package build

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/buildkit/solve"
	"boxbuild/internal/cache"
	"boxbuild/internal/kind/harness"
	"boxbuild/internal/kind/harness/harnesstest"
	"boxbuild/llb"
	"boxbuild/pins"
)

func TestAHarnessRunsTheRealOpencodeAndStaysReproducible(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	// Each folder has a script of its own, so the step runs twice.
	installed := func() string {
		outcome, err := b.build(b.plan(harnessFolder(t, `set -e
			opencode debug config >/dev/null
			cd ~/.config/opencode
			opencode --version >version
			backup=backup-$(date +%Y%m%d-%H%M%S)
			mkdir "$backup" && cp version "$backup"`)))
		require.NoError(t, err)
		return b.sh(outcome.Platforms[0].Box.Ref, `cd ~/.config/opencode; cat version; find . | sort; tar --sort=name -c . | sha256sum`)
	}
	first := installed()
	assert.Equal(t, string(b.box.Opencode.Version), strings.Fields(first)[0])
	assert.Equal(t, first, installed())
}

func TestAHarnessThatFailsToInstallFallsBack(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	repository := harnesstest.New(t)
	word := rand.Text()
	b.box.Harness.Repository = repository.URL
	b.box.Harness.Commit = repository.Commit(map[string]string{"install.sh": "echo " + word + "; bash lib.sh || exit 3\n", "lib.sh": "set -o pipefail\r\n"})
	wanted := b.plan("pinned")

	err := b.fails(wanted)
	assert.ErrorContains(t, err, "install.sh exited with 3")
	assert.ErrorContains(t, err, "lib.sh has Windows (CRLF) line ends")
	assert.ErrorContains(t, err, "Choice.Fallback")

	b.fallback = true
	outcome, err := b.Image(t.Context(), b.options, b.plan("pinned")) // Other tests share this image, so it stays.
	require.NoError(t, err)
	built := outcome.Platforms[0].Box
	assert.Equal(t, pins.HarnessStarter, built.Pins.Harness.Kind)
	assert.Equal(t, []string{harness.Kind.Fallback.Drift}, built.Drift)
	assert.Regexp(t, "(?s)"+word+".*Falling back: "+harness.Kind.Fallback.Drift, strings.Join(b.notes, "\n"))
	last, _ := cache.LastFallback(wanted.Ref)
	assert.Equal(t, built.Ref, last.Ref)
}

func TestAnAlteredHarnessHasNoFallback(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	plan := b.plan(harnessFolder(t, "true"))
	err := b.solveTampered(plan, func(file llb.File, content *solve.Content) {
		if strings.HasPrefix(file.Name, "harness.") {
			*content = inMemory([]byte("other bytes"))
		}
	})
	require.ErrorContains(t, err, "bytes differ from its pin")
	assert.Equal(t, err, markStepError(err, []*Box{plan}))
}
