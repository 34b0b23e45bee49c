// Package hide decides which files a box finds empty, and makes their covers.
package hide

import (
	"cmp"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"boxbuild/internal/box/listing"
	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/secret"
	"boxbuild/internal/text"
)

// A File is a file or folder to hide.
type File struct {
	// Path is real.
	Path string `json:"path"`
	Dir  bool   `json:"dir,omitempty"`
	files.Identity
	// Origin is the path that a rule matched: a link to the file, or where it was before a move.
	Origin string `json:"origin"`
	// Unasked says that it is hidden by the list of secret files alone.
	Unasked bool `json:"-"`
}

// A Finder looks in some real folders, at a box's start and again while it runs.
// It is for one goroutine.
type Finder struct {
	roots    []string
	rules    Rules
	patterns patterns
	trees    []*listing.Tree
	index    gitindex.Cache
	memory   *memory
	// open has the files that were found not to be secret, each with its state then. The
	// box has seen those, so what git makes of them later is no reason to hide them.
	open map[string]string
	// running says that the first look is over.
	running bool
	// Undecided says that the last look left a file for later, as git was at work.
	Undecided bool
	// Only, if set, limits the search to the real paths that it takes.
	Only func(path string) bool
}

// NewFinder reads what earlier boxes had hidden from the state folder. Its walks
// need serve only [secret.Candidate].
func NewFinder(state string, walks listing.Source, roots []string, rules Rules) (_ *Finder, err error) {
	f := &Finder{roots: roots, rules: rules, open: map[string]string{}}
	if f.patterns, err = parse(rules); err != nil {
		return nil, err
	}
	if f.memory, err = loadMemory(state); err != nil {
		return nil, err
	}
	// A link's target can have any name, and must still be found after a move.
	var odd []string
	for _, known := range f.memory.files {
		if _, marked := f.mark(filepath.Base(known.Path)); !marked && f.rootOf(known.Path) != "" {
			odd = append(odd, filepath.Base(known.Path))
		}
	}
	if len(odd) > 0 || f.patterns.hideAny() {
		walks = walks.Alone()
	}
	for _, root := range roots {
		if dir := f.patterns.outermost(root, true); dir != "" {
			return nil, fmt.Errorf("cannot mount %s, since its project hides %s; mount another folder, or take that out of 'hide'", root, dir)
		}
		f.trees = append(f.trees, walks.Tree(root, fmt.Sprint(secret.Version(), rules.key(), odd), func(name string) (string, bool) {
			if slices.Contains(odd, name) {
				return name, true
			}
			return f.mark(name)
		}))
	}
	return f, nil
}

func (f *Finder) mark(name string) (string, bool) {
	if f.patterns.mayMatch(name) {
		return name, true
	}
	return secret.Candidate(name)
}

func (f *Finder) rootOf(file string) string {
	for _, root := range f.roots {
		if files.Below(root, file) {
			return root
		}
	}
	return ""
}

// Find returns what to hide, in order: a folder, and then nothing in it. It also returns an
// error where it cannot see everything, since a box can close a folder and the next open it.
func (f *Finder) Find() (found []File, err error) {
	f.Undecided = false
	defer f.index.Release()
	candidates := slices.Concat(f.rules.Files, f.rules.Always)
	var closed []string
	for i, tree := range f.trees {
		marked, complete := tree.Walk()
		if !complete {
			err = fmt.Errorf("%s holds more than %d folders; mount a smaller one", f.roots[i], listing.MaxFolders)
		}
		for _, dir := range marked {
			if (dir.Unreadable || unix.Access(dir.Path, unix.X_OK) == unix.EACCES) && !listing.Foreign(dir.Path) {
				closed = append(closed, dir.Path)
			}
			for _, name := range dir.Marks {
				candidates = append(candidates, dir.Path+"/"+name)
			}
		}
	}
	for _, candidate := range candidates {
		if file, hidden := f.judge(candidate); hidden {
			found = append(found, file)
		}
	}
	// With the slash, all that a folder holds follows it directly.
	slices.SortStableFunc(found, func(a, b File) int { return cmp.Compare(a.Path+"/", b.Path+"/") })
	outermost := found[:0]
	for _, file := range found {
		if len(outermost) == 0 || !files.Within(outermost[len(outermost)-1].Path, file.Path) {
			outermost = append(outermost, file)
		}
	}
	for _, dir := range closed {
		if !f.unseen(dir) && !slices.ContainsFunc(outermost, func(file File) bool { return files.Within(file.Path, dir) }) {
			err = fmt.Errorf("%q cannot be listed; open it with chmod, or hide it as a whole", dir)
		}
	}
	f.running = true
	return outermost, err
}

