package work

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// DiscardOptions is documented as runtime.DiscardOptions.
type DiscardOptions struct {
	Force  bool
	Forget bool
}

// Discard removes a clone, with its history, caches and service data. If it holds
// unapplied work, consent is called, unless it is nil. No box can use the clone
// meanwhile, so only the work that was reported is lost.
func (c *Clones) Discard(ctx context.Context, dir, name string, opts DiscardOptions, consent func(unapplied error) bool) error {
	// The clones of a deleted repository can still be removed.
	repository := files.RealPath(dir)
	repo, noRepo := c.open(ctx, dir)
	if noRepo == nil {
		repository = repo.Dir
	}
	unlock, err := c.lock(ctx, repository, name)
	if err != nil {
		return err
	}
	defer func() { unlock() }()
	r, err := c.find(repository, name)
	if err != nil {
		return err
	}
	release, err := c.lockExclusive(r)
	if err != nil {
		return err
	}
	defer release()
	p := c.placeOf(r, readOnly)
	switch err = p.locate(ctx); {
	case errors.Is(err, errGone):
		err = nil
	case isElsewhere(err) && opts.Forget:
		return c.forget(ctx, repo, r)
	case isElsewhere(err):
		return fault.Errorf("%w. If that no longer exists, pass %s", err, fault.Field("DiscardOptions.Forget"))
	case err == nil:
		err = c.checkRemovable(ctx, r, p, opts.Force)
	}
	if errors.Is(err, fault.ErrUnapplied) && consent != nil {
		// The user may want to apply the work before answering.
		unlock()
		agreed := consent(err)
		relocked, lockErr := c.lock(context.WithoutCancel(ctx), repository, name)
		unlock = relocked
		if lockErr != nil {
			unlock = func() {}
			return lockErr
		} else if agreed {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	return c.remove(ctx, repo, r, p)
}

func (c *Clones) checkRemovable(ctx context.Context, r *record, p place, force bool) error {
	if p.unused() {
		return nil
	} else if err := p.checkFree(ctx); err != nil || force {
		return err
	}
	w, err := summarize(ctx, r, p)
	switch {
	case err != nil:
		return fault.Of(fault.ErrUnapplied, "the clone %s may hold work that was never applied (%s)", r.Name, c.engine.Namer.Error(err))
	case !w.Removable() && w.Running:
		return fault.Of(fault.ErrUnapplied, "the box %s is still running, and its clone holds %s", r.Name, w.unsavedWork())
	case !w.Removable():
		return fault.Of(fault.ErrUnapplied, "the clone %s holds %s", r.Name, w.unsavedWork())
	case w.Running:
		return fault.Of(fault.ErrUnapplied, "the box %s is still running, and what it does from now on would be lost", r.Name)
	}
	return nil
}

// unsavedWork describes what would be lost with a clone that is not removable.
func (w Work) unsavedWork() string {
	var kinds []string
	if w.Dropped {
		kinds = append(kinds, "work that was applied but is no longer on any branch")
	}
	named := slices.Concat(w.Left, w.Ignored)
	if w.Status == Unapplied && w.FilesChanged+w.Commits > 0 {
		named = slices.Insert(named, 0, w.Size())
	}
	if len(named) > 0 {
		kinds = append(kinds, "work that was never applied: "+text.Clean(strings.Join(named, "; ")))
	}
	return strings.Join(kinds, ", and ")
}

// Removable is documented as runtime.Work.Removable.
func (w Work) Removable() bool {
	return (w.Status == Unchanged || w.Status == Applied) && len(w.Left)+len(w.Ignored) == 0
}

// WorktreesIn describes the uncommitted work in the clone's worktrees that are in these
// volumes, and would be lost with them.
func (c *Clones) WorktreesIn(ctx context.Context, repository, name string, volumes []string) ([]string, error) {
	const folder, maxOutput = "/mnt/outside", 1 << 20
	r, err := c.find(repository, name)
	if err == nil {
		err = c.volumeOf(r).locate(ctx)
	}
	if err != nil {
		return nil, err
	}
	var beside []mounts.Mount
	for _, volume := range volumes {
		beside = append(beside, mounts.Mount{Volume: true, Source: volume, Target: folder + "/" + volume, ReadOnly: true, NoCopy: true})
	}
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, errors.New("reading it takes too long"))
	defer cancel()
	out, err := container.Capture(maxOutput, func(stdout, _ io.Writer) (container.Result, error) {
		return container.Result{}, clone.ListWorktreesIn(ctx, folder, c.volumeOf(r, beside...).runner(readOnly), stdout)
	})
	return strings.FieldsFunc(string(out.Stdout), func(r rune) bool { return r == '\n' }), err
}

// remove deletes the record last, so that it can be retried. repo is nil if the repository is gone.
func (c *Clones) remove(ctx context.Context, repo *clone.Repo, r *record, p place) error {
	if err := p.remove(ctx); err != nil {
		return err
	}
	return c.forget(ctx, repo, r)
}

// forget removes what this machine knows of a clone.
func (c *Clones) forget(ctx context.Context, repo *clone.Repo, r *record) error {
	if repo != nil {
		if err := repo.Forget(ctx, r.ID); err != nil {
			return err
		}
	}
	c.forgetSurvey(r)
	return state.Remove(c.file(r.Repository, r.Name))
}
