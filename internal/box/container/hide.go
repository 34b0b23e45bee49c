package container

import (
	"path/filepath"
	"slices"

	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/listing"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// hideRules returns what a spec hides in some real folders.
func hideRules(spec Spec, roots []string) hide.Rules {
	rules := hide.Rules{Patterns: map[string][]string{}}
	for dir, patterns := range spec.HideUnder {
		rules.Patterns[files.RealPath(dir)] = patterns
	}
	for _, root := range roots {
		if len(spec.Hide) > 0 {
			rules.Patterns[root] = slices.Concat(rules.Patterns[root], spec.Hide)
		}
	}
	for _, file := range spec.Hidden {
		rules.Files = append(rules.Files, files.RealFolder(file))
	}
	return rules
}

func (e *Engine) findHidden(walks listing.Source, roots []string, rules hide.Rules) (*hide.Finder, []hide.File, error) {
	finder, err := hide.NewFinder(e.StateDir, walks, roots, rules)
	if err != nil {
		return nil, nil, fault.Invalid("%w", err)
	}
	found, err := finder.Find()
	if err != nil {
		return nil, nil, fault.Invalid("cannot tell what to hide: %w", err)
	}
	return finder, found, nil
}

// Withheld returns what a clone of a real folder must leave behind.
func (e *Engine) Withheld(spec Spec, folder string) (paths []string, err error) {
	roots := []string{folder}
	finder, found, err := e.findHidden(listing.In(e.StateDir), roots, hideRules(spec, roots))
	if err != nil {
		return nil, err
	}
	for _, file := range found {
		paths = append(paths, file.Path)
	}
	return paths, e.rememberHidden(finder, found)
}

// rememberHidden says what is hidden unasked for the first time.
func (e *Engine) rememberHidden(finder *hide.Finder, found []hide.File) error {
	first, err := finder.Remember(found, true)
	if names := finder.Names(slices.DeleteFunc(first, func(file hide.File) bool { return !file.Unasked })); names != "" {
		e.Warn("hidden from the box as secret: %s (%s)", names, hide.Advice)
	}
	return err
}

// hiding is what a new box has hidden.
type hiding struct {
	rules  hide.Rules
	finder *hide.Finder
	found  []hide.File
	covers []hide.Cover
}

// hideAll covers what is to be hidden in the mounted folders.
func (e *Engine) hideAll(b *Blueprint) (err error) {
	if len(b.Mounts) == 0 {
		return nil
	}
	h, folders := &b.hiding, Folders(b.Mounts)
	h.rules = hideRules(b.Spec, folders.Sources())
	h.rules.Unseen = folders.AllOnHost(b.private)
	if h.finder, h.found, err = e.findHidden(b.walks, folders.Sources(), h.rules); err != nil {
		return err
	}
	for _, file := range h.found {
		cover, err := e.newCover(file)
		if err != nil {
			return err
		}
		h.covers = append(h.covers, cover)
	}
	paths, err := hide.Paths(h.covers)
	if err != nil {
		return err
	}
	for _, cover := range h.covers {
		target := folders.InBox(cover.Path)
		b.Host.Mounts = slices.DeleteFunc(b.Host.Mounts, func(m mount.Mount) bool { return files.Within(target, m.Target) })
		b.bind(cover.Source, target, true)
		if slices.Contains(h.rules.Files, cover.Origin) {
			// The next run reads an env file at this path, which must not be one of the box's.
			b.pinCover(cover)
		}
	}
	for _, path := range paths {
		b.Hidden = append(b.Hidden, folders.InBox(path))
	}
	return nil
}

func (e *Engine) newCover(file hide.File) (hide.Cover, error) {
	return hide.NewCover(filepath.Join(e.StateDir, sharedDir), file)
}

// pinHidden is for a box that no boxbuild watches, which could otherwise move a hidden
// file from under its cover. The price is that nothing can be renamed into those folders.
func (b *Blueprint) pinHidden() {
	for _, cover := range b.hiding.covers {
		b.pinCover(cover)
	}
}

func (b *Blueprint) pinCover(cover hide.Cover) {
	for _, m := range b.Mounts {
		if files.Within(m.Source, cover.Path) {
			b.pinFolders(m, cover.Path)
		}
	}
}

func (b *Blueprint) hides(target string) bool {
	return slices.ContainsFunc(b.Hidden, func(hidden string) bool { return files.Within(hidden, target) })
}

// HideRules are those that the box was planned with.
func (b *Blueprint) HideRules() hide.Rules { return b.hiding.rules }

// CheckHidden is for the start of a container that exists. It fails where a new box would.
func (e *Engine) CheckHidden(roots []string, rules hide.Rules) error {
	finder, found, err := e.findHidden(listing.In(e.StateDir), roots, rules)
	if err != nil {
		return err
	}
	return e.rememberHidden(finder, found)
}
