package detect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"boxbuild/pins"
)

// An Index says which versions the box can have.
type Index struct {
	// Python is the box's own, such as "3.13.5".
	Python string
	// Conda returns the versions of some packages on conda-forge, by name. Those that
	// are too new are under the minimum age.
	Conda func(names ...string) (oldEnough, tooNew map[string][]string, err error)
	// HasGo reports whether the go command can download a release of itself.
	HasGo func(version string) (bool, error)
}

// A Package is an entry of [packages].
type Package struct {
	Kind pins.Kind
	Name string
	// Source is the file that asks for it, and Wish the version that it prefers, if any.
	Source, Wish string
	// TooNew is the release that would have been chosen but for the minimum age, if any.
	TooNew string
	// specs has the entry, then those to try in its place.
	specs    []string
	optional bool
}

// A Plan is the content of a first boxbuild.toml. Its text is not cleaned for a terminal.
type Plan struct {
	Packages []Package
	Private  []string
	Setup    []Step
	Notes    []string
	Unused   []Unused

	license  string
	services []service
	env      map[string]string
	ports    []string
}

// planner holds what the parts that were taken so far need.
type planner struct {
	Index
	Plan
	names []string
	needs map[string]needs
	// releases are old enough to choose from. Both are sorted.
	releases, tooNew map[string][]release
}

// Plan chooses versions. A part whose versions are not available is left out, or at the root is an error.
func (project *Project) Plan(index Index) (*Plan, error) {
	p := &planner{Index: index, needs: map[string]needs{}, Plan: Plan{license: project.license, env: map[string]string{}}}
	if err := p.askIndex(project.parts); err != nil {
		return nil, err
	}
	var taken []*part
	reasons := map[string]string{}
	for _, part := range project.parts {
		err := part.err
		if err == nil {
			err = p.take(part)
		}
		if _, failed := errors.AsType[indexError](err); failed {
			return nil, err
		} else if err != nil && part.required {
			return nil, fmt.Errorf("%w; change what the project asks for, or write boxbuild.toml by hand", err)
		}
		if err == nil {
			taken = append(taken, part)
			continue
		}
		for _, name := range part.read {
			reasons[name] = err.Error()
		}
	}
	p.Unused = project.unused(taken, reasons)
	for _, name := range p.names {
		if err := p.choose(p.needs[name]); err != nil {
			return nil, err
		}
	}
	for _, part := range taken {
		p.addTools(part.tools)
	}
	if project.tree.cut {
		p.notef("only the first %d folders were searched", maxFolders)
	}
	return &p.Plan, nil
}

// An indexError says nothing about a version.
type indexError struct{ error }

func (e indexError) Unwrap() error { return e.error }

// askIndex asks once for everything, and not at all if the box's own Python is enough.
func (p *planner) askIndex(parts []*part) error {
	all := map[string]needs{}
	for _, part := range parts {
		for _, n := range part.needs {
			all[n.pkg] = all[n.pkg].with(n)
		}
	}
	if len(all) == 0 || len(all) == 1 && p.hasPython(all["python"]) {
		return nil
	}
	oldEnough, tooNew, err := p.Conda(slices.Sorted(maps.Keys(all))...)
	p.releases, p.tooNew = parseReleases(oldEnough), parseReleases(tooNew)
	return err
}

func parseReleases(versions map[string][]string) map[string][]release {
	releases := map[string][]release{}
	for name, found := range versions {
		for _, version := range found {
			if r := parseRelease(version); r != nil {
				releases[name] = append(releases[name], r)
			}
		}
		slices.SortFunc(releases[name], release.compare)
	}
	return releases
}

// hasPython reports whether the box's own Python meets some needs.
func (p *planner) hasPython(all needs) bool {
	own := parseRelease(p.Python)
	return len(all) > 0 && all[0].pkg == "python" && all.allow(own) && own.startsWith(parseRelease(all.deciding().wish))
}

// take adds a part, if each package that it requires has a release that all parts accept.
func (p *planner) take(part *part) error {
	merged := maps.Clone(p.needs)
	for _, n := range part.needs {
		merged[n.pkg] = merged[n.pkg].with(n)
	}
	for _, pkg := range part.requiredPackages() {
		all := p.wishForYoungGo(merged[pkg])
		if p.hasPython(all) || len(all.rank(p.available(all))) > 0 {
			continue
		}
		earlier := len(p.needs[pkg])
		if relaxed := slices.Concat(all[:earlier], all[earlier:].relaxed()); len(relaxed.rank(p.available(relaxed))) > 0 {
			merged[pkg] = relaxed
			continue
		}
		if version, err := p.downloadedGo(all); err != nil {
			return indexError{err}
		} else if version == "" {
			return p.unmet(all)
		}
	}
	p.needs = merged
	for _, n := range part.needs {
		p.names = appendNew(p.names, n.pkg)
	}
	p.Private = appendNew(p.Private, part.private...)
	p.Notes = appendNew(p.Notes, part.notes...)
	p.Setup = append(p.Setup, part.steps...)
	p.services = append(p.services, part.services...)
	p.ports = appendNew(p.ports, part.ports...)
	for name, value := range part.env {
		p.env[name] = cmp.Or(p.env[name], value)
	}
	return nil
}

