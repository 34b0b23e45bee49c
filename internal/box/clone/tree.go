package clone

import (
	"io"
	"os"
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

func (e entry) absent() bool { return e.mode == absentMode }

// A version is what an edit leaves at its path.
type version struct {
	path string
	entry
}

func (e edit) version() version { return version{e.path, e.to} }

var diffTree = []string{"diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"}

// edits compares two commits or trees.
func (s *session) edits(from, to string) []edit {
	if from == to {
		return nil
	}
	return slices.Clone(remember(s, "edits", []string{from, to}, func() []edit { return s.readEdits(nil, from, to)[""] }))
}

// editsOfCommits returns what each commit changed. A line is "COMMIT", or "COMMIT PARENT".
func (s *session) editsOfCommits(commits []string) map[string][]edit {
	if len(commits) == 0 {
		return nil
	}
	return s.readEdits(strings.NewReader(lines(commits)), "--root", "--stdin")
}

func (s *session) readEdits(input io.Reader, args ...string) map[string][]edit {
	all, commit := map[string][]edit{}, ""
	var fields []string
	s.eachFor(input, func(record string) {
		if fields != nil {
			all[commit], fields = append(all[commit], edit{record, entry{fields[0], fields[2]}, entry{fields[1], fields[3]}}), nil
		} else if modes, isEdit := strings.CutPrefix(record, ":"); isEdit {
			fields = strings.Fields(modes)
		} else {
			commit = record
		}
	}, slices.Concat(diffTree, args)...)
	return all
}

func pathsOf(edits []edit) map[string]bool {
	paths := map[string]bool{}
	for _, e := range edits {
		paths[e.path] = true
	}
	return paths
}

// only returns the edits at some paths, which are sorted.
func only(edits []edit, paths []string) []edit {
	return slices.DeleteFunc(slices.Clone(edits), func(e edit) bool {
		_, found := slices.BinarySearch(paths, e.path)
		return !found
	})
}

// rewrite loads a tree into a temporary index, calls change, and returns the resulting tree.
func (s *session) rewrite(tree string, change func()) string {
	t, env := s.repo.scratch, s.env
	if t == nil {
		var err error
		if t, err = newScratch(tempPrefix()); err != nil {
			s.fail(err)
			return ""
		}
		defer t.remove()
	}
	index := t.path("rewritten")
	defer func() { _, s.env = os.Remove(index), env }()
	s.env = append(slices.Clone(env), "GIT_INDEX_FILE="+index)
	s.run("read-tree", tree)
	change()
	return s.run("write-tree", "--missing-ok")
}

// patched returns the tree of a commit, or a tree, with the edits made.
func (s *session) patched(tree string, edits []edit) string {
	if len(edits) == 0 {
		return s.treeOf(tree)
	}
	return s.rewrite(tree, func() { s.runWithInput(indexInfo(edits), "update-index", "--replace", "-z", "--index-info") })
}

// indexInfo is the input with which 'git update-index -z --index-info' makes the edits.
func indexInfo(edits []edit) string {
	var records []string
	for _, e := range edits {
		records = append(records, e.to.mode+" "+e.to.id+"\t"+e.path)
	}
	return terminated(records)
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

// status runs git status. untracked is the value of --untracked-files: "all" or "no".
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
	s.runWithInput(terminated(gone), "update-index", "--force-remove", "-z", "--stdin")
	s.runWithInput(terminated(present), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
}
