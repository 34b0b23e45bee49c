// Package gitguard keeps a box from planting files that the host would run.
//
// It works in two ways, since neither is enough alone. Before a box starts, it
// plans mounts that make the configuration and hooks of every repository
// read-only and keep them from being moved aside. When the box has ended, it
// names whatever appeared or changed that git or another host tool runs
// unasked: a mount cannot cover a repository that does not exist yet.
//
// Everything in a workspace may be the work of an earlier box. So this package
// runs no program on it, writes through no link in it, and bounds what it reads.
package gitguard

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"boxbuild/internal/dirs"
)

var validID = regexp.MustCompile(`^\w[\w.-]{0,127}$`)

// Folder is a host folder that the box can write.
type Folder struct {
	// Host is absolute, and Box is where the folder is mounted.
	Host string `json:"host"`
	Box  string `json:"box"`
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
	// Env holds NAME=VALUE settings with which git seldom needs to write its configuration.
	Env []string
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
	folders, err := realFolders(opts.Folders)
	if err != nil {
		return nil, err
	}
	found := look(folders, s)
	g := &Guard{Env: found.settings(), Notes: found.notes, id: opts.ID, store: s}
	if err := s.locked(func() error { return g.begin(opts, found) }); err != nil {
		return nil, fmt.Errorf("cannot guard the workspace's git files: %w", err)
	}
	return g, nil
}

func (g *Guard) begin(opts Options, found *survey) error {
	records, err := g.store.records()
	if err != nil {
		return err
	}
	own := &record{Version: recordVersion, ID: opts.ID, Detached: opts.Detached, Folders: found.folders, Before: found.items}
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
	for _, r := range over {
		own.Placeholders = append(own.Placeholders, r.Placeholders...)
		for _, change := range compare(r.Before, found.items) {
			if r.Folders.hold(change.Path) {
				g.Notes = append(g.Notes, "since a run that was cut short: "+change.String())
			}
		}
	}

	p := &planner{own: own, running: running, store: g.store}
	if opts.Mounted != nil {
		err = p.restore(opts.Mounted, found.needs)
	} else {
		p.plan(found.needs)
	}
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

func (s store) end(id string) ([]Change, error) {
	own, err := s.load(id)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		// Kept, it would fail every later stop as well.
		s.remove(id)
		return nil, fmt.Errorf("cannot tell what the box changed, so look at the workspace's git configuration and hooks yourself: %w", err)
	}
	changes := append(compare(own.Before, look(own.Folders, s).items), own.lifted()...)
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
	if !validID.MatchString(id) {
		return store{}, fmt.Errorf("%q cannot name a guard", id)
	}
	if state == "" {
		var err error
		if state, err = dirs.State(); err != nil {
			return store{}, err
		}
	}
	return store{dir: filepath.Join(state, "gitguard", "v1")}, nil
}
