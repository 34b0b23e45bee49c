package sandbox

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/detached"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/plan"
)

// beginRecording completes the description of a sandbox in entry, and adds that. The caller holds the lock.
func (s *Sandboxes) beginRecording(ctx context.Context, box *Sandbox, found *api.InspectResponse, p *plan.Plan, entry history.Entry) error {
	entry.Sandbox, entry.Box, entry.Container, entry.Watched = box.WorkspaceID, box.ID, box.ContainerID, len(p.Workspace.Folders) > 0
	if entry.Command == nil {
		entry.Command = container.MaskOf(found.Config).Command(p.Command)
	}
	entry.Folders = []history.Folder{}
	for _, repo := range box.cloned() {
		entry.Clone, entry.Folders = box.WorkspaceID, append(entry.Folders, history.Folder{Path: repo.Path})
	}
	container.Describe(&entry, p)
	s.engine.History().TrimIfDue()
	s.engine.RecordPackages(ctx, p.ImageID, box.Runtime)
	if err := s.engine.BeginRecording(ctx, &entry); err != nil {
		return err
	}
	err := s.engine.Checkpoint(ctx, &entry, detached.Scope(s.engine.State, box.ID, p))
	// A running sandbox needs its entry even if the checkpoint failed.
	if err != nil && !alive(found.State.Status) {
		s.engine.EndRecording(ctx, box.ID, container.Ending{NeverStarted: true})
	}
	return err
}

// recordAttach ends a running sandbox's entry, and begins that of an attach.
func (s *Sandboxes) recordAttach(ctx context.Context, workspaceID string, command []string, env map[string]string) error {
	_, err := s.change(ctx, workspaceID, func(box *Sandbox) (*Sandbox, error) {
		found, err := s.container(ctx, box.ContainerID)
		if err != nil {
			return nil, err
		} else if found == nil || !box.Running {
			return nil, notRunning(box)
		}
		mask := container.MaskOf(found.Config)
		for name, value := range env {
			mask.Add(name, value)
		}
		s.engine.EndRecording(ctx, box.ID, container.Ending{At: time.Now(), Seen: true, Continues: true})
		p, err := s.planOf(ctx, box, found)
		if err != nil {
			return nil, err
		}
		return box, s.beginRecording(ctx, box, found, p, history.Entry{Kind: history.KindAttach, Command: mask.Command(command)})
	})
	return err
}

// endFailedStart completes the history entry of a start that failed. before is the container's state from before it.
func (s *Sandboxes) endFailedStart(ctx context.Context, box *Sandbox, before *api.InspectResponse, cause error) {
	end := container.Ending{At: time.Now(), Seen: true, Error: container.MaskOf(before.Config).Text(s.engine.Namer.Error(cause))}
	if now, _ := s.container(ctx, box.ContainerID); now != nil {
		end.NeverStarted = now.State.StartedAt == before.State.StartedAt
	}
	s.engine.EndRecording(ctx, box.ID, end)
}

// followHistory updates the history for the events that are about to be logged. found
// is nil if the container is gone. The caller holds the lock.
func (s *Sandboxes) followHistory(ctx context.Context, box *Sandbox, found *api.InspectResponse, begun intent, events []Event) {
	started := slices.ContainsFunc(events, func(e Event) bool { return e.Type == EventStarted })
	if started && begun.Event != EventStarted {
		s.engine.EndRecording(ctx, box.ID, container.Ending{Continues: true})
		entry := history.Entry{Kind: history.KindSandbox, Start: container.EngineTime(found.State.StartedAt)}
		p, err := s.planOf(ctx, box, found)
		if err == nil {
			err = s.beginRecording(ctx, box, found, p, entry)
		}
		if err != nil {
			s.engine.Warn("the history lacks the start of %s: %v", box.running().Name, err)
		}
	}
	if found != nil && alive(found.State.Status) || !s.engine.History().Knows(box.ID) {
		return
	}
	// The keeper may still revert a file.
	s.awaitKeeperExit(box)
	var end container.Ending
	var mask history.Mask
	if found != nil {
		end, mask = container.EndingOf(found.State), container.MaskOf(found.Config)
	}
	end.NeverStarted = found != nil && begun.Event == EventStarted && !started && !box.Running
	end.Seen = begun.Event != "" && time.Since(end.At) < container.CleanupTimeout
	if len(events) > 0 {
		last := events[len(events)-1]
		end.Error = mask.Text(last.Error)
		if begun.Event == EventStopped && last.Type == EventStopped {
			// The exit code would only reflect the stop's signal.
			end.ExitCode = nil
		}
	}
	s.engine.EndRecording(ctx, box.ID, end)
}

// endRecording completes the history entry of a sandbox that has ended by itself, or was
// stopped for reason. If a command is changing the sandbox, that command does this
// instead, since it knows the cause and can tell the user.
func (job *coversJob) endRecording(ctx context.Context, e *container.Engine, reason error) {
	if _, err := os.Stat(job.Intent); err == nil {
		return
	}
	ctx, cancel := container.CleanupContext(ctx)
	defer cancel()
	inspected, err := e.Client.ContainerInspect(ctx, job.ContainerID, client.ContainerInspectOptions{})
	found := inspected.Container
	end := container.Ending{At: time.Now()}
	if errdefs.IsNotFound(err) {
		end.Error = containerGone
	} else if err != nil || found.State == nil || alive(found.State.Status) {
		return
	} else {
		end = container.EndingOf(found.State)
	}
	end.Seen = true
	if reason != nil {
		end.Error = container.MaskOf(found.Config).Text(reason.Error())
	}
	e.EndRecording(ctx, job.Guard.ID, end)
}
