package work

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/container"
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

// Discard removes a clone, with its history, caches and service data. If it holds work, consent
// is asked, unless that is nil. No box gets the clone meanwhile, so what goes is what was named.
func (c *Clones) Discard(ctx context.Context, dir, name string, opts DiscardOptions, consent func(unapplied error) bool) error {
	// The repository may have been deleted, and its clones can be removed all the same.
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
	release, err := c.seize(r)
	if err != nil {
		return err
	}
	defer release()
	err = c.checkRemovable(ctx, r, opts)
	if errors.Is(err, fault.ErrUnapplied) && consent != nil {
		// The user may want to apply the work before answering.
		unlock()
		agreed := consent(err)
		relocked, lockErr := c.lock(context.WithoutCancel(ctx), repository, name)
		if unlock = relocked; lockErr != nil {
			unlock = func() {}
			return lockErr
		} else if agreed {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	return c.remove(ctx, repo, r)
}

func (c *Clones) checkRemovable(ctx context.Context, r *record, opts DiscardOptions) error {
	switch err := c.locate(ctx, r); {
	case r.Start == "", errors.Is(err, errGone), errors.Is(err, fault.ErrConflict) && opts.Forget:
		return nil
	case errors.Is(err, fault.ErrConflict):
		return fault.Of(fault.ErrConflict, "%w. If that engine is gone for good, pass %s", err, fault.Field("DiscardOptions.Forget"))
	case err != nil:
		return err
	}
	// A run that was killed must not count as one that goes on.
	c.engine.ReapOrphans(ctx)
	if _, held, err := c.users(ctx, r); err != nil {
		return err
	} else if held {
		return inUse(r)
	} else if opts.Force {
		return nil
	}
	w := c.summarize(ctx, r)
	if w.Status == Unknown {
		return fault.Of(fault.ErrUnapplied, "the clone %s may hold work that was never applied (%s)", r.Name, w.Error)
	} else if w.Removable() {
		return nil
	}
	return fault.Of(fault.ErrUnapplied, "the clone %s holds %s", r.Name, w.atStake())
}

// atStake names what would go with a clone that is not removable.
func (w Work) atStake() string {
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

// Removable reports whether the clone can go without consent, since it holds nothing that the repository lacks.
func (w Work) Removable() bool {
	return (w.Status == Unchanged || w.Status == Applied) && len(w.Left)+len(w.Ignored) == 0
}

// WorktreesIn names the uncommitted work of those of a clone's worktrees that lie in these
// volumes, and so would go with them.
func (c *Clones) WorktreesIn(ctx context.Context, repository, name string, volumes []string) ([]string, error) {
	const folder, maxOutput = "/mnt/outside", 1 << 20
	r, err := c.find(repository, name)
	if err == nil {
		err = c.locate(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	var beside []mount.Mount
	for _, volume := range volumes {
		beside = append(beside, mount.Mount{Type: mount.TypeVolume, Source: volume, Target: folder + "/" + volume, ReadOnly: true, VolumeOptions: &mount.VolumeOptions{NoCopy: true}})
	}
	ctx, cancel := context.WithTimeoutCause(ctx, listPatience, errors.New("reading it takes too long"))
	defer cancel()
	out, err := container.Capture(maxOutput, func(stdout, _ io.Writer) (container.Result, error) {
		return container.Result{}, clone.ListWorktreesIn(ctx, folder, c.runner(r, true, beside...), stdout)
	})
	return strings.FieldsFunc(string(out.Stdout), func(r rune) bool { return r == '\n' }), err
}

// remove takes the record last, so that it can be repeated. repo is nil if that is gone.
func (c *Clones) remove(ctx context.Context, repo *clone.Repo, r *record) error {
	_, err := c.engine.Client.VolumeRemove(ctx, r.volume(), client.VolumeRemoveOptions{})
	if errdefs.IsConflict(err) {
		return inUse(r)
	} else if err != nil && !errdefs.IsNotFound(err) {
		return fault.Engine("remove the clone "+r.Name, err)
	}
	if err := c.engine.RemoveState(ctx, r.owner()); err != nil {
		return err
	}
	if repo != nil {
		if err := repo.Forget(ctx, r.ID); err != nil {
			return err
		}
	}
	c.forgetSurvey(r)
	return state.Remove(c.file(r.Repository, r.Name))
}
