package conda

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The set-up's installer shares source.py with the resolver, and mypy checks the resolver against that copy.
func TestTheSetUpHasTheResolversRattler(t *testing.T) {
	requirements, err := os.ReadFile("../../../scripts/tools/python.txt")
	require.NoError(t, err)
	for _, wheel := range rattlerWheels {
		assert.Contains(t, string(requirements), "--hash=sha256:"+wheel.SHA256, wheel.File)
	}
}
