// Package gitguard keeps a box from planting files that the host would run.
//
// It works in two ways, since neither is enough alone. Before a box starts, it
// plans mounts that make the configuration and hooks of every repository
// read-only and keep them from being moved aside. When the box has ended, it
// names whatever appeared or changed that git or another host tool runs
// unasked: a mount cannot cover a repository that does not exist yet.
//
// It also gives the box's git a view of the host's settings; see view.go.
//
// Everything in a workspace may be the work of an earlier box. So this package
// runs no program on it, writes through no link in it, and bounds what it reads.
package gitguard

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/dirs"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

var validID = text.Regexp(`^\w[\w.-]{0,127}$`)

// Folder is a host folder that the box is given.
type Folder struct {
	// Host is absolute, and Box is where the folder is mounted.
	Host string `json:"host"`
	Box  string `json:"box"`
	// ReadOnly folders need no guard, but for the credentials in git's configuration.
	ReadOnly bool `json:"readOnly,omitempty"`
}

// Mount is a bind mount to make on top of the folders.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"readOnly,omitempty"`
	Dir      bool   `json:"dir,omitempty"`
}

// Options describe the box to guard.
type Options struct {
	// ID names the box, and is unique among those that run.
	ID      string
	Folders []Folder
	// ReadOnly are the folders that the box can only read.
	ReadOnly []Folder
	// Hidden lists what the box finds empty, a folder before its files, by their paths in the box.
	Hidden []string
	// Writable leaves git's files open to the box, and reports nothing.
	Writable bool
	// Lease names a file that exists until the box is known to be gone. The guard
	// stands that long, even if this process is killed.
	Lease string
	// Detached is for a box that outlives this process. Its guard stands until End.
	Detached bool
	// Mounted is for a container that exists, and so has its mounts: those of
	// the Guard that it was created with, as a non-nil slice even if there were
	// none. Begin makes them safe to start with.
	Mounted []Mount
	// State replaces dirs.State. It must lie outside the folders.
	State string
}

// Guard is the protection of one box, from before its container is created or
// started until it has stopped.
type Guard struct {
	// Mounts lists a folder before what is in it.
	Mounts []Mount
	// View holds the mounts that lie outside the folders: the settings of the
	// box's git, and the file for its notes.
	View []Mount
	// Notes are lines for the user: what cannot be guarded, why git will not
	// work, and what was left by a box whose end was never reported.
	Notes []string

	id    string
	store store
	lease *os.File
}

// Begin surveys the folders, and puts in place the empty files that a mount
// needs where git would read something that is not there yet. End removes them.
// A second Begin for an ID carries on from the first.
func Begin(opts Options) (*Guard, error) {
	s, err := openStore(opts.State, opts.ID)
	if err != nil {
		return nil, err
	}
	given, err := realFolders(opts.Folders)
	if err != nil {
		return nil, err
	}
	opts.Hidden = given.AllOnHost(opts.Hidden)
	shared := sharedGitDirs(given, opts)
	found := look(slices.Concat(given, shared), s)
	if opts.Writable {
		found.notes = nil
	}
	found.noteCase(given, opts)
	view := newView(found, opts)
	g := &Guard{Notes: found.notes, id: opts.ID, store: s}
	if err := s.locked(func() error { return g.begin(opts, shared, found) }); err != nil {
		return nil, fmt.Errorf("cannot guard the workspace's git files: %w", err)
	}
	if err := cmp.Or(view.write(s.view(opts.ID)), s.makeNotes(opts.ID)); err != nil {
		_, _ = g.End()
		return nil, fmt.Errorf("cannot write the box's git settings: %w", err)
	}
	g.View = []Mount{
		{Source: s.view(opts.ID), Target: contract.GitView, ReadOnly: true, Dir: true},
		{Source: s.notes(opts.ID), Target: contract.GitNotes},
	}
	for _, line := range view.advice {
		if s.firstTime(given[0].Host, line) {
			g.Notes = append(g.Notes, text.Clean(line))
		}
	}
	return g, nil
}

