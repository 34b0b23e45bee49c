package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/venv"
	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/ignore"
)

var (
	pythonManifests = []string{"pyproject.toml", "setup.py", "requirements.txt"}
	gradleManifests = []string{"build.gradle", "build.gradle.kts"}
	// manifestsOf has the files that a package manager makes a folder beside. Any other folder may belong to any package.
	manifestsOf = map[string][]string{
		"node_modules": {"package.json", "deno.json"},
		".venv":        pythonManifests,
		"venv":         pythonManifests,
		"target":       {"Cargo.toml", "pom.xml"},
		".gradle":      gradleManifests,
		"vendor":       {"Gemfile", "composer.json", "go.mod"},
	}
	manifests = slices.Concat(manifestsOf["node_modules"], pythonManifests, manifestsOf["target"], gradleManifests, manifestsOf["vendor"])
)

func markManifest(name string) (string, bool) { return name, slices.Contains(manifests, name) }

// IsPattern reports whether an entry of the private setting has a wildcard.
func IsPattern(name string) bool { return strings.Contains(name, "*") }

// A PrivateMatch is a real path that a pattern makes private.
type PrivateMatch struct {
	Path   string
	Exists bool
}

// MatchPrivate returns the folders in root that the patterns among some valid names match. The
// patterns are relative to base, and both folders are real.
//
// A folder that does not exist yet is matched only beside a package's manifest, since it must be made
// on the host. One that git tracks is never matched. Nor is one inside a build's output, which could
// not be deleted with a mount point in it.
func MatchPrivate(walks listing.Source, base, root string, names []string) (matches []PrivateMatch) {
	if !slices.ContainsFunc(names, IsPattern) {
		return nil
	}
	tree := walks.Tree(root, fmt.Sprint(manifests), markManifest)
	packages, _ := tree.Walk() // The search for secret files refuses a tree that is too large.
	m := matcher{base: base, gitignores: ignore.NewTree(base)}
	for _, name := range names {
		if IsPattern(name) {
			matches = append(matches, m.match(filepath.Clean(name), tree, packages)...)
		}
	}
	return slices.DeleteFunc(matches, func(match PrivateMatch) bool {
		inside, ok := strings.CutPrefix(match.Path, root+"/")
		return !ok || !PlainPath(inside)
	})
}

type matcher struct {
	base       string
	index      gitindex.Cache
	gitignores ignore.Tree
}

func (m *matcher) match(name string, tree *listing.Tree, packages []listing.Folder) (matches []PrivateMatch) {
	pattern, err := ignore.Parse([]string{ignore.Anchored(name)})
	if err != nil {
		return nil
	}
	last := filepath.Base(name)
	// What the user has spelled out is searched even if git ignores it.
	named := filepath.Join(m.base, filepath.Dir(name[:strings.Index(name, "*")+1]))
	skip := func(folder string) bool {
		return folder == ".git" || folder == "node_modules" && !strings.Contains("/"+name, "/node_modules/")
	}
	fits := func(dir string) bool {
		inside, ok := strings.CutPrefix(dir, m.base+"/")
		return ok && pattern.Match(inside, true) && !slices.ContainsFunc(strings.Split(filepath.Dir(inside), "/"), skip)
	}
	// add takes the package's manifest, if there is one.
	add := func(dir, manifest string) {
		parent := filepath.Dir(dir)
		isSource := manifest != "" && m.index.Tracks(filepath.Join(parent, manifest)) || m.index.TracksBelow(parent) || !m.generated(named, parent)
		if !isSource || m.index.TracksBelow(dir) || m.index.Tracks(dir) {
			return
		}
		if info, err := os.Lstat(dir); err == nil && info.IsDir() || files.Absent(err) && unix.Access(parent, unix.W_OK) == nil {
			matches = append(matches, PrivateMatch{Path: dir, Exists: err == nil})
		}
	}

	seen := map[string]bool{}
	wanted, known := manifestsOf[last]
	for _, p := range packages {
		i := slices.IndexFunc(p.Marks, func(mark string) bool { return !known || slices.Contains(wanted, mark) })
		if dir := p.Path + "/" + last; i >= 0 && !IsPattern(last) && fits(dir) {
			seen[dir] = true
			add(dir, p.Marks[i])
		}
	}
	for dir := range tree.Named(pattern.MayMatch, skip) {
		if !seen[dir] && fits(dir) {
			add(dir, "")
		}
	}
	return matches
}

// generated reports whether dir, or a folder on the way to it from top, is a venv or is named in a .gitignore.
func (m *matcher) generated(top, dir string) bool {
	for ; files.Below(top, dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, venv.Config)); err == nil || m.gitignores.Ignores(dir, true) {
			return true
		}
	}
	return false
}
