package sandbox

import (
	"context"
	"errors"
	"strings"

	"boxbuild/internal/box/work"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

func (box *Sandbox) cloned() []Repo {
	if !box.Clone {
		return nil
	}
	return box.Repos
}

// protectWorktrees refuses to destroy a sandbox whose own volumes hold a clone's work, as after 'git worktree
// add ../fix'. It stops the sandbox first, so that no work is added after the check.
func (s *Sandboxes) protectWorktrees(ctx context.Context, box *Sandbox) error {
	if !box.Clone {
		return nil
	}
	_, err := s.stop(ctx, box, intent{Event: EventStopped, Reason: "to be destroyed"}, 0)
	if s.warnIfDiskFull(err) != nil {
		return err
	}
	for _, repo := range box.Repos {
		left, err := s.clones.WorktreesIn(ctx, repo.Path, box.WorkspaceID, box.Volumes)
		switch {
		case errors.Is(err, fault.ErrNotFound):
		case errors.Is(err, fault.ErrUnavailable), err != nil && ctx.Err() != nil:
			return err
		case err != nil:
			return fault.Of(fault.ErrUnapplied, "sandbox %q is stopped, and stays: its clone of %s cannot be checked for worktrees (%w). To destroy it with all its work, pass %s",
				box.WorkspaceID, repo.Path, err, fault.Field("DestroyOptions.DiscardWork"))
		case len(left) > 0:
			return fault.Of(fault.ErrUnapplied, "sandbox %q is stopped, and stays, since work in its clone of %s would be lost: %s. Start it and commit there, or pass %s",
				box.WorkspaceID, repo.Path, text.Clean(strings.Join(left, "; ")), fault.Field("DestroyOptions.DiscardWork"))
		}
	}
	return nil
}

// releaseClones removes the clones of a sandbox that is gone. Only now can they be
// checked for work, since until then the box could add some.
func (s *Sandboxes) releaseClones(ctx context.Context, box *Sandbox, force bool) {
	for _, repo := range box.cloned() {
		err := s.clones.Discard(ctx, repo.Path, box.WorkspaceID, work.DiscardOptions{Force: force}, nil)
		if err != nil && !errors.Is(err, fault.ErrNotFound) {
			s.engine.Warn("its clone of %s stays: %v. There, 'boxbuild work diff %s' shows the work, and 'apply' or 'discard' deals with it", repo.Path, err, box.WorkspaceID)
		}
	}
}
