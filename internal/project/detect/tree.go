package detect

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/glob"
	"boxbuild/internal/ignore"
	"boxbuild/internal/project/root"
	"boxbuild/internal/secret"
	"boxbuild/internal/text"
)

// The search is bounded, so that a huge repository costs no more than a large one.
const (
	maxDepth   = 4
	maxFolders = 5000
)

var (
	// foreign folders hold other people's code, or a tool's output. They are not searched.
	foreign = text.Regexp(`(?i)^(node_modules|bower_components|vendor(ed|s)?|_vendor|third[-_]?party|3rd[-_]?party|externals?|site-packages|Pods|__pycache__)$`)
	// aside folders are searched, but the project's tests do not need what is in them.
	aside = text.Regexp(`(?i)^_*((.*[-_])?(examples?|samples?|demos?|fixtures?|templates?|docs?|website|benchmarks?|e2e)|documentation|www|site|` +
		`playgrounds?|tutorials?|recipes|starters?|archived?|contrib|bench(es)?|fuzz(ing)?|spec|(.*[-_])?test(s|ing|[-_]?data|[-_].*)?|tools|hack|scripts|ci)_*$`)
	// site folders are aside, unless a repository has no other project.
	site = text.Regexp(`(?i)^(docs?|documentation|website|site|www)$`)
	// plainName can stand in a pattern, a comment and a command as it is.
	plainName = text.Regexp(`^[\pL\pN_@][\pL\pM\pN_@ .+-]*$`)
	// settingsFolders are the hidden folders that are searched.
	settingsFolders = []string{".devcontainer", ".config", ".mise", ".docker"}
)

// A tree is the folders of a project that git does not ignore.
type tree struct {
	path       string
	fs         fs.FS
	index      gitindex.Cache
	gitignores ignore.Tree
	// folders has the shallowest first, and so starts with the root.
	folders []*folder
	// cut is set if there were more than maxFolders.
	cut bool
	// sitesCount is set for a repository whose product is a site.
	sitesCount bool
}

// A folder's path is from the project's root, which is ".".
type folder struct {
	path   string
	parent *folder
	depth  int
	files  map[string]bool
	// aside is the outermost folder, this one included, whose name says that it is no part of the product.
	aside *folder
}

func (f *folder) isRoot() bool            { return f.parent == nil }
func (f *folder) file(name string) string { return path.Join(f.path, name) }
func (f *folder) has(name string) bool    { return f.files[name] }

// first returns the first of some files that the folder has, or "".
func (f *folder) first(names ...string) string {
	if i := slices.IndexFunc(names, f.has); i >= 0 {
		return names[i]
	}
	return ""
}

// all returns those of some files that the folder has.
func (f *folder) all(names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !f.has(name) })
}

// matching returns the folder's files that match one of some patterns, sorted.
func (f *folder) matching(patterns ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.files)), func(name string) bool { return !glob.MatchesAny(patterns, name) })
}

// relative returns the path of something below the folder, from there.
func (f *folder) relative(name string) string { return strings.TrimPrefix(name, f.path+"/") }

func (f *folder) isBelow(outer *folder) bool {
	return f.parent != nil && (f.parent == outer || f.parent.isBelow(outer))
}

// search lists the folders. Those aside come last, so that they cannot use up the bound.
func (t *tree) search() {
	t.gitignores = ignore.NewTree(t.path)
	var later []*folder
	for queue := []*folder{{path: "."}}; len(queue) > 0; {
		if t.cut = len(t.folders) == maxFolders; t.cut {
			t.cut = queue[0].aside == nil
			return
		}
		for _, child := range t.list(queue[0]) {
			if child.aside == child {
				later = append(later, child)
			} else {
				queue = append(queue, child)
			}
		}
		if queue = queue[1:]; len(queue) == 0 {
			queue, later = later, nil
		}
	}
}

// list adds a folder, and returns its subfolders. It follows no link to one.
func (t *tree) list(f *folder) (children []*folder) {
	entries, _ := fs.ReadDir(t.fs, f.path) // The box could not read such a folder either.
	// These mark another repository, a venv, or a project with a box of its own.
	marks := []string{".git", "pyvenv.cfg", root.FileName}
	if !f.isRoot() && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return slices.Contains(marks, e.Name()) }) {
		return nil
	}
	f.files = map[string]bool{}
	t.folders = append(t.folders, f)
	for _, e := range entries {
		name := e.Name()
		switch {
		case !e.IsDir():
			if !isKnown(name) || !e.Type().IsRegular() && !t.exists(f.file(name)) {
				continue
			}
			// A teammate would lack an ignored lock. But tools obey a version file, ignored or not.
			if !t.ignores(f.file(name), false) || slices.Contains(versionManagerFiles(), name) {
				f.files[name] = true
			}
		case f.depth == maxDepth || foreign().MatchString(name):
		case !plainName().MatchString(name) && (!f.isRoot() || !slices.Contains(settingsFolders, name)):
		case !t.ignores(f.file(name), true):
			child := &folder{path: f.file(name), parent: f, depth: f.depth + 1, aside: f.aside}
			if child.aside == nil && aside().MatchString(name) && (!t.sitesCount || !site().MatchString(child.path)) {
				child.aside = child
			}
			children = append(children, child)
		}
	}
	return children
}

func (t *tree) ignores(name string, isDir bool) bool {
	return t.gitignores.Ignores(filepath.Join(t.path, name), isDir) && !t.tracks(name)
}

// tracks reports whether git tracks a file, or one in a folder.
func (t *tree) tracks(name string) bool {
	name = filepath.Join(t.path, name)
	return t.index.Tracks(name) || t.index.TracksBelow(name)
}

// isPublic reports whether a file holds just what git tracks, and so is not hidden from a box.
func (t *tree) isPublic(name string) bool {
	name = filepath.Join(t.path, name)
	info, err := os.Lstat(name)
	return err == nil && info.Mode().IsRegular() && t.index.Tracks(name) && secret.Known(&t.index, name, func(string) bool { return true })
}

// exists also finds the files that the search leaves out.
func (t *tree) exists(name string) bool {
	info, err := fs.Stat(t.fs, name)
	return err == nil && info.Mode().IsRegular()
}

// canBeFolder reports whether a path has no link or file in it. A volume can be mounted on neither.
func (t *tree) canBeFolder(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if info, err := fs.Lstat(t.fs, name); err == nil && !info.IsDir() {
			return false
		}
	}
	return true
}

// text reads a file. A link is followed inside the project, but not to a secret file.
func (t *tree) text(name string) (string, error) {
	if target := files.RealPath(filepath.Join(t.path, name)); target != filepath.Join(t.path, name) && secret.Listed(strings.TrimPrefix(target, t.path+"/"), target) {
		return "", errSecretLink
	}
	data, err := files.ReadRegular(t.fs, name, maxFile)
	if err != nil {
		return "", err
	}
	return files.Text(data)
}
