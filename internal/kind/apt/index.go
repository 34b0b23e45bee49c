// Package apt reads a distribution's signed package indexes and resolves
// requests against them, to the exact .debs that a lock records.
//
// It follows apt with --no-install-recommends: a dependency is met by what is
// already chosen, else by its alternatives from left to right, a real package
// before one that provides its name, the highest version first. Where that runs
// into a conflict it backtracks, so it finds a solution if there is one.
package apt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"boxbuild/pins"
)

// Index is the packages of one distribution for one architecture. It is safe
// for concurrent use.
type Index struct {
	// dropped describes locked files that it no longer lists, by SHA-256.
	dropped map[string]*pkg

	// title names the suites in messages.
	title string
	arch  string
	// versions holds each name's packages, highest first.
	versions  map[string][]*pkg
	providers map[string][]*pkg
}

func newIndex(title, arch string, lists ...[]*pkg) *Index {
	ix := &Index{title: title, arch: arch, versions: map[string][]*pkg{}, providers: map[string][]*pkg{}}
	for _, list := range lists {
		for _, p := range list {
			if p.arch != arch && p.arch != "all" {
				continue
			}
			ix.versions[p.name] = append(ix.versions[p.name], p)
			providedNames(p.provides, func(name string) { ix.providers[name] = append(ix.providers[name], p) })
		}
	}
	for _, versions := range ix.versions {
		slices.SortStableFunc(versions, newestFirst)
	}
	return ix
}

// newestFirst puts a security suite last among equal versions, since the main
// archive keeps its files for longer.
func newestFirst(a, b *pkg) int {
	return cmp.Or(CompareVersions(b.version, a.version), trueFirst(!a.origin.security, !b.origin.security))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Newest returns the highest version of a package, with no stage.
func (ix *Index) Newest(name pins.AptPackage) (pins.Deb, error) {
	versions := ix.versions[string(name)]
	if len(versions) == 0 {
		return pins.Deb{}, ix.unknown(string(name))
	}
	if _, err := versions[0].relations(ix.arch); err != nil {
		return pins.Deb{}, fmt.Errorf("the index of %s: %w", ix.title, err)
	}
	return versions[0].deb(""), nil
}

// Security reports whether a security suite lists this version of the package.
func (ix *Index) Security(deb pins.Deb) bool {
	return slices.ContainsFunc(ix.versions[string(deb.Name)], func(p *pkg) bool {
		return p.origin.security && p.version == deb.Version
	})
}

// unknown explains why no package has this name.
func (ix *Index) unknown(name string) error {
	var providers []string
	for _, p := range ix.providers[name] {
		if nameSyntax().MatchString(p.name) {
			providers = append(providers, p.name)
		}
	}
	slices.Sort(providers)
	providers = slices.Compact(providers)
	if len(providers) > 0 {
		return fmt.Errorf("apt package %q is virtual: name a package that provides it (%s)",
			name, strings.Join(providers[:min(len(providers), 10)], ", "))
	}
	return fmt.Errorf("apt package %q is not in %s for %s: check its spelling", name, ix.title, ix.arch)
}
