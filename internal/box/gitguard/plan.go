package gitguard

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

// maxMounts bounds what a crafted configuration can ask of the engine. A repository takes about five.
const maxMounts = 10_000

var errTooMany = fmt.Errorf("there are more than %d mounts", maxMounts)

// planner turns needs into mounts.
//
// The engine follows links in a mount's source. If another running box could
// swap a source for a link just before the engine reads it, the new box would
// be given any folder of the host. So a source is used only if it is a mount
// point in each running box that can reach it.
type planner struct {
	own     *record
	running []*record
	store   store
	// inBox is set for mounts that are made inside a running box, where no source can be swapped.
	inBox bool

	mounts []mounts.Mount
	// missed holds the paths that stay writable, by the reason.
	missed map[string][]string
}

// arrange plans the mounts of a new container, or prepares those of an existing one.
func (p *planner) arrange(opts Options, shared mounts.Folders, needs []need) error {
	if opts.Mounted == nil {
		return p.plan(shared, needs)
	}
	if err := p.restore(opts.Mounted, needs); err != nil {
		return err
	}
	return p.recreateCoverTargets(opts.Covers)
}

func (p *planner) plan(shared mounts.Folders, needs []need) error {
	for _, f := range shared {
		if err := p.exposed(f.Source); err != nil {
			return fmt.Errorf("%s cannot be mounted safely, since %w; stop that box first", text.Clean(f.Source), err)
		}
		p.mounts = append(p.mounts, f)
	}
	p.addAll(needs)
	if left := p.missed[errTooMany.Error()]; len(left) > 0 {
		return fmt.Errorf("%w, and none is left for %s; use a workspace with fewer repositories, or hide some", errTooMany, text.Clean(left[0]))
	}
	return nil
}

func (p *planner) addAll(needs []need) {
	// A read-only folder comes before its content, which then needs no mount.
	slices.SortStableFunc(needs, func(a, b need) int { return cmp.Compare(a.path, b.path) })
	for _, n := range needs {
		if n.shown == "" {
			other, _ := needFor(n.path, needs)
			n.shown = other.shown
		}
		if !p.lacks(n) {
			continue
		}
		if err := p.add(n); err != nil {
			p.miss(n.path, err.Error())
		}
	}
}

// needFor returns a path's need. If there are several, it prefers the one that replaces the content.
func needFor(path string, needs []need) (found need, ok bool) {
	for _, n := range needs {
		if n.path == path && found.shown == "" {
			found, ok = n, true
		}
	}
	return found, ok
}

func (p *planner) lacks(n need) bool {
	if n.shown != "" && !p.own.Held[n.path].Copied {
		return files.Exists(n.path)
	}
	return !p.covered(n.path) && (n.create || files.Exists(n.path))
}

func (p *planner) covered(path string) bool {
	for ; p.own.Folders.Contain(path) && path != "/"; path = filepath.Dir(path) {
		if p.own.Held[path].ReadOnly {
			return true
		}
	}
	return false
}

func (p *planner) add(n need) error {
	if len(p.mounts) >= maxMounts {
		return errTooMany
	}
	if !utf8.ValidString(n.path) {
		return errors.New("the engine accepts only paths in UTF-8")
	}
	f, _ := p.own.Folders.Find(n.path)
	for _, dir := range f.Parents(n.path) {
		if _, held := p.own.Held[dir]; !held && !n.loose {
			if err := p.mount(need{path: dir, dir: true}, false); err != nil {
				return err
			}
		}
	}
	return p.mount(n, true)
}

// mount adds one mount, whose folder is a mount point already.
func (p *planner) mount(n need, readOnly bool) error {
	m := mounts.Mount{Source: n.path, Target: p.own.Folders.InBox(n.path), ReadOnly: readOnly}
	exposed := p.exposed(n.path)
	if exposed != nil && (n.dir || !files.Exists(n.path)) {
		return exposed
	}
	info, err := p.ensureMountPoint(n)
	if err != nil {
		return err
	}
	m.Dir = info.IsDir()
	if exposed != nil && m.Dir {
		return exposed
	}
	if exposed != nil || n.shown != "" {
		m.Source = p.store.private(p.own.ID, m.Target)
		if err := p.writePrivate(m.Source, n); err != nil {
			return err
		}
	}
	p.own.Held[n.path] = hold{Identity: files.IdentityOf(n.path, info), ReadOnly: readOnly, Copied: m.Source != n.path}
	if p.inBox && m.Source == n.path {
		m.Source = ""
	}
	p.mounts = append(p.mounts, m)
	return nil
}

func (p *planner) exposed(path string) error {
	for _, r := range p.running {
		if !p.inBox && r.exposes(path) {
			return fmt.Errorf("another running box (%s) can write there", r.ID)
		}
	}
	return nil
}

// restore prepares the mounts of an existing container. A path that has been deleted since its creation gets
// a placeholder, or the container could never start again. New paths are left to [Watch.Repair].
func (p *planner) restore(binds []mounts.Mount, needs []need) error {
	for _, m := range binds {
		path, ok := p.own.Folders.OnHost(m.Target)
		if !ok || m.Source != path && m.Source != p.store.private(p.own.ID, m.Target) {
			return fmt.Errorf("the mount at %s was made for another folder; destroy the sandbox and create it again", text.Clean(m.Target))
		}
		n, surveyed := needFor(path, needs)
		n.path, n.dir = path, m.Dir
		if !surveyed {
			// It may hold a credential, in a repository that a box has made unrecognisable.
			n.shown = cmp.Or(placeholderContent(path), "\n")
		}
		if err := p.exposed(path); err != nil && m.Source == path {
			return fmt.Errorf("%s cannot be mounted safely, since %w; stop that box, and start this one first", text.Clean(path), err)
		}
		info, err := p.ensureMountPoint(n)
		if err == nil && info.IsDir() != m.Dir {
			err = errors.New("it is now a different type of file")
		}
		if err == nil && m.Source != path {
			err = p.writePrivate(m.Source, n)
		}
		if err != nil {
			return fmt.Errorf("%s: %w; put it back, or destroy the sandbox and create it again", text.Clean(path), err)
		}
		p.own.Held[path] = hold{Identity: files.IdentityOf(path, info), ReadOnly: m.ReadOnly, Copied: m.Source != path}
	}
	p.mounts = binds
	return nil
}

func (p *planner) writePrivate(file string, n need) error {
	content := []byte(n.shown)
	if n.shown == "" {
		var err error
		if content, err = readInside(p.own.Folders, n.path); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(file, content, 0o600); err != nil {
		return err
	}
	// The box may be another user, and the file a script. Its folder keeps others out.
	return os.Chmod(file, 0o755)
}

func (p *planner) miss(path, reason string) {
	if p.missed == nil {
		p.missed = map[string][]string{}
	}
	if !slices.Contains(p.missed[reason], path) {
		p.missed[reason], p.own.Missed = append(p.missed[reason], path), append(p.own.Missed, path)
	}
}

func (p *planner) notes() []string {
	const named = 3
	var notes []string
	for reason, paths := range p.missed {
		list := strings.Join(paths[:min(len(paths), named)], ", ")
		if len(paths) > named {
			list += fmt.Sprint(" and ", len(paths)-named, " more")
		}
		notes = append(notes, text.Clean(fmt.Sprintf("not read-only, since %s: %s; changes are reported when the box ends", reason, list)))
	}
	slices.Sort(notes)
	return notes
}
