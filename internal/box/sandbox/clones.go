package sandbox

import (
	"context"
	"errors"
	"strings"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/work"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

func (s *Sandboxes) blueprint(ctx context.Context, spec container.Spec, box *Sandbox) (*container.Blueprint, error) {
	if !box.Clone {
		return s.engine.Blueprint(ctx, spec, box.folders(), container.Gateway{})
	} else if len(box.Repos) == 0 {
		return nil, fault.Invalid("there is no repository to clone; name one, as in CreateOptions.Repos=api=./api")
	}
	var from []container.Folder
	for _, repo := range box.Repos {
		from = append(from, repo.folder())
	}
	return s.engine.CloneBlueprint(ctx, spec, from, container.Gateway{})
}

func (box *Sandbox) cloned() []Repo {
	if !box.Clone {
		return nil
	}
	return box.Repos
}

func mountClones(ctx context.Context, use *work.Use, b *container.Blueprint, box *Sandbox) error {
	for _, repo := range box.cloned() {
		if _, err := use.Mount(ctx, b, repo.folder(), box.WorkspaceID); err != nil {
			return err
		}
	}
	return nil
}

// protectWorktrees refuses to destroy a sandbox whose own volumes hold a clone's work, as after
// 'git worktree add ../fix'. It stops the sandbox first, which could otherwise add some.
func (s *Sandboxes) protectWorktrees(ctx context.Context, box *Sandbox) error {
	if !box.Clone {
		return nil
	}
	if _, err := s.stop(ctx, box, intent{Event: EventStopped, Reason: "to be destroyed"}, 0); s.warnIfDiskFull(err) != nil {
		return err
	}
	for _, repo := range box.Repos {
		left, err := s.clones.WorktreesIn(ctx, repo.Path, box.WorkspaceID, box.Volumes)
		switch {
		case errors.Is(err, fault.ErrNotFound):
		case errors.Is(err, fault.ErrUnavailable), err != nil && ctx.Err() != nil:
			return err
		case err != nil:
			return fault.Of(fault.ErrUnapplied, "sandbox %q is stopped, and stays: its clone of %s cannot be checked for worktrees (%w). To destroy it with all its work, pass DestroyOptions.DiscardWork",
				box.WorkspaceID, repo.Path, err)
		case len(left) > 0:
			return fault.Of(fault.ErrUnapplied, "sandbox %q is stopped, and stays, since work of its clone of %s would go with it: %s. Start it and commit there, or pass DestroyOptions.DiscardWork",
				box.WorkspaceID, repo.Path, text.Clean(strings.Join(left, "; ")))
		}
	}
	return nil
}

// releaseClones removes the clones of a sandbox that is gone. Only now can it be told
// whether they hold work, since until then the box could add some.
func (s *Sandboxes) releaseClones(ctx context.Context, box *Sandbox, force bool) {
	for _, repo := range box.cloned() {
		err := s.clones.Discard(ctx, repo.Path, box.WorkspaceID, work.DiscardOptions{Force: force}, nil)
		if err != nil && !errors.Is(err, fault.ErrNotFound) {
			s.engine.Warn("its clone of %s stays: %v. There, 'boxbuild work diff %s' shows the work, and 'apply' or 'discard' ends it", repo.Path, err, box.WorkspaceID)
		}
	}
}
