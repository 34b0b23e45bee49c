package checkpoint

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
)

// Files are compared with git's blobs only up to this size and number, since a user waits for it.
const (
	maxCompared     = 1000
	maxComparedSize = 4 << 20
)

// countLosses finds the files whose content was deleted or replaced, and is not in git.
func (t *tally) countLosses() {
	indexes := indexFinder{c: t.c, f: t.f, byDir: map[string]tracker{}, byGitDir: map[string]*gitindex.Index{}}
	compared := 0
	for s := range t.f.Changes() {
		old := s.Before
		if s.Git != nil || old.IsSkipped() || !old.IsRegular() && old.Type() != unix.S_IFLNK || t.f.AfterEnd(s) {
			continue
		}
		switch git := indexes.of(path.Dir(s.Path)); {
		case s.After == nil || s.After.IsDir():
			if !git.index.Has(git.prefix+old.Name) && !t.arrived[fileOf(old)] {
				t.Untracked++
			}
		case compared < maxCompared && !t.stashed && git.index.Has(git.prefix+old.Name):
			holds := func(n *snapshot.Node) bool {
				content, err := t.f.Store.Read(n, maxComparedSize)
				return err == nil && git.index.Holds(git.prefix+old.Name, content)
			}
			if compared++; holds(s.After) && !holds(old) {
				t.Reset++
			}
		}
	}
}

// A file is the same under any name. The inode alone would not do, since a new file often
// gets that of one just deleted.
type file struct {
	inode    uint64
	modified int64
}

func fileOf(n *snapshot.Node) file { return file{n.Inode, n.Modified} }

// A tracker is git's index from before the box ran, and a folder's path in that with a slash.
type tracker struct {
	index  *gitindex.Index
	prefix string
}

type indexFinder struct {
	c        *Checkpoint
	f        *Folder
	byDir    map[string]tracker
	byGitDir map[string]*gitindex.Index
}

func (x indexFinder) of(dir string) tracker {
	if found, known := x.byDir[dir]; known {
		return found
	}
	// The pointer of a worktree or a submodule is read-only in a box, and so is as it was.
	inside := filepath.Join(x.f.Path, dir, "file")
	workTree, gitDir := gitindex.Locate(inside)
	for above := dir; ; above = path.Dir(above) {
		if here := filepath.Join(x.f.Path, above); len(here) >= len(workTree) && IsGit(x.f.Root.Before.Folder(snapshot.Join(above, ".git"))) {
			workTree, gitDir = here, filepath.Join(here, ".git")
			break
		} else if above == "." {
			break
		}
	}
	if x.byGitDir[gitDir] == nil {
		x.byGitDir[gitDir], _ = gitindex.Read(x.gitFolder(gitDir), "index")
	}
	x.byDir[dir] = tracker{x.byGitDir[gitDir], strings.TrimPrefix(strings.TrimSuffix(inside, "file"), workTree+"/")}
	return x.byDir[dir]
}

// gitFolder returns a git folder as it was before the box ran.
func (x indexFinder) gitFolder(dir string) fs.FS {
	for _, f := range x.c.Folders {
		if name, err := filepath.Rel(f.Path, dir); err == nil && files.Within(f.Path, dir) {
			return f.Store.FS(f.Root.Before.Folder(name))
		}
	}
	return os.DirFS(dir)
}
