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
// There is no way to know who wrote a file, so it decides by who could have. Under an intact mount, only the
// host can write. The box can too where the host has replaced the file and so detached the mount, where the
// folder is case-insensitive, and through a hard link. There a change is accepted only if it cannot make git
// run anything, or is the single write that replaced the file.
type Watch struct {
	*Guard
	// paths are the guarded files and folders, and accepted their files as the host left them.
	paths          []string
	accepted, seen versions
	// caseInsensitive has the folders that ignore case.
	caseInsensitive mounts.Folders
	// tracked has what git has tracked at some time. A checkout may bring it back.
	tracked []string
}

// Watch trusts the current files as the host's, so it must be called before the box starts.
func (g *Guard) Watch() *Watch {
	w := &Watch{Guard: g, tracked: g.found.unmounted}
	for _, f := range g.found.folders {
		if !f.ReadOnly && IgnoresCase(f.Source) {
			w.caseInsensitive = append(w.caseInsensitive, f)
		}
	}
	w.Accept()
	return w
}

// Accept trusts the current files as the host's. The box must not be running.
func (w *Watch) Accept() {
	w.paths = nil
	for path, h := range w.own.Held {
		if h.ReadOnly {
			w.paths = append(w.paths, path)
		}
	}
	for _, n := range w.needs() {
		// These cannot have a placeholder, and the box could create them.
		if !n.create && w.found.gitDirs[filepath.Dir(n.path)] && !files.Exists(n.path) {
			w.paths = append(w.paths, n.path)
		}
	}
	w.seen = readVersions(w.own.Folders, w.paths, w.seen)
	w.accepted = maps.Clone(w.seen)
}

// Folders returns the folders to watch for events.
func (w *Watch) Folders() (dirs []string) {
	for _, path := range w.paths {
		dirs = append(dirs, filepath.Dir(path))
		if isDir(path) {
			dirs = append(dirs, path)
		}
	}
	return dirs
}

// Concerns reports whether a change to a path needs a Check.
func (w *Watch) Concerns(path string) bool {
	path = fold(path)
	return slices.ContainsFunc(w.paths, func(guarded string) bool { return files.Within(fold(guarded), path) })
}

// Check accepts the changes that only the host can have made, and returns a path for which the
// box must be paused, or "". After a pause, call Classify and Repair.
func (w *Watch) Check() (path string, err error) {
	last := w.seen
	if changed := w.changes(); len(changed) > 0 {
		return changed[0], nil
	}
	for path := range w.own.Held {
		if !w.own.isMounted(path) {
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
		// A mount that is intact now has been intact all along, so it is checked after the files are read.
		if was.equal(now) || w.sealed(path) && max(was.links, now.links) <= 1 || w.harmless(path, was, now) {
			w.accepted[path] = now
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}

func (w *Watch) sealed(path string) bool {
	return !w.caseInsensitive.Contain(path) && !w.own.exposes(path)
}

func (w *Watch) harmless(path string, was, now version) bool {
	// Git never writes a configuration in place.
	isConfig := w.found.items[path].Keys != nil || filepath.Base(path) == "config.worktree"
	if !isConfig || !now.kept || !now.mode.IsRegular() || w.caseInsensitive.Contain(path) && was.inode == now.inode && w.own.isMounted(path) {
		return false
	}
	before, _ := parseConfig([]byte(was.content))
	after, err := parseConfig([]byte(now.content))
	harmless := func(s setting) bool { return s.harmless() || w.remoteOutOfReach(path, s) }
	return err == nil && slices.Equal(slices.DeleteFunc(before, harmless), slices.DeleteFunc(after, harmless))
}

// remoteOutOfReach reports whether a remote is an ssh alias, or a folder whose hooks the box cannot write.
func (w *Watch) remoteOutOfReach(file string, s setting) bool {
	address := strings.TrimPrefix(s.value, "file://")
	if s.pattern() != "remote.*.url" || filepath.Base(filepath.Dir(file)) != dotGit {
		return false
	} else if strings.Contains(address, ":") {
		return sshAlias().MatchString(address)
	}
	workTree := filepath.Dir(filepath.Dir(file))
	// Git also tries the name with ".git" after it.
	return plainPath().MatchString(address) && !w.own.Folders.Overlap(mounts.Folders{{Source: resolve(workTree, address)}, {Source: resolve(workTree, address+dotGit)}})
}

// Classify is called when the box is paused or has ended. It returns the files that the box may have
// changed, and those that it can have changed only if it still has them open. writes counts the
// completed writes to a path since the last Accept, if that is known.
func (w *Watch) Classify(writes func(path string) (int, bool)) (suspect, doubtful []string) {
	for _, path := range w.changes() {
		now := w.seen[path]
		_, mounted := w.own.Held[path]
		count, known := writes(path)
		switch caseInsensitive := w.caseInsensitive.Contain(path); {
		case !now.exists() && (!caseInsensitive || !w.inUse(path)):
			// The box cannot remove what is mounted.
		case !caseInsensitive && mounted && !w.own.isMounted(path) && known && count <= 1 && now.links == 1:
			doubtful = append(doubtful, path)
		default:
			suspect = append(suspect, path)
		}
	}
	return suspect, doubtful
}

// inUse distinguishes a file that was deleted alone from one that was deleted with its repository.
func (w *Watch) inUse(path string) bool {
	for gitDir := range w.found.gitDirs {
		if files.Within(gitDir, path) && !files.Exists(filepath.Join(gitDir, "HEAD")) {
			return false
		}
	}
	return isDir(filepath.Dir(path)) && !slices.Contains(w.own.Placeholders, path)
}

// Revert undoes the changes to the files that Classify has returned, and returns an error that says so.
func (w *Watch) Revert(paths []string) error {
	w.last = nil // That survey has seen the changes that are reverted here.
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
	// The box has ended, so the files that replace these have lost no protection.
	for _, path := range paths {
		delete(w.own.Held, path)
	}
	return errors.Join(fmt.Errorf("git's guarded files changed where the box could write them, so they were put back. If that was you, do it again while no box runs here:\n  %s",
		strings.Join(lines, "\n  ")), w.update(func([]*record) error { return nil }))
}
