// Package gitguard keeps a box from planting files that the host would run.
//
// It works in three ways, since none is enough alone. Before a box starts, it plans mounts that make the
// configuration and hooks of every repository read-only and keep them from being moved aside. While the
// box runs, a [Watch] restores lost mounts, and reverts a change that got past them. When the box has
// ended, it reports every new or changed file that git or another host tool runs automatically: a mount
// cannot cover a repository that does not exist yet.
//
// It also gives the box's git a view of the host's settings; see view.go. And it finds the
// remotes that are the user's own; see authors.go.
//
// An earlier box may have written anything in a workspace. So this package runs no
// program on it, writes through no link in it, and limits what it reads.
package gitguard

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

var validID = text.Regexp(`^\w[\w.-]{0,127}$`)

// Options describe the box to guard.
type Options struct {
	// ID names the box, and is unique among those that run.
	ID      string
	Folders mounts.Folders
	// Main counts the first of Folders, whose remotes the guard finds. AdmitsRemotes says that the box may fetch from those.
	Main          int
	AdmitsRemotes bool
	// Hidden lists the files that appear empty in the box, each folder before its files, by their paths in the box.
	Hidden []string
	// Private lists the folders that volumes replace, by their paths in the box.
	Private []string
	// Writable lets the box write to git's files, and turns off the report.
	Writable bool
	// Lease is the path of a run's [state.Lease], whose name is ID. The guard lasts for as
	// long as the box may exist, even if this process is killed.
	Lease string
	// Detached is for a box that outlives this process. Its guard lasts until End.
	Detached bool
	// Mounted is set for a container that already exists. It has the mounts of the Guard that the container
	// was created with, as a non-nil slice even if there were none. Begin makes them safe to start with.
	Mounted []mounts.Mount
	// Covers are that container's mounts on hidden files, by Target and Dir.
	Covers []mounts.Mount
	// Walks, if set, has a recent walk of the folders.
	Walks listing.Source `json:"-"`
	// State must lie outside the folders.
	State state.Store
}

// Guard is the protection of one box, from before its container is created or
// started until it has stopped.
type Guard struct {
	// Mounts lists each folder before its content.
	Mounts []mounts.Mount
	// View holds the mounts that lie outside the folders: the settings of the box's git.
	// A writable one of Mounts may lie inside them.
	View []mounts.Mount
	// Notes are lines for the user: what cannot be guarded, why git will not
	// work, and what was left by a box whose end was never reported.
	Notes []string
	// Remotes are those of the main folders.
	Remotes []Remote

	// opts has paths on the host for Hidden and Private.
	opts  Options
	found *survey
	own   *record
	store store
	// lease is for a guard that is neither detached nor a run's.
	lease *state.Lease
	// last, if set, has the survey from after the box stopped.
	last chan *survey
}

// Begin surveys the folders, and creates empty files as mount points where git would read a file that does
// not exist yet. End removes them. A second Begin for the same ID continues from the first.
func Begin(opts Options) (*Guard, error) {
	g, shared, err := newGuard(opts)
	if err != nil {
		return nil, err
	}
	s, given := g.store, g.found.folders[:len(opts.Folders)]
	if opts.Writable {
		g.found.notes = nil
	}
	g.found.noteCase(given, g.opts)
	g.found.concealLogs()
	view := newView(g.found, g.opts)
	g.Notes = g.found.notes
	if err := s.locked(func() error { return g.begin(shared) }); err != nil {
		return nil, fmt.Errorf("cannot guard the workspace's git files: %w", err)
	}
	if err := s.locked(g.judgeRemotes); err != nil {
		_, _ = g.End()
		return nil, fmt.Errorf("cannot record the workspace's git remotes: %w", err)
	}
	if err := cmp.Or(view.write(s.view(opts.ID)), s.makeNotes(opts.ID)); err != nil {
		_, _ = g.End()
		return nil, fmt.Errorf("cannot write the box's git settings: %w", err)
	}
	for _, target := range slices.Sorted(maps.Keys(view.mounted)) {
		g.View = append(g.View, mounts.Mount{Source: filepath.Join(s.view(opts.ID), view.mounted[target]), Target: target, ReadOnly: true, Dir: true})
	}
	for _, line := range view.advice {
		if s.firstTime(given[0].Source, line) {
			g.Notes = append(g.Notes, text.Clean(line))
		}
	}
	return g, nil
}

// Resume returns the guard of a detached box, in another process than the one that began it.
func Resume(opts Options) (*Guard, error) {
	g, _, err := newGuard(opts)
	if err == nil && !opts.Writable {
		g.own, err = g.store.load(opts.ID)
	}
	return g, err
}

// Begun reports whether a box has a guard that has not ended.
func Begun(stateDir state.Store, id string) bool {
	s, err := openStore(stateDir, id)
	return err == nil && files.Exists(s.view(id))
}

// newGuard also returns the folders that the box needs in addition to those that it is given.
func newGuard(opts Options) (_ *Guard, shared mounts.Folders, err error) {
	s, err := openStore(opts.State, opts.ID)
	if err != nil {
		return nil, nil, err
	}
	given, err := realFolders(opts.Folders)
	if err != nil {
		return nil, nil, err
	}
	opts.Hidden, opts.Private = given.AllOnHost(opts.Hidden), given.AllOnHost(opts.Private)
	shared = sharedGitDirs(given, opts)
	g := &Guard{opts: opts, store: s}
	g.setSurvey(surveyFolders(slices.Concat(given, shared), cmp.Or(opts.Walks, s.walks)))
	g.own = &record{Version: format.Version, ID: opts.ID, Detached: opts.Detached, Lease: opts.Lease, Begun: time.Now().Unix(), Folders: g.found.folders, Before: g.found.items, Held: map[string]hold{}}
	return g, shared, nil
}

