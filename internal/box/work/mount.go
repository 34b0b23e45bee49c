package work

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/warm"
	"boxbuild/internal/box/workspace"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// A Use keeps the clones that it has mounted from being discarded, until End.
type Use struct {
	clones   *Clones
	releases []func()
	// made has the folders whose clones are new.
	made []string
	// copies may still be filling their caches.
	copies []*warm.Copy
}

// Use begins a Use. It must last at least until the engine has made the box.
func (c *Clones) Use() *Use { return &Use{clones: c} }

// CopyRest lets the new clones get the caches that their box could start without.
func (u *Use) CopyRest() {
	for _, prepared := range u.copies {
		prepared.Resume()
	}
}

// Settle waits until the new clones have all of their caches, or until ctx ends.
func (u *Use) Settle(ctx context.Context) {
	for _, prepared := range u.copies {
		prepared.End(ctx)
	}
}

// End releases the clones. It can be called more than once.
func (u *Use) End() {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	u.Settle(ended)
	for _, release := range u.releases {
		release()
	}
	u.releases = nil
}

// Made reports whether Open has made the clone of a folder, and not found it.
func (u *Use) Made(dir string) bool { return slices.Contains(u.made, dir) }

// Box is what a clone takes from the box that opens it.
type Box struct {
	container.TaskBox
	Withheld Withheld
	// Trusted are the project's files that configure boxbuild.
	Trusted []string
	// Warm, if set, finds what a new clone starts with. owner is that of the clone's state.
	Warm func(owner string, folders warm.Folders) (*warm.Copy, error)
}

// Opened is a clone that a box can mount.
type Opened struct {
	Volume string
	// Owner is the owner of the clone's state.
	Owner string
}

// Open returns the clone of a folder, and makes it if it is new.
func (u *Use) Open(ctx context.Context, box Box, dir, name string) (Opened, error) {
	c := u.clones
	if err := checkName(name); err != nil {
		return Opened{}, err
	}
	// If this fails, ready does too.
	meant, _ := read(c.file(dir, name))
	unlock, err := c.lock(ctx, dir, name)
	if err != nil {
		return Opened{}, err
	}
	defer unlock()
	if now, err := read(c.file(dir, name)); err == nil && meant != nil && meant.Start != "" && (now == nil || now.ID != meant.ID) {
		return Opened{}, fault.Of(fault.ErrConflict, "the clone %s was discarded while this box was starting; repeat the command for a new one", name)
	}
	r, made, err := c.ready(ctx, u, box, dir, name)
	if err != nil {
		return Opened{}, err
	}
	if made {
		u.made = append(u.made, dir)
	}
	release, err := c.lockShared(r)
	if err != nil {
		return Opened{}, err
	}
	u.releases = append(u.releases, release)
	return Opened{Volume: r.volume(), Owner: r.owner()}, nil
}

// ready returns a complete clone. It does not run git for a clone that exists.
func (c *Clones) ready(ctx context.Context, u *Use, box Box, dir, name string) (_ *record, made bool, _ error) {
	var repo *clone.Repo
	r, err := read(c.file(dir, name))
	if err == nil && r == nil {
		if repo, err = c.open(ctx, dir); err == nil {
			r, err = read(c.file(dir, name))
		}
	}
	if err != nil {
		return nil, false, err
	} else if r != nil && r.Claim != nil {
		return nil, false, fault.Of(fault.ErrConflict, "the clone %s is in %s, and only its Pod can run on it; choose another name, or end it with 'boxbuild work discard %[1]s'", name, r.Claim.Target)
	}
	project, err := c.projectAt(dir)
	if err != nil {
		return nil, false, err
	}
	trusted := inside(dir, box.Trusted)
	if r != nil && r.Start == "" {
		// The process that was making it was killed, and its volumes may be half full.
		c.engine.ReapOrphans(ctx)
		if err := c.volumeOf(r).remove(ctx); err != nil {
			return nil, false, err
		}
	}
	if r == nil {
		r = &record{Version: recordVersion, ID: newID(), Name: name, Repository: dir}
	} else if r.Start != "" {
		if err := c.volumeOf(r).locate(ctx); err == nil && r.Project != project {
			return nil, false, fault.Of(fault.ErrConflict, "the clone %s has the work and the login of an earlier project at %s; choose another name, or end it with 'boxbuild work discard %[1]s'", name, dir)
		} else if err == nil {
			return r, false, c.resume(r, box.TaskBox, trusted)
		} else if !errors.Is(err, errGone) {
			return nil, false, err
		} else {
			c.engine.Warn("%v; starting a new one", err)
		}
	}
	if repo == nil {
		if repo, err = c.open(ctx, dir); err != nil {
			return nil, false, err
		}
	}
	if err := checkWhole(repo, dir); err != nil {
		return nil, false, err
	}
	r.Project = project
	r.Engine, r.CreatedAt, r.Box, r.Trusted, r.Origin, r.Transfers = c.engine.Client.Host(), time.Now().UTC(), box.TaskBox, trusted, clone.Origin{}, nil
	if err := c.seed(ctx, u, repo, r, box); err != nil {
		cleanup, cancel := container.CleanupContext(ctx)
		defer cancel()
		u.Settle(cleanup) // Its task has the volumes.
		_ = c.remove(cleanup, repo, r, c.volumeOf(r))
		return nil, false, fmt.Errorf("cannot make the clone %s: %w", name, err)
	}
	return r, true, nil
}

func checkWhole(repo *clone.Repo, dir string) error {
	if repo.Dir != dir {
		return fault.Invalid("%s is only a part of the repository %s, and a clone would show the box all of it; if that is meant, make %[2]s the workspace", dir, repo.Dir)
	}
	return nil
}

func (c *Clones) resume(r *record, box container.TaskBox, trusted []string) error {
	if box.User != r.Box.User {
		return fault.Invalid("the files of the clone %s belong to %s, and this box would run as %s; pass %s",
			r.Name, r.Box.User, box.User, fault.Field("Spec.User").Is(r.Box.User))
	} else if box == r.Box && slices.Equal(trusted, r.Trusted) {
		return nil
	}
	r.Box, r.Trusted = box, trusted
	return c.save(r)
}

// excluded returns the paths in a repository that are kept out of a clone.
func (c *Clones) excluded(withheld Withheld, dir string) (hidden, private []string, err error) {
	roots, walks := []string{dir}, workspace.SharedWalks(c.engine.State)
	if hidden, err = workspace.FindHidden(c.engine.State, walks, roots, withheld.Rules(roots), c.engine.Warn); err != nil {
		return nil, nil, err
	}
	for _, folder := range withheld.Private {
		if !strings.HasPrefix(folder, "~/") {
			private = append(private, path.Clean(folder))
		}
	}
	for _, match := range workspace.MatchPrivate(walks, dir, dir, withheld.Private) {
		private = append(private, strings.TrimPrefix(match.Path, dir+"/"))
	}
	private = append(private, workspace.HostVenvs(walks, dir)...)
	return inside(dir, hidden), private, nil
}

// inside returns the paths that are in dir, relative to it.
func inside(dir string, paths []string) (relative []string) {
	for _, file := range paths {
		if rest, ok := strings.CutPrefix(files.RealPath(file), dir+"/"); ok {
			relative = append(relative, rest)
		}
	}
	return relative
}
