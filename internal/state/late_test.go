package state

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALateContainerIsExpectedUntilItIsRemovedOrOverdue(t *testing.T) {
	s := Store(t.TempDir())
	lease, err := s.NewRunLease(engine)
	require.NoError(t, err)
	defer lease.Release()
	assert.False(t, s.HasOrphans(engine), "its owner lives")

	for _, name := range []string{"found", "missing", "overdue", "stuck"} {
		s.ExpectLate(engine, name)
	}
	long := time.Now().Add(-2 * lateLimit)
	for _, name := range []string{"overdue", "stuck"} {
		require.NoError(t, os.Chtimes(s.Path(runs, engine, latePrefix+name), long, long))
	}
	reap := func() (asked []string) {
		s.ReapLate(engine, func(name string) (bool, error) {
			asked = append(asked, name)
			if name == "stuck" {
				return true, errors.New("the engine is away")
			}
			return name == "found", nil
		})
		return asked
	}
	assert.ElementsMatch(t, []string{"found", "missing", "overdue", "stuck"}, reap())
	assert.ElementsMatch(t, []string{"missing", "stuck"}, reap())
	assert.True(t, s.HasOrphans(engine))
	assert.False(t, s.HasOrphans("another"))
}
