package eventlog

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/state"
)

// onApply makes l call seen before it applies an entry.
func onApply(l *Log[tally], seen func()) *Log[tally] {
	apply := l.Apply
	l.Apply = func(s *tally, e Entry) error { seen(); return apply(s, e) }
	return l
}

func TestAHundredWritersReplayEachEntryOnce(t *testing.T) {
	t.Parallel()
	const past, writers = 500, 100
	dir := t.TempDir()
	require.NoError(t, add(newLog(dir, nil), slices.Repeat([]Entry{entry("a", 1)}, past)...))
	var all sync.WaitGroup
	for range writers {
		all.Go(func() {
			// Each has a Log of its own, as a process has, and does a create and a start.
			applied := 0
			l := onApply(newLog(dir, nil), func() { applied++ })
			for range 2 {
				_, err := l.State(t.Context())
				assert.NoError(t, err)
				assert.NoError(t, add(l, entry("a", 1)))
			}
			assert.LessOrEqual(t, applied, past+2*writers)
		})
	}
	all.Wait()
	assert.Len(t, seqs(t, newLog(dir, nil), 0), past+2*writers)
}

func TestReplayingThePastHoldsNoLock(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, add(newLog(dir, nil), entry("a", 1), entry("a", 2)))
	var free []bool
	l := onApply(newLog(dir, nil), func() {
		unlock, err := state.Lock{Path: filepath.Join(dir, "lock"), KeepFile: true}.Try()
		if err == nil {
			unlock()
		}
		free = append(free, err == nil)
	})
	require.NoError(t, add(l, entry("a", 3)))
	assert.Equal(t, []bool{true, true, false}, free)
}

func TestALogThatWasReplacedIsReplayedAgain(t *testing.T) {
	l := newLog(t.TempDir(), nil)
	require.NoError(t, add(l, entry("a", 1)))
	require.NoError(t, os.RemoveAll(l.Dir))
	require.NoError(t, add(newLog(l.Dir, nil), entry("a", 2), entry("a", 3)))
	state, err := l.State(t.Context())
	require.NoError(t, err)
	assert.Equal(t, tally{2, 2*31 + 3}, state)
}
