package gitguard

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

// A Watch follows the guarded files while a box runs.
//
// Nothing tells who wrote a file, so it goes by who could have. Under a mount that
// holds, only the host can. The box can too where the host has replaced the file
// and so lifted the mount, where the folder ignores case, and through a hard link.
// There a change stands only if it can make git run nothing, or is the one write
// that replaced the file.
type Watch struct {
	*Guard
	// paths are the guarded files and folders, and accepted their files as the host left them.
	paths          []string
	accepted, seen versions
	// folding has the folders that ignore case.
	folding mounts.Folders
	// tracked has what git has tracked at some time. A checkout may bring it back.
	tracked []string
}

// Watch takes the files as they are for the host's, so it comes before the box starts.
func (g *Guard) Watch() *Watch {
	w := &Watch{Guard: g, tracked: g.found.unmounted}
	for _, f := range g.found.folders {
		if !f.ReadOnly && IgnoresCase(f.Source) {
			w.folding = append(w.folding, f)
		}
	}
	w.Accept()
	return w
}

// Accept takes the files as they are for the host's. The box must not be running.
func (w *Watch) Accept() {
	w.paths = nil
	for path, h := range w.own.Held {
		if h.ReadOnly {
			w.paths = append(w.paths, path)
		}
	}
	for _, n := range w.needs() {
		// No placeholder can stand in for these, and the box could make them.
		if !n.create && w.found.gitDirs[filepath.Dir(n.path)] && !files.Exists(n.path) {
			w.paths = append(w.paths, n.path)
		}
	}
	w.seen = readVersions(w.own.Folders, w.paths, w.seen)
	w.accepted = maps.Clone(w.seen)
}

// Folders returns those whose entries matter.
func (w *Watch) Folders() (dirs []string) {
	for _, path := range w.paths {
		if dirs = append(dirs, filepath.Dir(path)); isDir(path) {
			dirs = append(dirs, path)
		}
	}
	return dirs
}

// Concerns reports whether a change to a path calls for a Look.
func (w *Watch) Concerns(path string) bool {
	path = fold(path)
	return slices.ContainsFunc(w.paths, func(guarded string) bool { return files.Within(fold(guarded), path) })
}

// Look accepts what is plainly the host's doing, and returns a path for which the
// box must be paused, or "". Judge and Mend come next.
func (w *Watch) Look() (path string, err error) {
	last := w.seen
	if changed := w.changes(); len(changed) > 0 {
		return changed[0], nil
	}
	for path := range w.own.Held {
		if !w.own.holds(path) {
			return path, nil
		}
	}
	if !maps.Equal(last, w.seen) {
		if err := w.resurvey(); err != nil {
			return "", err
		}
	}
	if missing := w.missing(); len(missing) > 0 {
		return missing[0].path, nil
	}
	return "", nil
}

// changes reads the files, and returns those that it cannot accept.
func (w *Watch) changes() (paths []string) {
	w.seen = readVersions(w.own.Folders, w.paths, w.seen)
	both := maps.Clone(w.accepted)
	maps.Copy(both, w.seen)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		was, now := w.accepted[path], w.seen[path]
		// A mount that holds now has held all along, so this comes after the reading.
		if was.equal(now) || w.sealed(path) && max(was.links, now.links) <= 1 || w.harmless(path, was, now) {
			w.accepted[path] = now
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}

func (w *Watch) sealed(path string) bool { return !w.folding.Contain(path) && !w.own.exposes(path) }

func (w *Watch) harmless(path string, was, now version) bool {
	// Git never writes a configuration in place.
	isConfig := w.found.items[path].Keys != nil || filepath.Base(path) == "config.worktree"
	if !isConfig || !now.kept || !now.mode.IsRegular() || w.folding.Contain(path) && was.inode == now.inode && w.own.holds(path) {
		return false
	}
	before, _ := parseConfig([]byte(was.content))
	after, err := parseConfig([]byte(now.content))
	harmless := func(s setting) bool { return s.harmless() || w.remoteOutOfReach(path, s) }
	return err == nil && slices.Equal(slices.DeleteFunc(before, harmless), slices.DeleteFunc(after, harmless))
}

// remoteOutOfReach reports a remote that is an ssh alias, or a folder whose hooks the box cannot write.
func (w *Watch) remoteOutOfReach(file string, s setting) bool {
	address := strings.TrimPrefix(s.value, "file://")
	if s.pattern() != "remote.*.url" || filepath.Base(filepath.Dir(file)) != dotGit {
		return false
	} else if strings.Contains(address, ":") {
		return sshAlias.MatchString(address)
	}
	workTree := filepath.Dir(filepath.Dir(file))
	// Git also tries the name with ".git" after it.
	return plainPath.MatchString(address) && !w.own.Folders.Overlap(mounts.Folders{{Source: resolve(workTree, address)}, {Source: resolve(workTree, address+dotGit)}})
}

// Judge is for a box that is paused or has ended. It returns the files that the box may have
// changed, and those that it can have changed only if it still has them open. writes counts
// the completed writes to a path since the last Accept, if that is known.
func (w *Watch) Judge(writes func(path string) (int, bool)) (suspect, doubtful []string) {
	for _, path := range w.changes() {
		now := w.seen[path]
		_, mounted := w.own.Held[path]
		count, known := writes(path)
		switch folding := w.folding.Contain(path); {
		case !now.exists() && (!folding || !w.inUse(path)):
			// The box cannot remove what is mounted.
		case !folding && mounted && !w.own.holds(path) && known && count <= 1 && now.links == 1:
			doubtful = append(doubtful, path)
		default:
			suspect = append(suspect, path)
		}
	}
	return suspect, doubtful
}

// inUse tells a file that has gone from one that went with its repository.
func (w *Watch) inUse(path string) bool {
	for gitDir := range w.found.gitDirs {
		if files.Within(gitDir, path) && !files.Exists(filepath.Join(gitDir, "HEAD")) {
			return false
		}
	}
	return isDir(filepath.Dir(path)) && !slices.Contains(w.own.Placeholders, path)
}

// PutBack undoes the changes to files that Judge has named, and returns an error that says so.
func (w *Watch) PutBack(paths []string) error {
	w.last = nil // It has seen what is undone here.
	var lines []string
	for _, path := range paths {
		line, now := path, w.seen[path]
		if now.kept {
			if file, err := w.store.setAside(w.own.ID, path, now); err == nil {
				line += "; the changed file is kept as " + file
			}
		}
		if err := w.accepted[path].restore(w.own.Folders, path); err != nil {
			line += fmt.Sprintf("; IT COULD NOT BE PUT BACK (%v), so check it before you use git", err)
		}
		lines = append(lines, text.Clean(line))
	}
	w.seen = readVersions(w.own.Folders, w.paths, w.seen)
	w.accepted = maps.Clone(w.seen)
	// The box is over, so the files that replace these have lost no protection.
	for _, path := range paths {
		delete(w.own.Held, path)
	}
	return errors.Join(fmt.Errorf("git's guarded files changed where the box could write them, so they were put back. If that was you, do it again while no box runs here:\n  %s",
		strings.Join(lines, "\n  ")), w.update(func([]*record) error { return nil }))
}
