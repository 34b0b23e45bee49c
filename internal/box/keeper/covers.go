package keeper

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
)

// A cover is mounted on a file, and moves with the file's folder.
type cover struct {
	hide.Cover
	folder files.Identity
}

func newCover(c hide.Cover) cover { return cover{c, identity(filepath.Dir(c.Path))} }

func identity(path string) files.Identity {
	info, err := os.Lstat(path)
	if err != nil {
		return files.Identity{}
	}
	return files.IdentityOf(path, info)
}

// intact reports whether the cover is still at its path. It is lost when the host replaces its file.
func (c cover) intact() bool {
	return identity(c.Path) == c.Identity && identity(filepath.Dir(c.Path)) == c.folder
}

// lostCovers returns the covers that are no longer intact. It checks all, or only those
// at and under the touched paths.
func (k *Keeper) lostCovers(all bool, touched []string) (lost []string) {
	for path, c := range k.covers {
		if (all || slices.ContainsFunc(touched, func(entry string) bool { return files.Within(entry, path) })) && !c.intact() {
			lost = append(lost, path)
		}
	}
	return lost
}

// uncovered reports whether a file that must be hidden has no cover.
func (k *Keeper) uncovered(file hide.File) bool {
	for dir := file.Path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if c, covered := k.covers[dir]; covered && c.intact() {
			return false
		}
	}
	return true
}

// follow moves a cover to a file whose folder was renamed, and reports whether there was one.
func (k *Keeper) follow(file hide.File) bool {
	for path, c := range k.covers {
		if c.Identity == file.Identity && filepath.Base(path) == filepath.Base(file.Path) && c.folder == identity(filepath.Dir(file.Path)) {
			delete(k.covers, path)
			c.File, c.Inside = file, slices.Clone(c.Inside)
			for i, inner := range c.Inside {
				c.Inside[i] = file.Path + inner[len(path):]
			}
			k.covers[file.Path] = c
			return true
		}
	}
	return false
}

// sweep scans all the folders, and returns the files that need a new cover.
func (k *Keeper) sweep() (uncovered []hide.File, err error) {
	began := time.Now()
	// A folder that the box has made unreadable for now is no reason to stop the box. The next start reports it.
	found, _ := k.opts.Finder.Find()
	var moved []hide.File
	for _, file := range found {
		switch {
		case !k.uncovered(file):
			if k.opts.Finder.Outdated(k.covers[file.Path].Cover) {
				uncovered = append(uncovered, file)
			}
		case k.follow(file):
			moved = append(moved, file)
		default:
			uncovered = append(uncovered, file)
		}
	}
	k.swept, k.took = time.Now(), time.Since(began)
	if len(moved) > 0 {
		if err = k.showCovers(); err == nil {
			_, err = k.opts.Finder.Remember(moved, false)
		}
	}
	return uncovered, err
}

// cover returns the mounts that a paused box lacks, and records them as made.
func (k *Keeper) cover() (binds []mounts.Mount, err error) {
	uncovered, err := k.sweep()
	if err != nil {
		return nil, err
	}
	for _, file := range uncovered {
		c, err := k.opts.NewCover(file)
		if err != nil {
			return nil, err
		}
		k.covers[file.Path] = newCover(c)
		binds = append(binds, mounts.Mount{Source: c.Source, Target: k.opts.Folders.InBox(file.Path), ReadOnly: true, Dir: file.Dir})
	}
	first, err := k.opts.Finder.Remember(uncovered, false)
	k.appeared = append(k.appeared, first...)
	if err != nil {
		return nil, err
	}
	return binds, k.showCovers()
}

// showCovers drops the covers that are lost, and passes the list of the others to the box's git.
func (k *Keeper) showCovers() error {
	maps.DeleteFunc(k.covers, func(_ string, c cover) bool { return !c.intact() })
	var covers []hide.Cover
	for _, path := range slices.Sorted(maps.Keys(k.covers)) {
		covers = append(covers, k.covers[path].Cover)
	}
	paths, err := hide.Paths(covers)
	if err != nil {
		return err
	}
	return k.git.Show(paths)
}
