package apt

import (
	"cmp"
	"slices"

	"boxbuild/pins"
)

// A universe is what one resolution can choose from, and in which order: the
// index, behind the packages that are held because a base image has them
// installed or an earlier lock has them.
type universe struct {
	ix              *Index
	installed, kept map[string]*pkg
	heldProviders   map[string][]*pkg
	parsed          map[*pkg]*relations
	// guessed has the kept packages whose conflicts are another version's.
	guessed map[*pkg]bool
}

func newUniverse(ix *Index, installed []*pkg, keep []pins.Deb) *universe {
	u := &universe{
		ix: ix, installed: map[string]*pkg{}, kept: map[string]*pkg{},
		heldProviders: map[string][]*pkg{}, parsed: map[*pkg]*relations{}, guessed: map[*pkg]bool{},
	}
	hold := func(in map[string]*pkg, p *pkg) {
		in[p.name] = p
		providedNames(p.provides, func(name string) { u.heldProviders[name] = append(u.heldProviders[name], p) })
	}
	for _, p := range installed {
		if p.arch == ix.arch || p.arch == "all" {
			hold(u.installed, p)
		}
	}
	for _, d := range keep {
		p := fromLock(d)
		if base := u.installed[p.name]; base != nil && CompareVersions(p.version, base.version) <= 0 {
			continue
		}
		// A lock records neither Conflicts nor rank. Once the index has dropped
		// the version, its successor has nearly the same.
		for i, listed := range ix.versions[p.name] {
			if i == 0 || listed.version == p.version {
				p.priority, p.essential = listed.priority, listed.essential
				p.conflicts, p.breaks, u.guessed[p] = listed.conflicts, listed.breaks, listed.version != p.version
			}
		}
		if own := ix.dropped[p.sha256]; own != nil {
			p.conflicts, p.breaks, u.guessed[p] = own.conflicts, own.breaks, false
		}
		hold(u.kept, p)
	}
	return u
}

func (u *universe) relations(p *pkg) (*relations, error) {
	if r := u.parsed[p]; r != nil {
		return r, nil
	}
	r, err := p.relations(u.ix.arch)
	if err == nil && u.guessed[p] {
		// An update often breaks the versions that its predecessor was locked with.
		r.bans = slices.DeleteFunc(r.bans, func(ban relation) bool {
			return u.kept[ban.name] != nil || slices.ContainsFunc(u.heldProviders[ban.name], func(other *pkg) bool { return other != p })
		})
	}
	u.parsed[p] = r
	return r, err
}

// versions lists the packages of a name, best first. What is held never goes
// back to an older version, however stale the mirror.
func (u *universe) versions(name string) []*pkg {
	var all []*pkg
	for _, p := range []*pkg{u.installed[name], u.kept[name]} {
		if p != nil {
			all = append(all, p)
		}
	}
	held := len(all)
	for _, p := range u.ix.versions[name] {
		if held > 0 && CompareVersions(p.version, all[held-1].version) <= 0 {
			break
		}
		if len(all) == 0 || all[len(all)-1].version != p.version {
			all = append(all, p)
		}
	}
	return all
}

// candidates lists the packages that meet need, best first.
func (u *universe) candidates(need choice) ([]*pkg, error) {
	var held, newest, older []*pkg
	for _, want := range need {
		for _, name := range u.namesFor(want.name) {
			for _, p := range u.versions(name) {
				r, err := u.relations(p)
				switch {
				case err != nil:
					return nil, err
				case !r.meets(want):
				case u.installed[name] != nil || u.kept[name] != nil:
					held = append(held, p)
				case p == u.ix.versions[name][0]:
					newest = append(newest, p)
				default:
					older = append(older, p)
				}
			}
		}
	}
	return slices.Concat(held, newest, older), nil
}

// namesFor lists name, then the packages that provide it, the most basic first.
func (u *universe) namesFor(name string) []string {
	providers := slices.Concat(u.heldProviders[name], u.ix.providers[name])
	slices.SortFunc(providers, func(a, b *pkg) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.name, b.name))
	})
	names := []string{name}
	for _, p := range providers {
		if !slices.Contains(names, p.name) {
			names = append(names, p.name)
		}
	}
	return names
}

func rank(p *pkg) int {
	if p.essential == "yes" {
		return -1
	}
	priorities := []string{"required", "important", "standard", "optional"}
	if i := slices.Index(priorities, p.priority); i >= 0 {
		return i
	}
	return len(priorities)
}
