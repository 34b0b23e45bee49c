package work

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

// Status is documented, with its values, as runtime.WorkStatus.
type Status string

// The statuses of a clone.
const (
	Unchanged Status = "unchanged"
	Unapplied Status = "unapplied"
	Applied   Status = "applied"
	Unknown   Status = "unknown"
)

// Work is documented as runtime.Work.
type Work struct {
	Name       string    `json:"name"`
	Repository string    `json:"repository"`
	Base       string    `json:"base"`
	Branch     string    `json:"branch"`
	Engine     string    `json:"engine"`
	Context    string    `json:"context,omitempty"`
	Namespace  string    `json:"namespace,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	Running    bool      `json:"running"`

	Status       Status         `json:"status"`
	Dropped      bool           `json:"dropped,omitempty"`
	Error        string         `json:"error,omitempty"`
	Commits      int            `json:"commits"`
	FilesChanged int            `json:"filesChanged"`
	Insertions   int            `json:"insertions"`
	Deletions    int            `json:"deletions"`
	Files        []clone.Change `json:"files,omitempty"`
	Left         []string       `json:"left,omitempty"`
	Ignored      []string       `json:"ignored,omitempty"`
}

// Size is documented as runtime.Work.Size.
func (w Work) Size() string {
	size := fmt.Sprintf("%s, +%d -%d", text.Count(w.FilesChanged, "file"), w.Insertions, w.Deletions)
	if w.Commits == 0 {
		return size
	}
	return text.Count(w.Commits, "commit") + ", " + size
}

func (r *record) describe() Work {
	w := Work{Name: r.Name, Repository: r.Repository, Base: r.Base, Branch: r.Branch, Engine: r.Engine, CreatedAt: r.CreatedAt, Status: Unknown}
	if r.Claim != nil {
		w.Context, w.Namespace = r.Claim.Context, r.Claim.Namespace
	}
	return w
}

// A scope says how much of the work that was applied earlier is included.
type scope int

const (
	onlyNew scope = iota
	withDropped
	withApplied
)

// fetch reads a clone into repo, which is a preview or a quarantine. [Work.count] completes w.
func fetch(ctx context.Context, repo *clone.Repo, r *record, p place, scope scope) (w Work, received *clone.Work, err error) {
	w = r.describe()
	if command := p.unfinished(); command != "" {
		return w, nil, fault.Of(fault.ErrNotFound, "the clone %s is still being created, or its creation was interrupted; %s completes it", r.Name, command)
	} else if err := p.locate(ctx); err != nil {
		return w, nil, err
	}
	if w.Running, err = p.running(ctx); err != nil {
		return w, nil, err
	}
	var held bool
	if received, err = repo.Receive(ctx, r.history(), p.runner(readOnly)); err == nil {
		held, err = received.Held(ctx)
	}
	if err == nil && scope == withApplied {
		err = received.IncludeApplied(ctx)
	} else if err == nil && scope == withDropped {
		err = received.IncludeDropped(ctx)
	}
	if err != nil {
		return w, nil, w.unreadable(err)
	}
	w.Left, w.Ignored = received.Left, received.Ignored
	w.Status, w.Dropped = statusOf(received, held), !held
	return w, received, nil
}

// count adds the files and commits to what fetch has found. It reads every changed file.
func (w *Work) count(ctx context.Context, received *clone.Work) (err error) {
	if w.Files, w.Commits, err = received.Changes(ctx); err != nil {
		w.Status, w.Dropped = Unknown, false
		return w.unreadable(err)
	}
	for _, f := range w.Files {
		w.FilesChanged, w.Insertions, w.Deletions = w.FilesChanged+1, w.Insertions+f.Insertions, w.Deletions+f.Deletions
	}
	w.Dropped = w.Dropped && w.FilesChanged+w.Commits == 0
	return nil
}

func (w Work) unreadable(err error) error {
	return fmt.Errorf("cannot read the clone %s: %w", w.Name, err)
}

// statusOf takes the result of [clone.Work.Held].
func statusOf(received *clone.Work, held bool) Status {
	switch {
	case !held || len(received.Left) > 0:
		return Unapplied
	case received.WasApplied():
		return Applied
	case len(received.Ignored) > 0:
		return Unapplied
	}
	return Unchanged
}

// preview is like fetch, but does not change the repository. It calls patch, if not nil, with the diff.
func preview(ctx context.Context, repo *clone.Repo, r *record, p place, scope scope, patch func(io.Reader) error) (Work, error) {
	scratch, done, err := repo.Preview(ctx)
	if err != nil {
		return r.describe(), err
	}
	defer done()
	w, received, err := fetch(ctx, scratch, r, p, scope)
	// The patch may go to a pager, which nothing in the clone's place should wait for.
	p.close(ctx)
	if err != nil {
		return w, err
	}
	var counting errgroup.Group
	counting.Go(func() error { return w.count(ctx, received) })
	if patch != nil {
		err = received.Patch(ctx, patch)
	}
	err = cmp.Or(counting.Wait(), err)
	return w, err
}

// markHostRuns points out the files that the host would run once the work is applied.
func (c *Clones) markHostRuns(r *record, changes []clone.Change) error {
	hostRuns, err := gitguard.HostRuns(c.engine.State, r.Repository)
	if err != nil {
		return err
	}
	for i, change := range changes {
		// Some file systems are case-insensitive.
		file := strings.ToLower(change.Path)
		configuresBoxes := path.Base(file) == "boxbuild.toml" || path.Base(file) == "boxbuild.lock" ||
			slices.ContainsFunc(r.Trusted, func(named string) bool { return files.Within("/"+strings.ToLower(named), "/"+file) })
		if configuresBoxes {
			changes[i].HostRuns = "it says what the next box is given, once you approve it"
		} else if change.Status != "deleted" {
			changes[i].HostRuns = hostRuns(change.Path)
		}
	}
	return nil
}

// Diff returns a clone's work, and calls patch, if not nil, with the changes as a unified diff.
func (c *Clones) Diff(ctx context.Context, dir, name string, all bool, patch func(io.Reader) error) (Work, error) {
	repo, err := c.open(ctx, dir)
	if err != nil {
		return Work{}, err
	}
	r, err := c.find(repo.Dir, name)
	if err != nil {
		return Work{}, err
	}
	scope := onlyNew
	if all {
		scope = withApplied
	}
	w, err := preview(ctx, repo, r, c.placeOf(r, readOnly), scope, patch)
	if err != nil {
		return Work{}, err
	}
	return w, c.markHostRuns(r, w.Files)
}
