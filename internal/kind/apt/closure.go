package apt

import (
	"slices"

	"boxbuild/pins"
)

// UnmetDependency is a dependency that no package of the same or an earlier stage meets.
type UnmetDependency struct {
	Package pins.AptPackage
	// Needs is the dependency in Debian's syntax, or why it cannot be read.
	Needs string
}

var stageOrder = []pins.Stage{pins.StageEssential, pins.StagePython, pins.StageRequired, pins.StageDaily, pins.StageAdded}

// A member is a package of a lock, or of the base image below it.
type member struct {
	name  pins.AptPackage
	stage int
	*relations
}

// A closure indexes the members of a lock by the names that they offer.
type closure map[string][]*member

func (c closure) add(p *pkg, stage int, arch string) (*member, error) {
	r, err := p.relations(arch)
	if err != nil {
		return nil, err
	}
	m := &member{pins.AptPackage(p.name), stage, r}
	for _, offer := range r.offers {
		c[offer.name] = append(c[offer.name], m)
	}
	return m, nil
}

// meeting lists the members that meet need by the end of a stage.
func (c closure) meeting(need choice, stage int) []*member {
	var found []*member
	for _, want := range need {
		for _, m := range c[want.name] {
			if m.stage <= stage && m.meets(want) {
				found = append(found, m)
			}
		}
	}
	return found
}

func readClosure(debs []pins.Deb) (c closure, members []*member, arch string, unmet []UnmetDependency) {
	c = closure{}
	if i := slices.IndexFunc(debs, func(d pins.Deb) bool { return d.Arch != "all" }); i >= 0 {
		arch = debs[i].Arch
	}
	for _, d := range debs {
		// Only the relations matter here, not where the file is.
		p := &pkg{name: string(d.Name), version: d.Version, depends: d.Depends, provides: d.Provides}
		if m, err := c.add(p, slices.Index(stageOrder, d.Stage), arch); err != nil {
			unmet = append(unmet, UnmetDependency{d.Name, err.Error()})
		} else {
			members = append(members, m)
		}
	}
	return c, members, arch, unmet
}

// CheckClosure finds, with no network, the dependencies that neither debs of the
// same or an earlier stage meet, nor installed, a base image's dpkg status file.
func CheckClosure(debs []pins.Deb, installed []byte) []UnmetDependency {
	c, members, arch, unmet := readClosure(debs)
	base, err := parseInstalled(installed)
	if err != nil {
		return append(unmet, UnmetDependency{Needs: err.Error()})
	}
	for _, p := range base {
		if slices.ContainsFunc(debs, func(d pins.Deb) bool { return string(d.Name) == p.name }) {
			continue
		}
		if _, err := c.add(p, -1, arch); err != nil {
			unmet = append(unmet, UnmetDependency{Needs: err.Error()})
		}
	}
	for _, m := range members {
		for _, need := range m.needs {
			if len(c.meeting(need, m.stage)) == 0 {
				unmet = append(unmet, UnmetDependency{m.name, need.String()})
			}
		}
	}
	return unmet
}

// Unneeded lists the debs that neither the essential stage nor a requested
// package leads to.
func Unneeded(debs []pins.Deb, requested []pins.AptPackage) []pins.AptPackage {
	c, members, _, _ := readClosure(debs)
	reached := map[*member]bool{}
	var reach func(*member)
	reach = func(m *member) {
		if reached[m] {
			return
		}
		reached[m] = true
		for _, need := range m.needs {
			for _, next := range c.meeting(need, m.stage) {
				reach(next)
			}
		}
	}
	for _, m := range members {
		if m.stage == 0 || slices.Contains(requested, m.name) {
			reach(m)
		}
	}
	var unneeded []pins.AptPackage
	for _, m := range members {
		if !reached[m] {
			unneeded = append(unneeded, m.name)
		}
	}
	return unneeded
}
