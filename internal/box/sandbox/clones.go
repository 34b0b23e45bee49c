package sandbox

import (
	"context"
	"errors"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/fault"
	"boxbuild/internal/box/work"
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

func (s *Sandboxes) mountClones(ctx context.Context, b *container.Blueprint, box *Sandbox) error {
	for _, repo := range box.cloned() {
		if _, err := s.clones.Mount(ctx, b, repo.folder(), box.WorkspaceID); err != nil {
			return err
		}
	}
	return nil
}

// releaseClones removes the clones of a sandbox that is gone. Only now can it be told
// whether they hold work, since until then the box could add some.
func (s *Sandboxes) releaseClones(ctx context.Context, box *Sandbox, force bool) {
	for _, repo := range box.cloned() {
		err := s.clones.Discard(ctx, repo.Path, box.WorkspaceID, work.DiscardOptions{Force: force})
		if err != nil && !errors.Is(err, fault.ErrNotFound) {
			s.engine.Warn("its clone of %s stays: %v. There, 'boxbuild work diff %s' shows the work, and 'apply' or 'discard' ends it", repo.Path, err, box.WorkspaceID)
		}
	}
}
