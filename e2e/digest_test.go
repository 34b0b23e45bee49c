package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// Any change to the image is a decision, and any machine must arrive at the same bytes.
func TestTheStarterBoxHasItsLiteralDigest(t *testing.T) {
	t.Parallel()
	if os.Getenv("BOXBUILD_TEST_RELOCKED") == "1" {
		t.Skip("this run has other .debs than the lock; scripts/test.sh says so at its end")
	}
	testbox.Image(t)
	const path = "testdata/starter-amd64.digest"
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	image := buildImage(t, imageCommand(t, nil, "--harness", "starter", "--platform", "linux/amd64"))
	assert.Equal(t, strings.TrimSpace(string(want)), image.ConfigDigest,
		"if the image was meant to change: echo %s >e2e/%s", image.ConfigDigest, path)
}
