package container

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/history"
	"boxbuild/internal/state"
	"boxbuild/internal/wait"
)

// orphanPatience is how long the removal of a volume waits for a killed run's container to go.
const orphanPatience = 10 * time.Second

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
	e.State.ReapLate(e.key(), func(name string) (bool, error) {
		if _, err := e.Client.ContainerInspect(ctx, name, client.ContainerInspectOptions{}); errdefs.IsNotFound(err) {
			return false, nil
		}
		return true, e.Remove(ctx, name)
	})
	// These were killed after their box had been removed.
	e.History().Reap(state.RunPrefix, func(name string) {
		entry, _ := e.History().Current(name)
		e.EndRecording(ctx, name, Ending{NeverStarted: entry != nil && !history.MayHaveStarted(entry), Error: killed})
	})
}

func (e *Engine) removeOrphan(ctx context.Context, name string) error {
	found, err := e.Client.ContainerInspect(ctx, name, client.ContainerInspectOptions{})
	if err != nil && !errdefs.IsNotFound(err) {
		return err
	}
	end := Ending{NeverStarted: true}
	// A power cut may have taken the container's ID from the entry.
	if entry, _ := e.History().Current(name); entry != nil && (err == nil || history.MayHaveStarted(entry)) {
		end = EndingOf(found.Container.State)
		// Another project may have come to a folder since the kill.
		end.Seen, end.Error = false, killed
	} else if errdefs.IsNotFound(err) {
		e.State.ExpectLate(e.key(), name)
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

// RemoveVolume removes a volume, if it exists. A killed run's container does not stand in
// the way, even while the engine is still making it or another process is removing it.
func (e *Engine) RemoveVolume(ctx context.Context, name string) error {
	for deadline := time.Now().Add(orphanPatience); ; {
		// Asked first, since the last orphan may go between the refusal and the question.
		orphans := e.State.HasOrphans(e.key())
		_, err := e.Client.VolumeRemove(ctx, name, client.VolumeRemoveOptions{})
		if errdefs.IsNotFound(err) {
			return nil
		}
		if !errdefs.IsConflict(err) || !orphans || time.Now().After(deadline) || !wait.For(ctx, 50*time.Millisecond) {
			return err
		}
		e.ReapOrphans(ctx)
	}
}
