package container

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine"
	"boxbuild/internal/state"
	"boxbuild/internal/testbox/fakeengine"
)

func TestARepairThatIsCutShortResumesOnlyALaterStart(t *testing.T) {
	var paused atomic.Bool
	fake := fakeengine.Start(t, fakeengine.Options{Before: func(call string, w http.ResponseWriter, _ *http.Request) bool {
		if call != "pause" && call != "unpause" {
			return false
		}
		paused.Store(call == "pause")
		w.WriteHeader(http.StatusNoContent)
		return true
	}})
	client, err := engine.ConnectTo(t.Context(), fake.Host)
	require.NoError(t, err)
	defer func() { _ = client.Close() }()

	for cause, staysPaused := range map[error]bool{ErrEnded: false, context.Canceled: true} {
		box := &keptBox{e: &Engine{Client: client, State: state.Store(t.TempDir())}, id: "box"}
		box.found.ID = box.id
		ctx, cancel := context.WithCancelCause(t.Context())
		require.NoError(t, box.Pause(ctx))
		cancel(cause)
		box.leave(ctx)
		assert.Equal(t, staysPaused, paused.Load(), cause)
	}
}
