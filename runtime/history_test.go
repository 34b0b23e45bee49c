package runtime

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/history"
	"boxbuild/internal/testbox/fakeengine"
)

func TestOnlyARunWhoseBoxStartedHasAnEntry(t *testing.T) {
	for failing, count := range map[string]int{"create": 0, "attach": 0, "start": 0, "wait": 1} {
		const value = "a-value-for-no-record"
		e, _, _ := connectFake(t, fakeengine.Options{Before: func(call string, w http.ResponseWriter, _ *http.Request) bool {
			if call == failing {
				http.Error(w, "cannot use "+value, http.StatusInternalServerError)
			}
			return call == failing
		}})
		opts := fakeRun(t)
		opts.Spec.Env = map[string]string{"PLAIN": value}
		_, err := e.Run(t.Context(), opts)
		require.Error(t, err, failing)
		entries, err := e.boxes.History().All(func(err error) { t.Error(err) })
		require.NoError(t, err)
		require.Len(t, entries, count, failing)
		for _, entry := range entries {
			assert.Equal(t, history.Ended, entry.Status)
			assert.Nil(t, entry.ExitCode)
			assert.Contains(t, entry.Error, "cannot use ${PLAIN}")
		}
	}
}
