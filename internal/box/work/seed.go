package work

import (
	"context"
	"errors"
	"io"
	"slices"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/warm"
	"boxbuild/internal/box/workspace"
)

// seed fills a new clone, and its state where the workspace's runs have prepared any.
func (c *Clones) seed(ctx context.Context, u *Use, repo *clone.Repo, r *record, box Box) error {
	// The record is saved first, so that a kill cannot leave a volume without one.
	if err := c.save(r); err != nil {
		return err
	}
	opts, folders, err := c.seedOptions(box.Withheld, repo.Dir)
	if err != nil {
		return err
	}
	opts.ID, r.Withheld = r.ID, box.Withheld.relativeTo(repo.Dir)
	var prepared *warm.Copy
	if box.Warm != nil {
		if prepared, err = box.Warm(r.owner(), folders); err != nil {
			return err
		}
	}
	if prepared == nil {
		r.Origin, err = repo.Seed(ctx, opts, c.volumeOf(r).runner(writable))
	} else {
		u.copies = append(u.copies, prepared)
		r.Origin, err = c.seedWarm(ctx, repo, r, opts, prepared)
	}
	if err != nil {
		return err
	}
	c.saveSurvey(r, clone.SurveyOf(r.Start))
	return c.save(r)
}

// seedOptions says what a new clone leaves out, and which of that a warm start may bring. It sets no ID.
func (c *Clones) seedOptions(withheld Withheld, dir string) (clone.SeedOptions, warm.Folders, error) {
	hidden, private, err := c.excluded(withheld, dir)
	if err != nil {
		return clone.SeedOptions{}, warm.Folders{}, err
	}
	folders := warm.Folders{Private: workspace.Outermost(slices.DeleteFunc(slices.Clone(private), workspace.IsPattern)), Hidden: hidden, Clone: true}
	for _, v := range workspace.BoxVenvs(dir) {
		if !mounts.Under(folders.Private, v.Name) {
			folders.Venvs, private = append(folders.Venvs, v), append(private, v.Name)
		}
	}
	return clone.SeedOptions{Hidden: hidden, Private: private, Warn: c.engine.Warn}, folders, nil
}

// seedWarm starts again without the copy if that fails, as when it fills the disk under git.
func (c *Clones) seedWarm(ctx context.Context, repo *clone.Repo, r *record, opts clone.SeedOptions, prepared *warm.Copy) (clone.Origin, error) {
	var failure error
	origin, err := repo.Seed(ctx, opts, func(ctx context.Context, script string, args []string, stdin io.Reader, _ io.Writer) error {
		failure = prepared.Run(ctx, r.task(script, args, container.Streams{Stdin: stdin}, writable))
		return failure
	})
	if !warm.CanDoWithout(ctx, failure) {
		return origin, err
	}
	if err := c.volumeOf(r).removeFiles(ctx); err != nil {
		return origin, errors.Join(failure, err)
	}
	if origin, err = repo.Seed(ctx, opts, c.volumeOf(r).runner(writable)); err == nil {
		prepared.WarnOfFailure(failure)
	}
	return origin, err
}
