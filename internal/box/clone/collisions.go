package clone

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"boxbuild/internal/box/fault"
)

// clearTheWay fails if going from the commit head to the tree next would overwrite anything that
// is not committed. Git checks that too, except for ignored files such as .env.
//
// With takeEqual, a file that already has its next content is staged, which git then accepts. That
// is what becomes of the user's uncommitted changes when the clone has committed them.
func (s *session) clearTheWay(head, next string, takeEqual bool) {
	edits, changed := s.edits(head, next), map[string]dirty{}
	inHead := map[string]bool{}
	for _, e := range edits {
		inHead[e.path] = e.from.mode != absentMode
	}
	blocked := map[string]bool{}
	for _, d := range s.status("no") {
		changed[d.path] = d
		if !takeEqual && d.staged != ' ' {
			blocked[d.path] = true // A merge with conflicts needs an index without changes.
		}
	}
	var present []dirty
	for _, e := range edits {
		d, isDirty := changed[e.path]
		switch obstacle, isDir := s.obstacle(e.path, inHead); {
		case isDirty && d.staged != ' ' && d.unstaged != ' ':
			blocked[e.path] = true // The index has a version that is nowhere else.
		case isDirty:
			present = append(present, d)
		case obstacle == "":
		case isDir:
			for _, file := range s.list("ls-files", "-z", "--others", "--", ":(literal)"+obstacle) {
				blocked[file] = true
			}
		case obstacle == e.path:
			present = append(present, dirty{path: e.path})
		default:
			blocked[obstacle] = true
		}
	}
	if takeEqual && len(present) > 0 {
		maps.Copy(blocked, pathsOf(s.edits(next, s.rewrite(next, func() { s.stage(present) }))))
	} else {
		for _, d := range present {
			blocked[d.path] = true
		}
	}
	if len(blocked) > 0 {
		s.fail(fault.Of(fault.ErrConflict, "you have uncommitted work in the way, in %s; commit, stash or move it, %s", some(slices.Sorted(maps.Keys(blocked))), otherWay))
	} else if len(present) > 0 {
		s.stage(present)
	}
}

// obstacle returns what stands where a new file must go: at its path, or in place of a folder above it.
func (s *session) obstacle(file string, inHead map[string]bool) (name string, isDir bool) {
	for at := file; at != "."; at = path.Dir(at) {
		if inHead[at] {
			return "", false // It is committed, and so git's to replace.
		} else if info, err := os.Lstat(filepath.Join(s.repo.Dir, at)); err == nil && (at == file || !info.IsDir()) {
			name, isDir = at, info.IsDir()
		}
	}
	return name, isDir
}
