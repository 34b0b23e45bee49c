package checkpoint

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/gitstate"
)

// Files are compared with git's blobs only up to this size and number, since a user waits for it.
const (
	maxCompared     = 1000
	maxComparedSize = 4 << 20
)

// countLosses counts the files that were deleted or reset to git's version, and whose content exists nowhere else.
func (t *tally) countLosses() {
	finder := repositoryFinder{c: t.c, f: t.f, byDir: map[string]workTreeDir{}, byGitDir: map[string]*repository{}}
	compared := 0
	for s := range t.f.Changes() {
		old, deleted := s.Before, s.After == nil || s.After.IsDir()
		if s.Git != nil || !s.NeedsUndo() || !old.IsRegular() && old.Type() != unix.S_IFLNK || t.f.AfterEnd(s) || deleted && t.arrived[fileIDOf(old)] {
			continue
		}
		at := finder.of(path.Dir(s.Path))
		name := at.prefix + old.Name
		tracked := at.index.Has(name)
		if !tracked && !deleted {
			continue
		}
		blobOf := func(n *snapshot.Node) string {
			compared++
			if compared <= 2*maxCompared {
				if content, err := t.f.Store.Read(n, maxComparedSize); err == nil {
					return at.index.BlobOf(name, content)
				}
			}
			return ""
		}
		switch blob := blobOf(old); {
		case at.saved(blob):
		case !tracked:
			t.Untracked++
		case blob == "":
		case blob != at.index.Blob(name):
			// What LFS tracks never equals its blob.
			if deleted && at.before.Folder("lfs") == nil || !deleted && blobOf(s.After) == at.index.Blob(name) {
				t.Reset++
			}
		case at.staged(blob) && at.indexAfter().Blob(name) != blob && (deleted || at.wasThere(blobOf(s.After))):
			t.Reset++
		}
	}
}

// A fileID identifies a file under any name. The inode alone is not enough, since a new
// file often reuses the inode of one just deleted.
type fileID struct {
	inode    uint64
	modified int64
}

func fileIDOf(n *snapshot.Node) fileID { return fileID{n.Inode, n.Modified} }

// A repository is a git folder before and after the box. Both are nil if the box could not reach it.
type repository struct {
	before, after *snapshot.Node
	// index is the one from before.
	index      *gitindex.Index
	indexAfter func() *gitindex.Index
	// advanced reports whether a ref has a value that no ref had before, as after a commit or a stash.
	advanced func() bool
}

func loose(git *snapshot.Node, blob string) *snapshot.Node {
	if blob == "" {
		return nil
	}
	return git.Find(objectPath(blob))
}

func objectPath(blob string) string { return "objects/" + blob[:2] + "/" + blob[2:] }

// saved reports whether the box has committed or stashed a blob.
func (r *repository) saved(blob string) bool { return loose(r.after, blob) != nil && r.advanced() }

// staged reports whether a blob was written after HEAD last moved, and so is in no commit.
func (r *repository) staged(blob string) bool {
	object, log := loose(r.before, blob), r.before.Find("logs/HEAD")
	return object != nil && (log == nil || object.Modified > log.Modified)
}

// wasThere reports whether a blob existed before, rather than being written by the box.
func (r *repository) wasThere(blob string) bool {
	return blob != "" && (loose(r.after, blob) == nil || loose(r.before, blob) != nil)
}

// A workTreeDir is a folder in a work tree. prefix is its path there, with a trailing slash.
type workTreeDir struct {
	*repository
	prefix string
}

type repositoryFinder struct {
	c        *Checkpoint
	f        *Folder
	byDir    map[string]workTreeDir
	byGitDir map[string]*repository
}

func (x repositoryFinder) of(dir string) workTreeDir {
	if found, known := x.byDir[dir]; known {
		return found
	}
	// The .git file of a worktree or a submodule is read-only in a box, so it has not changed.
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
		x.byGitDir[gitDir] = x.open(gitDir)
	}
	x.byDir[dir] = workTreeDir{x.byGitDir[gitDir], strings.TrimPrefix(strings.TrimSuffix(inside, "file"), workTree+"/")}
	return x.byDir[dir]
}

func (x repositoryFinder) open(gitDir string) *repository {
	r, store := &repository{}, x.f.Store
	before, after := os.DirFS(gitDir), os.DirFS(gitDir)
	for _, f := range x.c.Folders {
		if name, err := filepath.Rel(f.Path, gitDir); err == nil && files.Within(f.Path, gitDir) {
			store, before, after = f.Store, f.Store.FS(f.Root.Before.Folder(name)), f.Store.FS(f.Root.After.Folder(name))
			// A linked worktree has its own index, and shares the rest.
			if path.Base(path.Dir(name)) == "worktrees" {
				name = path.Dir(path.Dir(name))
			}
			r.before, r.after = f.Root.Before.Folder(name), f.Root.After.Folder(name)
		}
	}
	r.index, _ = gitindex.Read(before, "index")
	r.indexAfter = sync.OnceValue(func() *gitindex.Index {
		index, _ := gitindex.Read(after, "index")
		return index
	})
	r.advanced = sync.OnceValue(func() bool {
		earlier := slices.Sorted(maps.Values(gitstate.Refs(store.FS(r.before))))
		for _, value := range gitstate.Refs(store.FS(r.after)) {
			if _, found := slices.BinarySearch(earlier, value); !found && !strings.HasPrefix(value, "ref: ") {
				return true
			}
		}
		return false
	})
	return r
}
