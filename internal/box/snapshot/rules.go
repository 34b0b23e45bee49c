package snapshot

import (
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/ignore"
)

// Rules say what a snapshot leaves out, in addition to regenerable folders. Their paths have no symlinks.
type Rules struct {
	// Fixed paths can be neither changed nor moved by the box, and are not recorded at all.
	Fixed []string `json:"fixed,omitempty"`
	// Covered paths are hidden from the box, but move with the folder that holds them.
	Covered []string `json:"covered,omitempty"`
	// Expendable has gitignore patterns, relative to the folder.
	Expendable []string `json:"expendable,omitempty"`
}

// A pathSet holds paths relative to the root, as a list of names for each folder.
type pathSet map[string][]string

func newPathSet(root string, paths []string) pathSet {
	set := pathSet{}
	for _, file := range paths {
		if name, inside := strings.CutPrefix(file, root+"/"); inside {
			set[path.Dir(name)] = append(set[path.Dir(name)], path.Base(name))
		}
	}
	return set
}

func (set pathSet) has(dir, name string) bool { return slices.Contains(set[dir], name) }

// A filter applies Rules to one folder.
type filter struct {
	root           string
	fixed, covered pathSet
	// In a git folder only the patterns that name .git apply, since "logs/" would match the stash.
	expendable, expendableInGit ignore.Patterns
	isGit                       bool
	// since is the time of the last snapshot.
	since time.Time

	mu    sync.Mutex
	index gitindex.Cache
}

func (r Rules) in(root string, since time.Time) (_ *filter, err error) {
	own := &filter{root: root, fixed: newPathSet(root, r.Fixed), covered: newPathSet(root, r.Covered), since: since}
	own.isGit = files.Exists(root+"/HEAD") && files.Exists(root+"/objects")
	if own.expendable, err = ignore.Parse(r.Expendable); err == nil {
		own.expendableInGit, err = ignore.Parse(slices.DeleteFunc(slices.Clone(r.Expendable), func(pattern string) bool { return !inGit(pattern) }))
	}
	return own, err
}

func inGit(path string) bool {
	return strings.Contains("/"+strings.TrimPrefix(path, "!")+"/", "/.git/")
}

func (r *filter) ignores(dir, name string) bool { return r.fixed.has(dir, name) }

// skips reports whether an entry of the folder dir is left out by its name. old is dir in the last snapshot.
func (r *filter) skips(dir string, n, old *Node) bool {
	regenerable := n.IsDir() && (n.Name == "node_modules" || n.Name == "__pycache__")
	if covered := r.covered.has(dir, n.Name); covered || !regenerable && len(r.expendable) == 0 {
		return covered
	}
	path := Join(dir, n.Name)
	if r.isGit || inGit(path) {
		return r.expendableInGit.Match(path, n.IsDir())
	}
	return r.expendable.Match(path, n.IsDir()) || regenerable && (n.Name == "__pycache__" || r.safeToSkip(path, old.folder(n.Name)))
}

const (
	cacheTag       = "CACHEDIR.TAG"
	cacheSignature = "Signature: 8a477f597d28d172789f06886806bc55"
)

// venvNames are all the top-level entries of a venv, unless it was made in a folder with other files.
var venvNames = []string{
	"pyvenv.cfg", "bin", "etc", "include", "lib", "lib64", "man", "share", "Include", "Lib", "Scripts", ".gitignore", ".lock", ".setup-pkgs", cacheTag,
}

// regenerable reports whether the names in the open folder dir show it to be a venv or a cache.
func (r *filter) regenerable(fd int, dir string, names []string, old *Node) bool {
	if _, isVenv := slices.BinarySearch(names, "pyvenv.cfg"); isVenv {
		return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(venvNames, name) }) && r.safeToSkip(dir, old)
	}
	_, tagged := slices.BinarySearch(names, cacheTag)
	return tagged && hasCacheSignature(fd) && r.safeToSkip(dir, old)
}

func hasCacheSignature(dir int) bool {
	tag, err := openFileAt(dir, cacheTag, unix.O_RDONLY)
	if err != nil {
		return false
	}
	defer func() { _ = tag.Close() }()
	start, _ := io.ReadAll(io.NewSectionReader(tag, 0, int64(len(cacheSignature))))
	return string(start) == cacheSignature
}

// safeToSkip reports whether a folder that looks regenerable can be left out. One that was stored before is
// still stored, since a box could tag any folder in one run and delete it in the next.
func (r *filter) safeToSkip(dir string, old *Node) bool {
	if !old.IsEmpty() {
		return false
	}
	if old.IsSkipped() {
		// This avoids reading git's index on every run.
		if _, gitDir := gitindex.Locate(r.root + "/" + dir); gitDir == "" || !files.ChangedSince(gitDir+"/index", r.since) {
			return true
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.index.TracksBelow(r.root + "/" + dir)
}
