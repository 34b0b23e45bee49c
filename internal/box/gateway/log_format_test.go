package gateway

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The release 9bbc65d wrote the sample. Users' programs read old and new lines alike.
func TestTheLogKeepsTheReleasesFields(t *testing.T) {
	stored, err := os.ReadFile("testdata/format-1.jsonl")
	require.NoError(t, err)
	require.Contains(t, string(stored), `"tokens"`)
	for line := range strings.Lines(string(stored)) {
		var e entry
		require.NoError(t, json.Unmarshal([]byte(line), &e))
		assert.Equal(t, logVersion, e.Version)
		written, err := json.Marshal(&e)
		require.NoError(t, err)
		assert.JSONEq(t, line, string(written))
	}
}
