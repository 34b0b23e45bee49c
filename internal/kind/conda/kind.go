// Package conda is the kind of pin for packages from conda-forge. rattler
// chooses them, and a build step unpacks them into one prefix.
package conda

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// Kind is packages from conda-forge.
var Kind = kind.Kind{
	Name: pins.KindConda, Declare: declare, Validate: validate, Requests: requests, Check: check, Resolve: resolve,
	Input: input, List: list,
	Identify: identify,
}

const maxSpec = 200

// matchSpec is a name, then a version and a build. It leaves out conda's forms
// that name a channel, an address or a file.
var matchSpec = text.Regexp(`^([a-z0-9_][a-z0-9_.+-]*)([ =<>!~][0-9A-Za-z_.*,|<>=!~+ ]*[0-9A-Za-z_*])?$`)

// nameOf returns the package that a match spec asks for.
func nameOf(spec string) (string, error) {
	if len(spec) > maxSpec {
		return "", fmt.Errorf("the conda package %.40q... is over the limit of %d characters", spec, maxSpec)
	}
	parts := matchSpec().FindStringSubmatch(spec)
	switch {
	case strings.Contains(spec, "::"):
		return "", fmt.Errorf("%q names a channel: leave that out, since all packages come from conda-forge", spec)
	case parts == nil:
		return "", fmt.Errorf("%q is not a conda package: write a lower-case name and perhaps a version, such as go, python=3.11 or nodejs>=20,<23", spec)
	case parts[1] == "git":
		return "", fmt.Errorf("%q would take the place of the box's own git, which works with the git guard: leave it out", spec)
	}
	return parts[1], nil
}

func declare(d *pins.Declaration, spec string) (string, error) {
	name, err := nameOf(spec)
	if err == nil {
		d.Conda = append(d.Conda, spec)
	}
	return name, err
}

func validate(d pins.Declaration) (errs kind.Errors) {
	for _, spec := range d.Conda {
		_, err := nameOf(spec)
		errs.Need(err == nil, "%w", err)
	}
	return errs
}

func requests(d pins.Declaration) (all []kind.Request) {
	for _, spec := range d.Conda {
		name, _ := nameOf(spec)
		all = append(all, kind.Request{Pin: name, Asked: spec})
	}
	return all
}

// chosen names the packages that a declaration asks for. A Python brings its
// pip, or the box's pip would belong to another Python.
func chosen(d pins.Declaration) (names []string) {
	for _, r := range requests(d) {
		names = append(names, r.Pin)
		if r.Pin == "python" {
			names = append(names, "pip")
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func input(a pins.Artifact) fetch.Input {
	return fetch.Input{Artifact: a, Setting: sources.CondaSetting, Locate: func(_ context.Context, f *fetch.Fetcher) ([]fetch.Location, error) {
		mirror, err := f.Sources().Conda()
		return []fetch.Location{{URL: web.Join(cmp.Or(mirror.URL, a.Origin), a.File)}}, err
	}}
}
