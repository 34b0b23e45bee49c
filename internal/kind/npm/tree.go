package npm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"boxbuild/internal/fetch/web"
	"boxbuild/pins"
)

const (
	modules = "node_modules/"
	// maxPackages bounds one tool's tree. The largest tools have a fifth of it.
	maxPackages = 10_000
)

// A tree is the "packages" of a package-lock.json, which holds the packages of
// all platforms. It is keyed by folder, and "" is the project around the tool.
type tree map[string]node

type node struct {
	// Name is set for an alias.
	Name, Version, Resolved, Integrity string
	InBundle, HasInstallScript         bool
	HasShrinkwrap                      bool
	Bin                                map[string]string
	OS, CPU, Libc                      words

	Dependencies, OptionalDependencies, PeerDependencies map[string]string
	PeerDependenciesMeta                                 map[string]struct{ Optional bool }
}

// words is a list such as ["linux"] or ["!win32"], or one word by itself.
type words []string

func (w *words) UnmarshalJSON(data []byte) error {
	var word string
	if json.Unmarshal(data, &word) == nil {
		*w = strings.Fields(word)
		return nil
	}
	return json.Unmarshal(data, (*[]string)(w))
}

func (w words) allow(word string) bool {
	onlyExcludes := !slices.ContainsFunc(w, func(s string) bool { return !strings.HasPrefix(s, "!") })
	return !slices.Contains(w, "!"+word) && (onlyExcludes || slices.Contains(w, word) || slices.Contains(w, "any"))
}

func (n node) runsOn(p pins.Platform) bool {
	cpu := map[pins.Platform]string{pins.AMD64: "x64", pins.ARM64: "arm64"}[p]
	return n.OS.allow("linux") && n.CPU.allow(cpu) && n.Libc.allow("glibc")
}

func (t tree) name(folder string) string {
	return cmp.Or(t[folder].Name, folder[strings.LastIndex(folder, modules)+len(modules):])
}

// isForMusl recognizes a build by its name, since many do not state their libc. A build that
// is the only one for its processor is a static one, which runs anywhere.
func (t tree) isForMusl(folder string) bool {
	_, hasTwin := t[strings.Replace(folder, "-musl", "", 1)]
	return len(t[folder].CPU) > 0 && strings.Contains(t.name(folder), "-musl") && hasTwin
}

// find returns the folder in which Node finds a name from another folder, or "".
func (t tree) find(from, name string) string {
	for {
		folder := path.Join(from, modules, name)
		if _, ok := t[folder]; ok && strings.HasPrefix(folder, modules) {
			return folder
		} else if from == "" {
			return ""
		}
		from = from[:max(0, strings.LastIndex(from, "/"+modules))]
	}
}

// An edge is a dependency, with the folder that it resolves to.
type edge struct {
	name, wanted, folder string
	optional             bool
}

func (t tree) edges(from string) (edges []edge) {
	n, all := t[from], map[string]string{}
	for _, group := range []map[string]string{n.PeerDependencies, n.Dependencies, n.OptionalDependencies} {
		maps.Copy(all, group)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		_, needed := n.Dependencies[name]
		_, optional := n.OptionalDependencies[name]
		if folder := t.find(from, name); folder != "" {
			edges = append(edges, edge{name, all[name], folder, optional || !needed && n.PeerDependenciesMeta[name].Optional})
		}
	}
	return edges
}

// required returns a folder and those that it cannot do without.
func (t tree) required(top string) map[string]bool {
	found := map[string]bool{top: true}
	for queue := []string{top}; len(queue) > 0; queue = queue[1:] {
		for _, e := range t.edges(queue[0]) {
			if !e.optional && !found[e.folder] {
				found[e.folder], queue = true, append(queue, e.folder)
			}
		}
	}
	return found
}

// rejectNonRegistryDeps fails if a package comes from anywhere but a registry.
func (t tree) rejectNonRegistryDeps() error {
	for _, from := range slices.Sorted(maps.Keys(t)) {
		for _, e := range t.edges(from) {
			if from != "" && !t[e.folder].InBundle && !fromRegistry(e.wanted) {
				return fmt.Errorf("%s takes %s from %.200s, and only a registry's packages can be locked; choose a version without it",
					t.name(from), e.name, web.RedactAll(e.wanted))
			}
		}
	}
	return nil
}

// obstacles maps each folder that cannot be installed on a platform to the
// cause: itself, or a required dependency.
func (t tree) obstacles(p pins.Platform) map[string]string {
	blamed, neededBy := map[string]string{}, map[string][]string{}
	var queue []string
	for _, folder := range slices.Sorted(maps.Keys(t)) {
		if (!t[folder].runsOn(p) || t.isForMusl(folder)) && !t[folder].InBundle {
			blamed[folder], queue = folder, append(queue, folder)
		}
		for _, e := range t.edges(folder) {
			if !e.optional {
				neededBy[e.folder] = append(neededBy[e.folder], folder)
			}
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, folder := range neededBy[queue[0]] {
			if blamed[folder] == "" {
				blamed[folder], queue = blamed[queue[0]], append(queue, folder)
			}
		}
	}
	return blamed
}

// forPlatform returns the part of the tree that npm would install on a platform, without hashes.
func (t tree) forPlatform(p pins.Platform, s spec) (pins.NPMTool, error) {
	top, obstacles := modules+s.name, t.obstacles(p)
	if folder := obstacles[top]; folder != "" {
		n := t[folder]
		return pins.NPMTool{}, fmt.Errorf("%s %s is only for %s", t.name(folder), n.Version, strings.Join(slices.Concat(n.OS, n.CPU, n.Libc), " "))
	}
	tool := pins.NPMTool{Name: s.name, Spec: s.text, Commands: t[top].Bin}
	reached := map[string]bool{top: true}
	for queue := []string{top}; len(queue) > 0; queue = queue[1:] {
		n, needs := t[queue[0]], t.needs(queue[0], obstacles)
		pin := pins.NPMPackage{Path: queue[0][len(modules):], Name: t.name(queue[0]), Version: n.Version, SkipsScript: n.HasInstallScript}
		for _, folder := range needs {
			pin.Requires = append(pin.Requires, folder[len(modules):])
			if !reached[folder] {
				reached[folder], queue = true, append(queue, folder)
			}
		}
		tool.Packages = append(tool.Packages, pin)
	}
	slices.SortFunc(tool.Packages, func(a, b pins.NPMPackage) int { return strings.Compare(a.Path, b.Path) })
	return tool, nil
}

// needs returns the folders that a package depends on. A bundled package is
// part of the tarball around it, so what it depends on counts in its place.
func (t tree) needs(from string, obstacles map[string]string) (folders []string) {
	seen := map[string]bool{from: true}
	for queue := []string{from}; len(queue) > 0; queue = queue[1:] {
		for _, e := range t.edges(queue[0]) {
			switch {
			case seen[e.folder] || obstacles[e.folder] != "":
			case t[e.folder].InBundle:
				queue = append(queue, e.folder)
			default:
				folders = append(folders, e.folder)
			}
			seen[e.folder] = true
		}
	}
	slices.Sort(folders)
	return folders
}
