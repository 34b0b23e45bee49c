package container

import (
	"cmp"
	"context"
	"os"
	"time"

	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/state"
)

// newLease returns the lease of a run, whose name its container gets.
func (e *Engine) newLease() (*state.Lease, error) { return e.State.NewRunLease(e.key()) }

// ReapOrphans removes the containers of runs whose process is gone, and completes their history.
func (e *Engine) ReapOrphans(ctx context.Context) {
	for lease := range e.State.Orphans(e.key()) {
		if ctx.Err() != nil {
			break
		}
		if err := e.removeOrphan(ctx, lease.Name()); err != nil {
			e.Warn("an earlier run left its box behind: %v", err)
			continue
		}
		lease.BoxGone()
	}
	// These were killed after their box had been removed.
	e.History().Reap(state.RunPrefix, func(name string) {
		entry, _ := e.History().Current(name)
		e.EndRecording(ctx, name, Ending{NeverStarted: entry != nil && entry.Container == "", Error: killed})
	})
}

func (e *Engine) removeOrphan(ctx context.Context, name string) error {
	end, err := e.orphanEnding(ctx, name)
	if err != nil {
		return err
	}
	if err := cmp.Or(e.EndServices(ctx, name, false), e.Remove(ctx, name), e.RemoveNetwork(ctx, name)); err != nil {
		return err
	}
	gitguard.RemoveView(e.State, name)
	_ = os.RemoveAll(e.State.Path(state.Relays, name))
	if end.ExitCode == nil && !end.At.IsZero() {
		end.At = time.Now() // It ran until its removal.
	}
	e.EndRecording(ctx, name, end)
	return nil
}