// setSurvey makes a survey the current one. What the box does not see needs no mount.
func (g *Guard) setSurvey(found *survey) {
	unseen := slices.Concat(g.opts.Hidden, g.opts.Private)
	found.needs = slices.DeleteFunc(found.needs, func(n need) bool {
		return slices.ContainsFunc(unseen, func(dir string) bool { return files.Within(dir, n.path) })
	})
	g.found = found
}

func (g *Guard) writeView() error { return newView(g.found, g.opts).write(g.store.view(g.opts.ID)) }

func (g *Guard) begin(shared mounts.Folders) error {
	records, err := g.store.records()
	if err != nil {
		return err
	}
	opts, own, found := g.opts, g.own, g.found
	var running, ended []*record
	for _, r := range records {
		switch {
		case r.ID == own.ID:
			// Changes from before the box's last, unreported stop must still be reported.
			own.Before, own.Placeholders, own.Begun = r.Before, r.Placeholders, r.Begun
		case r.running && r.Folders.Overlap(own.Folders):
			running = append(running, r)
		case !r.running && (canWriteAll(own.Folders, r.Folders) || allGone(r.Folders)):
			ended = append(ended, r)
		}
	}
	p := &planner{own: own, running: running, store: g.store}
	if opts.Writable {
		// Only the mounts that make a linked worktree work.
		needs := slices.DeleteFunc(slices.Clone(found.needs), func(n need) bool { return n.shown == "" || n.secret })
		err = p.arrange(opts, shared, needs)
		g.Mounts, own.Held = p.mounts, nil
		return err
	}
	for _, r := range ended {
		own.Placeholders = append(own.Placeholders, r.Placeholders...)
		for _, change := range compare(r.Before, found.items) {
			if r.Folders.Contain(change.Path) {
				g.Notes = append(g.Notes, "since an interrupted run: "+change.String())
			}
		}
	}

	err = p.arrange(opts, shared, found.needs)
	if err == nil {
		err = g.saveFirst()
	}
	if err != nil {
		removePlaceholders(own, records)
		return err
	}
	g.Mounts, g.Notes = p.mounts, append(g.Notes, p.notes()...)
	for _, r := range ended {
		g.store.remove(r.ID)
	}
	return nil
}

// saveFirst saves the record of a new guard. One that is neither detached nor a run's takes
// a lease, so that it lasts as long as this process lives.
func (g *Guard) saveFirst() (err error) {
	if g.opts.Detached || g.opts.Lease != "" {
		return g.store.save(g.own)
	}
	if g.lease, err = g.store.state.TryLease(g.opts.ID); err != nil {
		return err
	}
	if err = g.store.save(g.own); err != nil {
		g.lease.Release()
	}
	return err
}

// Stopped lets the survey for End begin, while the box is being removed.
func (g *Guard) Stopped() {
	last := make(chan *survey, 1)
	g.last = last
	go func(all mounts.Folders) { last <- surveyFolders(all, g.store.walks) }(g.own.Folders)
}

// End is called when the box has stopped, or did not start after all.
func (g *Guard) End() ([]Change, error) {
	if g.lease != nil {
		defer g.lease.Release()
	}
	if g.last != nil {
		return g.store.end(g.opts.ID, <-g.last)
	}
	return g.store.end(g.opts.ID, nil)
}

// End ends the guard of a detached box, from any process. It does nothing for a box that has no guard.
func End(stateDir state.Store, id string) ([]Change, error) {
	s, err := openStore(stateDir, id)
	if err != nil {
		return nil, err
	}
	return s.end(id, nil)
}

// RemoveView cleans up after the box of a killed process, once the box is gone. Its record
// stays, so that the next Begin on its folders can report its changes.
func RemoveView(stateDir state.Store, id string) {
	if s, err := openStore(stateDir, id); err == nil {
		s.removeFiles(id)
	}
}

// end makes the last survey, unless it is given.
func (s store) end(id string, found *survey) (_ []Change, err error) {
	defer func() { err = errors.Join(err, s.boxEnded(id, found)) }()
	own, err := s.load(id)
	if errors.Is(err, os.ErrNotExist) {
		s.remove(id) // a writable box has a view and no record
		return nil, nil
	} else if err != nil {
		// If the record stayed, every later stop would fail as well.
		s.remove(id)
		return nil, fmt.Errorf("cannot tell what the box changed, so look at the workspace's git configuration and hooks yourself: %w", err)
	}
	if found == nil {
		found = surveyFolders(own.Folders, s.walks)
	}
	if !own.mayExist() && found.adoptWorktrees() {
		found = surveyFolders(own.Folders, s.walks)
	}
	changes := append(compare(own.Before, found.items), own.lostMounts()...)
	if own.mayExist() {
		// The box could not be removed. The run that removes it cleans up.
		return changes, nil
	}
	return changes, errors.Join(found.followRenames(own.Begun), s.locked(func() error {
		records, err := s.records()
		if err == nil {
			removePlaceholders(own, records)
			s.remove(id)
		}
		return err
	}))
}

func openStore(stateDir state.Store, id string) (store, error) {
	if !validID().MatchString(id) {
		return store{}, fmt.Errorf("%q cannot name a guard", id)
	}
	return store{state: stateDir, walks: listing.In(stateDir), dir: stateDir.Path(state.GitGuards)}, nil
}