// Check is Find for one entry that has changed.
func (f *Finder) Check(entry string) (File, bool) {
	f.Undecided = false
	defer f.index.Release()
	if name, marked := f.mark(filepath.Base(entry)); marked {
		entry = filepath.Join(filepath.Dir(entry), name)
	} else if !slices.Contains(f.rules.Files, entry) && !slices.Contains(f.rules.Always, entry) && f.memory.at(entry) == nil {
		return File{}, false
	}
	return f.judge(entry)
}

// Folders yields those in which a file to hide is likely to appear, outermost first in each root.
func (f *Finder) Folders() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, tree := range f.trees {
			for dir := range tree.Folders(func(name string) bool { return name == ".git" || secret.Installed(name) }) {
				if !yield(dir) {
					return
				}
			}
		}
	}
}

func (f *Finder) unseen(file string) bool {
	return slices.ContainsFunc(f.rules.Unseen, func(dir string) bool { return files.Within(dir, file) })
}

// judge decides on what an entry leads to. The box cannot see that anyway if it is outside the roots.
func (f *Finder) judge(entry string) (File, bool) {
	path := entry
	info, err := os.Lstat(path)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		path = files.RealPath(entry)
		info, err = os.Lstat(path)
	}
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() || f.rootOf(path) == "" || f.unseen(path) || f.Only != nil && !f.Only(path) {
		return File{}, false
	}
	file := File{Path: path, Dir: info.IsDir(), Identity: files.IdentityOf(path, info), Origin: entry}
	if slices.Contains(f.rules.Always, entry) {
		return file, true
	}
	if known := f.memory.find(file); known != nil {
		// Where it lies now, and whether git claims to track it, may be a box's doing.
		before := file
		before.Origin = known.Origin
		if _, shown := f.patterns.judge(entry, file.Dir); !shown && f.matches(&before, func() bool { return false }) {
			return before, true
		}
	}
	state := fmt.Sprint(file.Identity, info.Size(), info.ModTime().UnixNano())
	if f.open[entry] == state {
		return File{}, false
	}
	waits := false
	hidden := f.matches(&file, func() bool {
		waits = f.running && gitindex.Busy(path)
		return waits || f.index.TracksContent(path)
	})
	if f.Undecided = f.Undecided || waits; !hidden && !waits && info.Mode().IsRegular() && secret.Listed(f.name(entry), path) {
		f.open[entry] = state
	}
	return file, hidden
}

// matches applies the rules to a file under the name of its Origin.
func (f *Finder) matches(file *File, tracked func() bool) bool {
	name := f.name(file.Origin)
	hidden, shown := f.patterns.judge(file.Origin, file.Dir)
	switch {
	case shown:
		return false
	case hidden:
		// Git's own files are the guard's.
		return !strings.Contains("/"+name+"/", "/.git/")
	case file.Dir:
		return false // A folder named .env is somebody's venv.
	}
	named := slices.Contains(f.rules.Files, file.Origin)
	file.Unasked = secret.Listed(name, file.Path) && !strings.Contains("/"+name, "/.git/")
	return (named || file.Unasked && !tracked()) && !secret.Known(&f.index, file.Path, func(other string) bool {
		return f.patterns.outermost(other, false) != ""
	})
}

// name is a path from its root, with the root's own name, which may be that of a folder like .aws.
func (f *Finder) name(file string) string {
	root := f.rootOf(file)
	if root == "" || secret.Installed(filepath.Base(root)) {
		return strings.TrimPrefix(file[len(root):], "/")
	}
	return filepath.Base(root) + file[len(root):]
}

// Advice tells the user what to do about a file that is hidden unasked.
const Advice = `under [run] in boxbuild.toml, hide = ["!PATTERN"] shows a file, and env-file passes an env file's values`

// Names lists a few of some files for a message, or returns "" for none.
func (f *Finder) Names(found []File) string {
	const few = 6
	var names []string
	for _, file := range found {
		name := f.name(file.Path)
		if len(f.roots) == 1 {
			name = file.Path[len(f.roots[0])+1:]
		}
		names = append(names, text.Clean(name))
	}
	return strings.Join(text.Few(names, few), ", ")
}
