package pins_test

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind"
	"boxbuild/internal/lock"
	"boxbuild/internal/lock/golock"
	"boxbuild/pins"
)

func TestLockMatchesDeclaration(t *testing.T) {
	for _, problem := range problems() {
		t.Errorf("%s: run `make pins`", problem)
	}
}

// If reading and writing were not inverses, an idle relock would change bytes.
func TestLockRendersToItsOwnSource(t *testing.T) {
	files, err := golock.Render(pins.Locked())
	require.NoError(t, err)
	for name, rendered := range files {
		source, err := fs.ReadFile(pins.Source(), name)
		require.NoError(t, err)
		assert.True(t, string(rendered) == strings.ReplaceAll(string(source), "\r\n", "\n"), "%s is not as it would be generated: run `make pins`", name)
	}
}

func TestLookupNamesTheChoices(t *testing.T) {
	_, err := pins.Lookup("debian", pins.AMD64)
	assert.ErrorContains(t, err, pins.DefaultBox)
	_, err = pins.Lookup(pins.DefaultBox, "linux/riscv64")
	assert.ErrorContains(t, err, "linux/arm64")
}

func TestLookupHandsOutACopy(t *testing.T) {
	box, err := pins.Lookup(pins.DefaultBox, pins.AMD64)
	require.NoError(t, err)
	clear(box.Debs)
	clear(box.Packages[pins.StagePython])
	for _, wheel := range box.Devtools {
		clear(wheel.Requires)
	}
	clear(box.Devtools)
	assert.Empty(t, problems())
}

func problems() []kind.Problem {
	return append(lock.Check(pins.Declared(), pins.Locked()), golock.Damage(pins.Source(), pins.Locked())...)
}