// choose adds the conda package for some needs.
func (p *planner) choose(all needs) error {
	decided := all.deciding()
	pkg := Package{Kind: pins.KindConda, Name: decided.pkg, Source: decided.source}
	pkg.optional = !slices.ContainsFunc(all, func(n need) bool { return !n.optional })
	if !decided.isGuess {
		pkg.Wish = decided.wish
	}
	if p.hasPython(all) {
		p.notef("the box's own Python %s satisfies %s", p.Python, decided.source)
		p.overrule(all, parseRelease(p.Python), &pkg)
		return nil
	}
	all = p.adjust(all)
	available := p.available(all)
	specs := all.specs(available)
	if len(specs) == 0 {
		version, err := p.downloadedGo(all)
		if err != nil {
			return err
		} else if version == "" {
			reason := "conda-forge has no " + pkg.Name + " that fits"
			if p.heldBack(all) != nil {
				reason += " and has reached the minimum age"
			}
			p.Unused = append(p.Unused, Unused{pkg.Source, reason})
			return nil
		}
		p.useDownloadedGo(version)
		specs, pkg.Wish = []string{""}, ""
	} else {
		// With no version to write, it is the resolver that chooses, and says so.
		if specs[0] != "" {
			pkg.TooNew = p.heldBack(all).String()
		}
		p.overrule(all, all.rank(available)[0], &pkg)
	}
	for _, spec := range specs {
		pkg.specs = append(pkg.specs, pkg.Name+spec)
	}
	p.Packages = append(p.Packages, pkg)
	return nil
}

// adjust adds what a toolchain's needs leave unsaid.
func (p *planner) adjust(all needs) needs {
	switch all[0].pkg {
	case "python":
		return p.adjustPython(all)
	case "rust":
		return p.adjustRust(all)
	case "go":
		return p.wishForYoungGo(all)
	}
	return all
}

// overrule names the versions that files prefer in vain, since the box has one of each toolchain.
func (p *planner) overrule(all needs, best release, pkg *Package) {
	decided := all.deciding()
	for _, n := range all {
		wish := parseRelease(n.wish)
		if n.isGuess || best.startsWith(wish) {
			continue
		}
		if path.Base(n.source) == ".python-version" {
			// uv would download the release that this file names.
			p.env["UV_PYTHON"] = best.first(2, 0).String()
		}
		refuses := func(c need) bool { return !c.allows(wish.first(3, 0)) && !c.allows(wish.first(3, 999)) }
		if i := slices.IndexFunc(all.constraints(), refuses); i >= 0 {
			c := all.constraints()[i]
			p.Unused = append(p.Unused, Unused{n.source, fmt.Sprintf("it asks for %s %s, and %s for %s", n.pkg, n.text, c.source, c.text)})
			if n.source == decided.source {
				pkg.Source, pkg.Wish = c.source, ""
			}
		} else if n.wish != decided.wish {
			p.Unused = append(p.Unused, Unused{n.source, fmt.Sprintf("it asks for %s %s, and %s for %s", n.pkg, n.text, decided.source, decided.text)})
		}
	}
}

// addTools keeps the first version of each, but a project's own demand wins over a version manager's.
func (p *planner) addTools(tools []tool) {
	for _, t := range tools {
		pkg := Package{Kind: t.kind, Name: t.name, Source: t.source, specs: t.specs, optional: t.optional}
		i := slices.IndexFunc(p.Packages, func(other Package) bool { return other.Kind == t.kind && other.Name == t.name })
		switch {
		case i < 0:
			p.Packages = append(p.Packages, pkg)
		case t.optional:
		case p.Packages[i].optional && t.isGuess:
			p.Packages[i].specs, p.Packages[i].optional = appendNew(p.Packages[i].specs, t.specs...), false
		case p.Packages[i].optional:
			p.Packages[i] = pkg
		case !t.isGuess && p.Packages[i].specs[0] != t.specs[0]:
			p.Unused = append(p.Unused, Unused{t.source, fmt.Sprintf("it asks for %s, and %s for %s", t.specs[0], p.Packages[i].Source, p.Packages[i].specs[0])})
		}
	}
}

// Retry changes the plan after a package could not be locked: it takes the next version,
// or leaves out a package that is optional. If it cannot, it returns an error.
func (plan *Plan) Retry(kind pins.Kind, name string, cause error) error {
	i := slices.IndexFunc(plan.Packages, func(pkg Package) bool { return pkg.Kind == kind && pkg.Name == name })
	if i < 0 {
		return cause
	}
	switch pkg := &plan.Packages[i]; {
	case len(pkg.specs) > 1:
		pkg.specs = pkg.specs[1:]
	case pkg.optional:
		plan.Unused = append(plan.Unused, Unused{pkg.Source, fmt.Sprintf("%s is left out: %.200s", name, cause)})
		plan.Packages = slices.Delete(plan.Packages, i, i+1)
	default:
		return fmt.Errorf("%s asks for %s: %w", pkg.Source, pkg.specs[0], cause)
	}
	return nil
}

// Spec is the package as boxbuild.toml spells it.
func (pkg Package) Spec() string { return pkg.specs[0] }

// Misses reports whether a locked version is not the one that the package's source prefers.
func (pkg Package) Misses(locked string) bool {
	return !parseRelease(locked).startsWith(parseRelease(pkg.Wish))
}

func (plan *Plan) notef(format string, args ...any) {
	plan.Notes = append(plan.Notes, fmt.Sprintf(format, args...))
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
