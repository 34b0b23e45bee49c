// Package hide decides which files appear empty in a box, and makes the mounts that cover them.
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
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// A File is a file or folder to hide.
type File struct {
	// Path has no symlinks.
	Path string `json:"path"`
	Dir  bool   `json:"dir,omitempty"`
	files.Identity
	// Origin is the path that a rule matched: a link to the file, or where it was before a move.
	Origin string `json:"origin"`
	// ListedOnly means that only the built-in list of secret files hides it.
	ListedOnly bool `json:"-"`
}

// A Finder searches folders for files to hide, at a box's start and again while it
// runs. It is not safe for concurrent use.
type Finder struct {
	roots    []string
	rules    Rules
	patterns patterns
	trees    []*listing.Tree
	index    gitindex.Cache
	memory   *memory
	// visible has the files that were found not to be secret, each with its state at that time. The box has
	// seen those, so a later change of their status in git is no reason to hide them.
	visible map[string]string
	// running means that the first search is over.
	running bool
	// Undecided means that the last search postponed a file, because git was busy.
	Undecided bool
	// Only, if set, limits the search to the real paths for which it returns true.
	Only func(path string) bool
}

// NewFinder reads from the state folder what earlier boxes had hidden. walks only needs
// to mark the names that [secret.Candidate] matches.
func NewFinder(store state.Store, walks listing.Source, roots []string, rules Rules) (_ *Finder, err error) {
	f := &Finder{roots: roots, rules: rules, visible: map[string]string{}}
	if f.patterns, err = parse(rules); err != nil {
		return nil, err
	}
	if f.memory, err = loadMemory(store); err != nil {
		return nil, err
	}
	// A link's target can have any name, and must still be found after a move.
	var extraNames []string
	for _, known := range f.memory.files {
		if _, marked := f.mark(filepath.Base(known.Path)); !marked && f.rootOf(known.Path) != "" {
			extraNames = append(extraNames, filepath.Base(known.Path))
		}
	}
	if len(extraNames) > 0 || f.patterns.hideAny() {
		walks = walks.Alone()
	}
	for _, root := range roots {
		if dir := f.patterns.outermost(root, true); dir != "" {
			return nil, fmt.Errorf("cannot mount %s, since its project hides %s; mount another folder, or take that out of 'hide'", root, dir)
		}
		f.trees = append(f.trees, walks.Tree(root, fmt.Sprint(secret.Version(), rules.key(), extraNames), func(name string) (string, bool) {
			if slices.Contains(extraNames, name) {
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

// Find returns what to hide, sorted, and nothing inside a hidden folder. It also returns an error if it
// cannot see everything, since one box can make a folder unreadable and the next can open it.
func (f *Finder) Find() (found []File, err error) {
	f.Undecided = false
	defer f.index.Release()
	candidates := slices.Concat(f.rules.Files, f.rules.Always)
	var unreadable []string
	for i, tree := range f.trees {
		marked, complete := tree.Walk()
		if !complete {
			err = fmt.Errorf("%s holds more than %d folders; mount a smaller one", f.roots[i], listing.MaxFolders)
		}
		for _, dir := range marked {
			if (dir.Unreadable || unix.Access(dir.Path, unix.X_OK) == unix.EACCES) && !listing.Foreign(dir.Path) {
				unreadable = append(unreadable, dir.Path)
			}
			for _, name := range dir.Marks {
				candidates = append(candidates, dir.Path+"/"+name)
			}
		}
	}
	for _, candidate := range candidates {
		if file, hidden := f.classify(candidate); hidden {
			found = append(found, file)
		}
	}
	// With the slash, a folder's content sorts directly after it.
	slices.SortStableFunc(found, func(a, b File) int { return cmp.Compare(a.Path+"/", b.Path+"/") })
	outermost := found[:0]
	for _, file := range found {
		if len(outermost) == 0 || !files.Within(outermost[len(outermost)-1].Path, file.Path) {
			outermost = append(outermost, file)
		}
	}
	for _, dir := range unreadable {
		if !f.unseen(dir) && !slices.ContainsFunc(outermost, func(file File) bool { return files.Within(file.Path, dir) }) {
			err = fmt.Errorf("%q cannot be listed; make it readable with chmod, or hide the whole folder", dir)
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
	return f.classify(entry)
}

// Folders yields the folders in which a file to hide is likely to appear, outermost first in each root.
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

// classify reports whether the file that an entry resolves to must be hidden. The box
// cannot see a file outside the roots anyway.
func (f *Finder) classify(entry string) (File, bool) {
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
		// A box may have moved it, or made git track it.
		before := file
		before.Origin = known.Origin
		if _, shown := f.patterns.classify(entry, file.Dir); !shown && f.matches(&before, func() bool { return false }) {
			return before, true
		}
	}
	stamp := fmt.Sprint(file.Identity, info.Size(), info.ModTime().UnixNano())
	if f.visible[entry] == stamp {
		return File{}, false
	}
	postponed := false
	hidden := f.matches(&file, func() bool {
		postponed = f.running && gitindex.Busy(path)
		return postponed || f.index.TracksContent(path)
	})
	f.Undecided = f.Undecided || postponed
	if !hidden && !postponed && info.Mode().IsRegular() && secret.Listed(f.name(entry), path) {
		f.visible[entry] = stamp
	}
	return file, hidden
}

// matches applies the rules to a file under the name of its Origin.
func (f *Finder) matches(file *File, tracked func() bool) bool {
	name := f.name(file.Origin)
	hidden, shown := f.patterns.classify(file.Origin, file.Dir)
	switch {
	case shown:
		return false
	case hidden:
		// The git guard handles git's own files.
		return !strings.Contains("/"+name+"/", "/.git/")
	case file.Dir:
		return false // A folder named .env is a venv.
	}
	named := slices.Contains(f.rules.Files, file.Origin)
	file.ListedOnly = secret.Listed(name, file.Path) && !strings.Contains("/"+name, "/.git/")
	return (named || file.ListedOnly && !tracked()) && !secret.Known(&f.index, file.Path, func(other string) bool {
		return f.patterns.outermost(other, false) != ""
	})
}

// name returns a path relative to its root, prefixed with the root's own name, which may be significant, as .aws is.
func (f *Finder) name(file string) string {
	root := f.rootOf(file)
	if root == "" || secret.Installed(filepath.Base(root)) {
		return strings.TrimPrefix(file[len(root):], "/")
	}
	return filepath.Base(root) + file[len(root):]
}

// Advice tells the user what to do about a file that is hidden by default.
const Advice = `under [run] in boxbuild.toml, hide = ["!PATTERN"] shows a file, and env-file passes an env file's values`

// Names lists the first few files for a message, or returns "" for none.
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
