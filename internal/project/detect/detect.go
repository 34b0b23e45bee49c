// Package detect reads what a repository already says about its toolchains, services and
// setup, and writes its first boxbuild.toml.
//
// [Read] finds the parts of the repository. [Project.Plan] chooses versions for them from
// an index, and the plan is rendered as a file. Nothing that is read can widen the box's
// access, because init approves the file that it writes.
package detect

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"boxbuild/internal/files"
	"boxbuild/internal/glob"
)

// unsupported are the manifests of other ecosystems, with what to add for each.
var unsupported = map[string]string{
	"composer.json": "conda:php", "mix.exs": "conda:elixir", "build.sbt": "conda:sbt", "deno.json": "conda:deno", "deno.jsonc": "conda:deno",
	"build.zig": "conda:zig", "global.json": "conda:dotnet", "MODULE.bazel": "conda:bazel",
	"environment.yml": "conda:NAME", "environment.yaml": "conda:NAME", "pixi.toml": "conda:NAME", "flake.nix": "conda:NAME", "devbox.json": "conda:NAME",
}

// knownFiles has the names that the search keeps, and apart from them the patterns.
var knownFiles = sync.OnceValues(func() (names map[string]bool, patterns []string) {
	all := slices.Concat(versionManagerFiles(), commandFiles(), composeFiles, devcontainerFiles, slices.Collect(maps.Keys(unsupported)))
	for _, e := range ecosystems() {
		all = slices.Concat(all, e.manifests, e.locks, e.others)
	}
	names = map[string]bool{}
	for _, name := range all {
		if strings.Contains(name, "*") {
			patterns = append(patterns, name)
		} else {
			names[name] = true
		}
	}
	return names, patterns
})

func isKnown(name string) bool {
	names, patterns := knownFiles()
	return names[name] || glob.MatchesAny(patterns, name) && plainName().MatchString(name)
}

// Unused is a file that was seen and not used, or not all of it. Neither field is cleaned for a terminal.
type Unused struct{ File, Reason string }

// A Project is what a repository says.
type Project struct {
	tree *tree
	// parts has the root's first, whose versions win.
	parts []*part
	// reasons says why files were left out, by their path.
	reasons map[string]string
	license string
}

// Read looks at the project in a folder.
func Read(dir string) (*Project, error) {
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	var project *Project
	for _, sitesCount := range []bool{false, true} {
		project = &Project{tree: &tree{path: files.RealPath(dir), fs: folder.FS(), sitesCount: sitesCount}, reasons: map[string]string{}}
		project.tree.search()
		if project.readProjects() || !slices.ContainsFunc(project.tree.folders, isSite) {
			break
		}
	}
	project.readServices()
	project.readDevcontainer()
	project.license = project.readLicense()
	for _, p := range project.parts {
		if p.required && p.err != nil {
			return nil, p.err
		}
	}
	return project, nil
}

// add takes a part, unless it has nothing to say.
func (project *Project) add(p *part) {
	if len(p.read) > 0 {
		project.parts = append(project.parts, p)
	}
}

// unused lists the known files that none of some parts has used. Those of one folder aside share an entry.
func (project *Project) unused(parts []*part, reasons map[string]string) (all []Unused) {
	used := map[string]bool{}
	for _, p := range parts {
		all = append(all, p.skipped...)
		for _, name := range slices.Concat(p.read, p.members) {
			used[name] = true
		}
	}
	for _, f := range project.tree.folders {
		for _, name := range slices.Sorted(maps.Keys(f.files)) {
			file := f.file(name)
			if used[file] || isDetail(f, name) {
				continue
			}
			reason := cmp.Or(reasons[file], project.reasons[file])
			switch {
			case reason != "":
			case f.aside != nil:
				reason = asideReason(f)
			case unsupported[name] != "":
				reason = fmt.Sprintf("init does not read this format; add its tools with 'boxbuild add %s'", unsupported[name])
			default:
				reason = "no project that is set up uses it"
			}
			all = append(all, Unused{file, reason})
		}
	}
	return all
}

// isDetail reports whether a file is not worth listing, since it says nothing about a project by itself.
func isDetail(f *folder, name string) bool {
	return name == "manage.py" || !f.isRoot() && slices.Contains(commandFiles(), name) ||
		slices.ContainsFunc(ecosystems(), func(e ecosystem) bool { return glob.MatchesAny(e.others, name) && !glob.MatchesAny(e.manifests, name) })
}
