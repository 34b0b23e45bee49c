package clone

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	absentMode  = "000000"
	gitlinkMode = "160000"
)

// An entry is what a tree holds at a path, which may be nothing.
type entry struct{ mode, id string }

// An edit is a path at which two trees differ.
type edit struct {
	path     string
	from, to entry
}

// edits compares two commits or trees.
func (s *session) edits(from, to string) (all []edit) {
	for pair := range slices.Chunk(s.list("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to), 2) {
		if f := strings.Fields(strings.TrimPrefix(pair[0], ":")); len(pair) == 2 {
			all = append(all, edit{pair[1], entry{f[0], f[2]}, entry{f[1], f[3]}})
		}
	}
	return all
}

func pathsOf(edits []edit) map[string]bool {
	paths := map[string]bool{}
	for _, e := range edits {
		paths[e.path] = true
	}
	return paths
}

// rewrite returns a tree as change leaves it in an index of its own.
func (s *session) rewrite(tree string, change func()) string {
	dir, env := s.scratch(), s.env
	defer func() { _, s.env = os.RemoveAll(dir), env }()
	s.env = append(slices.Clone(env), "GIT_INDEX_FILE="+filepath.Join(dir, "index"))
	s.ask("read-tree", tree)
	change()
	return s.ask("write-tree", "--missing-ok")
}

// undo returns a commit's tree with the edits taken back.
func (s *session) undo(commit string, edits []edit) string {
	if len(edits) == 0 {
		return s.treeOf(commit)
	}
	var lines []string
	for _, e := range edits {
		lines = append(lines, e.from.mode+" "+e.from.id+"\t"+e.path)
	}
	return s.rewrite(commit, func() { s.feed(terminated(lines), "update-index", "--replace", "-z", "--index-info") })
}

// A dirty path differs between HEAD, the index and the work tree. The letters are git status's.
type dirty struct {
	path             string
	staged, unstaged byte
}

// gone is also true of a file that 'git rm --cached' has left where it was.
func (d dirty) gone() bool {
	return d.staged == 'D' && d.unstaged == ' ' || d.unstaged == 'D' && d.staged != 'U'
}

// status takes git's word for which untracked files to list: "all" or "no".
func (s *session) status(untracked string) (all []dirty) {
	s.each(func(record string) { all = append(all, dirty{record[3:], record[0], record[1]}) },
		"status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--untracked-files="+untracked)
	return all
}

// stage makes the index hold the paths as the work tree has them.
func (s *session) stage(paths []dirty) {
	var gone, present []string
	for _, d := range paths {
		if d.gone() {
			gone = append(gone, d.path)
		} else {
			present = append(present, d.path)
		}
	}
	s.feed(terminated(gone), "update-index", "--force-remove", "-z", "--stdin")
	s.feed(terminated(present), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
}
