package snapshot

import (
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"boxbuild/internal/gitindex"
	"boxbuild/internal/ignore"
)

// Rules say what a snapshot leaves out, beside what is regenerable. Their paths are real.
type Rules struct {
	// Fixed can be neither changed nor moved by the box, and is not recorded at all.
	Fixed []string `json:"fixed,omitempty"`
	// Covered is out of the box's sight, and moves with the folder that holds it.
	Covered []string `json:"covered,omitempty"`
	// Expendable has gitignore patterns, relative to the folder.
	Expendable []string `json:"expendable,omitempty"`
}

// A pathSet has paths from the root, as the names in each folder.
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

// A ruling applies Rules to one folder.
type ruling struct {
	root           string
	fixed, covered pathSet
	expendable     ignore.Patterns

	mu    sync.Mutex
	index gitindex.Cache
}

func (r Rules) in(root string) (*ruling, error) {
	expendable, err := ignore.Parse(r.Expendable)
	return &ruling{root: root, fixed: newPathSet(root, r.Fixed), covered: newPathSet(root, r.Covered), expendable: expendable}, err
}

func (r *ruling) ignores(dir, name string) bool { return r.fixed.has(dir, name) }

// skips judges an entry of the folder dir by its name. old is that folder in the last snapshot.
func (r *ruling) skips(dir string, n, old *Node) bool {
	switch {
	case r.covered.has(dir, n.Name), len(r.expendable) > 0 && r.expendable.Match(Join(dir, n.Name), n.IsDir()):
		return true
	case n.Name == "node_modules":
		return n.IsDir() && r.dispensable(Join(dir, n.Name), old.folder(n.Name))
	}
	return n.Name == "__pycache__" && n.IsDir()
}

const (
	cacheTag       = "CACHEDIR.TAG"
	cacheSignature = "Signature: 8a477f597d28d172789f06886806bc55"
)

// venvNames are all that a venv has at its top, unless it was made in a folder with other work.
var venvNames = []string{
	"pyvenv.cfg", "bin", "etc", "include", "lib", "lib64", "man", "share", "Include", "Lib", "Scripts", ".gitignore", ".lock", ".setup-pkgs", cacheTag,
}

// regenerable judges the open folder dir by the names in it.
func (r *ruling) regenerable(fd int, dir string, names []string, old *Node) bool {
	if _, isVenv := slices.BinarySearch(names, "pyvenv.cfg"); isVenv {
		return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(venvNames, name) }) && r.dispensable(dir, old)
	}
	_, tagged := slices.BinarySearch(names, cacheTag)
	return tagged && signed(fd) && r.dispensable(dir, old)
}

func signed(dir int) bool {
	tag, err := openFileAt(dir, cacheTag, unix.O_RDONLY)
	if err != nil {
		return false
	}
	defer func() { _ = tag.Close() }()
	start, _ := io.ReadAll(io.NewSectionReader(tag, 0, int64(len(cacheSignature))))
	return string(start) == cacheSignature
}

// dispensable is asked of a folder that looks regenerable. One that was kept stays so, since a
// box could tag any folder in one run and delete it in the next.
func (r *ruling) dispensable(dir string, old *Node) bool {
	if old.IsSkipped() || !old.IsEmpty() {
		return old.IsSkipped()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.index.TracksBelow(r.root + "/" + dir)
}
