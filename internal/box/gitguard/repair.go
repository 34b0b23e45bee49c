package gitguard

import (
	"fmt"
	"maps"
	"slices"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
)

// needs leaves out what a checkout must stay able to write.
func (w *Watch) needs() []need {
	if w.opts.Writable {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(w.found.needs), func(n need) bool {
		_, held := w.own.Held[n.path]
		return !held && slices.ContainsFunc(w.tracked, func(dir string) bool { return files.Within(dir, n.path) })
	})
}

// missing returns the needs that have no mount, and could have one.
func (w *Watch) missing() []need {
	p := &planner{own: w.own}
	return slices.DeleteFunc(w.needs(), func(n need) bool { return !p.lacks(n) || slices.Contains(w.own.Missed, n.path) })
}

// resurvey updates the box's view with the host's current settings. It adds no new
// repository, which may be the box's own.
func (w *Watch) resurvey() error {
	w.setSurvey(w.found.again())
	for _, path := range w.found.unmounted {
		if !slices.Contains(w.tracked, path) {
			w.tracked = append(w.tracked, path)
		}
	}
	p := &planner{own: w.own, store: w.store}
	for path, h := range w.own.Held {
		if n, surveyed := needFor(path, w.found.needs); surveyed && h.Copied && w.own.isMounted(path) {
			if err := p.writePrivate(w.store.private(w.own.ID, w.own.Folders.InBox(path)), n); err != nil && w.own.isMounted(path) {
				return err
			}
		}
	}
	return w.writeView()
}

// Repair returns the mounts that a paused box lacks, and records them as made. One with no
// Source binds its Target onto itself, which no other box can redirect.
func (w *Watch) Repair() (binds []mounts.Mount, err error) {
	if err := w.resurvey(); err != nil {
		return nil, err
	}
	err = w.update(func(records []*record) error {
		maps.DeleteFunc(w.own.Held, func(path string, _ hold) bool { return !w.own.isMounted(path) })
		p := &planner{own: w.own, store: w.store, inBox: true}
		p.running = slices.DeleteFunc(records, func(r *record) bool { return !r.running || r.ID == w.own.ID })
		p.addAll(w.missing())
		binds = p.mounts
		return nil
	})
	return binds, err
}

// Show tells the box's git which files are hidden now, by their paths on the host.
func (w *Watch) Show(hidden []string) error {
	w.opts.Hidden = hidden
	return w.writeView()
}

// update changes the record of a guard that has not ended.
func (g *Guard) update(change func(all []*record) error) error {
	if g.opts.Writable {
		return nil
	}
	return g.store.locked(func() error {
		records, err := g.store.records()
		if err != nil {
			return err
		} else if !slices.ContainsFunc(records, func(r *record) bool { return r.ID == g.own.ID }) {
			return fmt.Errorf("the record %s is gone or damaged", g.store.file(g.own.ID))
		} else if err := change(records); err != nil {
			return err
		}
		return g.store.save(g.own)
	})
}
