package clone

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"boxbuild/internal/fault"
)

// A folder is the user's work tree, as far as an apply touches it.
type folder struct {
	s *session
	// head is the tree that is committed.
	head   string
	status map[string]dirty
	// foldsCase means that the file system is case-insensitive.
	foldsCase bool
	// seen are the uncommitted changes that the clone has too, in files that it changed further. Such a
	// file can be replaced, since its content is stored in git with the clone's work.
	seen []edit
	// others are the rest of the uncommitted changes in the files that the clone has changed.
	others []edit
}

// folder inspects the files that the changes affect. m merges onto HEAD.
func (s *session) folder(m *merger, changes []edit) *folder {
	f := &folder{s: s, head: m.onto, status: map[string]dirty{}}
	folds, _ := s.try("config", "--type=bool", "core.ignoreCase")
	f.foldsCase = folds == "true"
	for _, d := range s.status("no") {
		f.status[d.path] = d
	}
	// The status says nothing of a file that is marked assume-unchanged or skip-worktree.
	changed := pathsOf(changes)
	s.each(func(record string) {
		tag, file := record[0], record[2:]
		if _, listed := f.status[file]; !listed && changed[file] && (tag == 'S' || tag == 'h' || tag == 's') {
			if _, err := os.Lstat(filepath.Join(s.repo.Dir, file)); err == nil {
				f.status[file] = dirty{file, ' ', 'M'}
			}
		}
	}, "ls-files", "-z", "-v")
	base, onHead := map[string]entry{}, slices.Clone(changes)
	for i, e := range changes {
		if h, changed := m.host[e.path]; changed {
			onHead[i].from = h.to
		}
		base[e.path] = e.from
	}
	for _, e := range f.uncommitted(onHead) {
		if e.to == base[e.path] {
			f.seen = append(f.seen, e)
		} else {
			f.others = append(f.others, e)
		}
	}
	return f
}

// uncommitted returns how the folder differs from HEAD at the paths of some edits, ignored files included.
func (f *folder) uncommitted(edits []edit) []edit {
	var present []dirty
	tracked := f.tracked(edits)
	for _, e := range edits {
		if d, isDirty := f.status[e.path]; isDirty {
			present = append(present, d)
		} else if obstacle, isDir := f.obstacle(e.path, tracked); obstacle == e.path && !isDir {
			present = append(present, dirty{path: e.path})
		}
	}
	if len(present) == 0 {
		return nil
	}
	return f.s.edits(f.head, f.s.rewrite(f.head, func() { f.s.stage(present) }))
}

// A checkout takes the folder and the index from one tree to another.
type checkout struct {
	from, to string
	files    []edit
	// before adds the uncommitted changes in from to the index. after removes the uncommitted changes in
	// to, and adds the conflicts. Both are input for 'git update-index --index-info'.
	before, after string
}

// checkout plans to set the index to the tree committed, and the folder to the tree next, which
// comes from the merge result. It fails if that would overwrite content that exists nowhere else.
// Git checks that too, except for ignored files such as .env.
func (f *folder) checkout(committed, next string, result merged) checkout {
	s, blocked := f.s, map[string]bool{}
	// Through a rename, the merge can also change a file that the clone did not.
	known := pathsOf(slices.Concat(f.seen, f.others))
	moves := s.edits(f.head, next)
	others := append(f.uncommitted(slices.DeleteFunc(slices.Clone(moves), func(e edit) bool { return known[e.path] })), f.others...)
	local := slices.Concat(f.seen, others)
	c := checkout{from: s.patched(f.head, local), to: next, before: indexInfo(local), files: moves}
	if len(local) > 0 {
		c.files = s.edits(c.from, next)
	}
	changing := pathsOf(c.files)
	for _, e := range others {
		// A file that already has its new content does not block the apply.
		blocked[e.path] = changing[e.path]
	}
	for _, e := range slices.Concat(local, moves) {
		// The index may have a version that exists nowhere else.
		d, isDirty := f.status[e.path]
		blocked[e.path] = blocked[e.path] || isDirty && d.staged != ' ' && d.unstaged != ' '
	}
	if !result.clean() {
		// 'git merge --abort' would discard these.
		maps.Copy(blocked, pathsOf(local))
		for _, d := range f.status {
			blocked[d.path] = blocked[d.path] || d.staged != ' '
		}
	}
	tracked := f.tracked(c.files)
	for _, e := range c.files {
		if obstacle, isDir := f.obstacle(e.path, tracked); isDir {
			for _, file := range s.list("ls-files", "-z", "--others", "--", ":(literal)"+obstacle) {
				blocked[file] = blocked[file] || !tracked[f.fold(file)]
			}
		} else if obstacle != "" {
			blocked[obstacle] = true
		}
	}
	maps.DeleteFunc(blocked, func(_ string, is bool) bool { return !is })
	if len(blocked) > 0 {
		s.fail(fault.Of(fault.ErrConflict, "you have uncommitted work in the way, in %s; commit, stash or move it, %s", quoteFew(slices.Sorted(maps.Keys(blocked))), otherWay))
	}
	f.requireWritable(c.files)

	if committed != next {
		c.after = indexInfo(s.edits(next, committed))
	}
	for _, file := range result.conflicts() {
		c.after += indexInfo([]edit{{path: file, to: entry{absentMode, strings.Repeat("0", len(next))}}})
	}
	c.after += terminated(result.stages)
	return c
}

// requireWritable is needed because git only warns of a file that it cannot delete.
func (f *folder) requireWritable(edits []edit) {
	checked := map[string]bool{}
	for _, e := range edits {
		if dir := path.Dir(e.path); !checked[dir] && !e.from.absent() {
			checked[dir] = true
			if err := unix.Access(filepath.Join(f.s.repo.Dir, dir), unix.W_OK); err != nil && err != unix.ENOENT {
				f.s.fail(fault.Of(fault.ErrConflict, "the folder %q cannot be changed (%v); make it writable, %s", dir, err, otherWay))
			}
		}
	}
}

func (f *folder) fold(file string) string {
	if f.foldsCase {
		return strings.ToLower(file)
	}
	return file
}

// tracked returns the files that the edits start from.
func (f *folder) tracked(edits []edit) map[string]bool {
	tracked := map[string]bool{}
	for _, e := range edits {
		if !e.from.absent() {
			tracked[f.fold(e.path)] = true
		}
	}
	return tracked
}

// obstacle returns the file that blocks a new file: one at its path, or in place of a parent folder.
func (f *folder) obstacle(file string, tracked map[string]bool) (name string, isDir bool) {
	for at := file; at != "."; at = path.Dir(at) {
		if tracked[f.fold(at)] {
			return "", false // Git replaces a tracked file itself.
		} else if info, err := os.Lstat(filepath.Join(f.s.repo.Dir, at)); err == nil && (at == file || !info.IsDir()) {
			name, isDir = at, info.IsDir()
		}
	}
	return name, isDir
}
