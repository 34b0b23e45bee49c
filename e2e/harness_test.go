package e2e

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/check"
	"boxbuild/internal/kind/harness/harnesstest"
)

func TestAHarnessLikeThePinnedOnePassesAllTenCriteria(t *testing.T) {
	t.Parallel()
	repository := harnesstest.New(t, harnesstest.Throttle(2))
	repository.CommitStandIn()
	// No earlier run has left this commit in the cache.
	harness := repository.URL + "#" + repository.Commit(map[string]string{"run": rand.Text()})

	image := buildVariant(t, "--harness", harness)
	assert.Empty(t, image.Drift)
	assert.Contains(t, image.progress, "limits downloads")
	verifyPins(t, 0, "--harness", harness)

	report := checkReport(t, 0, rand.Text(), "--harness", harness)
	require.Len(t, report.Criteria, check.Count)
	for _, c := range report.Criteria {
		assert.Equal(t, check.Passed, c.Status, "%d. %s: %s", c.Number, c.Title, c.Detail)
	}

	// The label decides whether check expects the pinned harness's agent, skills and rules.
	asPinned := spoiledFrom(t, image.Ref, "true", "LABEL boxbuild.harness=pinned")
	assertOutcomes(t, checkReport(t, 0, rand.Text(), "--image", asPinned, "--only", "2"), check.Passed, map[int]string{2: "agent implementer"})
}