func (g *Guard) begin(opts Options, shared folders, found *survey) error {
	records, err := g.store.records()
	if err != nil {
		return err
	}
	own := &record{Version: recordVersion, ID: opts.ID, Detached: opts.Detached, Lease: opts.Lease, Folders: found.folders, Before: found.items, Hidden: map[string]hold{}}
	for _, file := range opts.Hidden {
		// Only a mount can be lost, and the files of a hidden folder have none.
		covered := slices.ContainsFunc(opts.Hidden, func(dir string) bool { return dir != file && files.Within(dir, file) })
		if info, err := os.Lstat(file); err == nil && !covered {
			own.Hidden[file] = newHold(file, info, true)
		}
	}
	var running, over []*record
	for _, r := range records {
		switch {
		case r.ID == own.ID:
			// What the box did before its last, unreported stop is still news.
			own.Before, own.Placeholders = r.Before, r.Placeholders
		case r.running && r.Folders.overlap(own.Folders):
			running = append(running, r)
		case !r.running && (own.Folders.cover(r.Folders) || r.Folders.gone()):
			over = append(over, r)
		}
	}
	p := &planner{own: own, running: running, store: g.store}
	if opts.Writable {
		// Only the mounts that make a linked worktree work.
		needs := slices.DeleteFunc(found.needs, func(n need) bool { return n.shown == "" || n.secret })
		err = p.arrange(opts.Mounted, shared, needs)
		g.Mounts = p.mounts
		return err
	}
	for _, r := range over {
		own.Placeholders = append(own.Placeholders, r.Placeholders...)
		for _, change := range compare(r.Before, found.items) {
			if r.Folders.hold(change.Path) {
				g.Notes = append(g.Notes, "since a run that was cut short: "+change.String())
			}
		}
	}

	err = p.arrange(opts.Mounted, shared, found.needs)
	if err == nil {
		g.lease, err = g.store.save(own)
	}
	if err != nil {
		removePlaceholders(own, records)
		return err
	}
	g.Mounts, g.Notes = p.mounts, append(g.Notes, p.notes()...)
	for _, r := range over {
		g.store.remove(r.ID)
	}
	return nil
}

// End is for when the box has stopped, or did not start after all.
func (g *Guard) End() ([]Change, error) {
	if g.lease != nil {
		defer func() { _ = g.lease.Close() }()
	}
	return g.store.end(g.id)
}

// End ends the guard of a detached box, from any process. A box that has none
// is no error. An empty state stands for dirs.State.
func End(state, id string) ([]Change, error) {
	s, err := openStore(state, id)
	if err != nil {
		return nil, err
	}
	return s.end(id)
}

// RemoveView is for the box of a killed process, once it is gone. Its record
// stays, for the next Begin on its folders to report from.
func RemoveView(state, id string) {
	if s, err := openStore(state, id); err == nil {
		s.removeFiles(id)
	}
}

func (s store) end(id string) ([]Change, error) {
	own, err := s.load(id)
	if errors.Is(err, os.ErrNotExist) {
		s.remove(id) // a writable box has a view and no record
		return nil, nil
	} else if err != nil {
		// Kept, it would fail every later stop as well.
		s.remove(id)
		return nil, fmt.Errorf("cannot tell what the box changed, so look at the workspace's git configuration and hooks yourself: %w", err)
	}
	found := look(own.Folders, s)
	if !own.mayExist() && found.adoptWorktrees() {
		found = look(own.Folders, s)
	}
	changes := append(compare(own.Before, found.items), own.lifted()...)
	if own.mayExist() {
		// The box could not be removed. The run that removes it cleans up.
		return changes, nil
	}
	return changes, s.locked(func() error {
		records, err := s.records()
		if err == nil {
			removePlaceholders(own, records)
			s.remove(id)
		}
		return err
	})
}

func openStore(state, id string) (store, error) {
	if !validID().MatchString(id) {
		return store{}, fmt.Errorf("%q cannot name a guard", id)
	}
	if state == "" {
		var err error
		if state, err = dirs.State(); err != nil {
			return store{}, err
		}
	}
	return store{state: state, dir: filepath.Join(state, "gitguard", "v1")}, nil
}
