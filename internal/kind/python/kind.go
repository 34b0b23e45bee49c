// Package python is the kind of pin for wheels. uv chooses their versions, and
// this package their files, as pip would.
package python

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"boxbuild/internal/fetch"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/python/pypi"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// Kind is wheels from a Python index.
var Kind = kind.Kind{
	Name: pins.KindPython, Declare: declare, Validate: validate, Requests: requests, Check: check, Resolve: resolve,
	Input: input, List: listWheel,
	Identify: identify, Compare: pypi.Compare,
}

var (
	pythonName    = text.Regexp(`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$`)
	pythonVersion = text.Regexp(`^[0-9][0-9a-z.!+]*$`)
	stackName     = text.Regexp(`^[a-z][a-z0-9-]*$`)
	minorVersion  = text.Regexp(`^\d\.\d{1,2}$`)
)

func validate(d pins.Declaration) (errs kind.Errors) {
	errs = validateTools(d.Tools)
	requirements := slices.Concat(d.Devtools, d.Tools, uvRequirements(d))
	for _, name := range slices.Sorted(maps.Keys(d.Stacks)) {
		errs.Need(stackName().MatchString(name), "the stack name %q is not a lower-case word", name)
		errs.Need(name != "gpu" && name != "remove", "the stack name %q is a command of setup.sh: choose another", name)
		requirements = append(requirements, d.Stacks[name]...)
	}
	for _, r := range requirements {
		errs.Need(wellFormed(r), `%q is not a requirement: write {Name: "uvicorn", Extras: []string{"standard"}, Version: "1.2"}, with an exact version or none, or with a Range such as ">=1.2,<2"`, r)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Boxes)) {
		b := d.Boxes[name]
		errs.Need(minorVersion().MatchString(b.Python) && minorVersion().MatchString(b.Glibc), "box %s needs a Python and a Glibc such as 3.13 and 2.41", name)
	}
	return errs
}

func wellFormed(r pins.Requirement) bool {
	return pythonName().MatchString(r.Name) && (r.Version == "" || pythonVersion().MatchString(r.Version)) &&
		(r.Range == "" || r.Version == "" && versionRange().MatchString(r.Range)) &&
		!slices.ContainsFunc(r.Extras, func(extra string) bool { return !pythonName().MatchString(extra) })
}

func requests(d pins.Declaration) (all []kind.Request) {
	add := func(venv string, requirements []pins.Requirement) {
		for _, r := range requirements {
			all = append(all, kind.Request{Pin: r.Project(), Asked: fmt.Sprintf("%s in %s", r, venv)})
		}
	}
	add("devtools", d.Devtools)
	add("the installers", uvRequirements(d))
	add("the tools", d.Tools)
	for name, requirements := range d.Stacks {
		add("stack "+name, requirements)
	}
	for name, b := range d.Boxes {
		all = append(all, kind.Request{Pin: "box " + name, Asked: fmt.Sprintf("Python %s with glibc %s", b.Python, b.Glibc)})
	}
	return all
}

func indexOf(f *fetch.Fetcher) pypi.Index { return pypi.Index{Web: f.Web(), URL: f.Sources().PyPI.URL} }

func input(a pins.Artifact) fetch.Input {
	return fetch.Input{Artifact: a, Setting: "PIP_INDEX_URL", Locate: func(ctx context.Context, f *fetch.Fetcher) ([]fetch.Location, error) {
		file, err := indexOf(f).Find(ctx, pins.Wheel{Name: a.Name, File: a.File})
		if err != nil {
			return nil, err
		}
		return []fetch.Location{{URL: file.URL, Yanked: file.Yanked, Reason: file.YankReason}}, nil
	}}
}
