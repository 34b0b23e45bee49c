package osv

import (
	"cmp"
	"strings"

	pep440 "github.com/aquasecurity/go-pep440-version"
	"golang.org/x/mod/semver"
	debian "pault.ag/go/debian/version"

	"boxbuild/internal/kind/python/pypi"
	"boxbuild/internal/text"
)

// An Ecosystem is a registry, or a release of a distribution.
type Ecosystem string

// The registries.
const (
	PyPI Ecosystem = "PyPI"
	NPM  Ecosystem = "npm"
)

// Distribution returns the ecosystem of a box's release: "Debian:13" for "debian-13".
func Distribution(release string) Ecosystem {
	name, number, _ := strings.Cut(release, "-")
	return Ecosystem(map[string]string{"debian": "Debian", "ubuntu": "Ubuntu"}[name] + ":" + number)
}

// archive is the name under which OSV publishes all of a distribution's releases.
func (e Ecosystem) archive() string {
	name, _, _ := strings.Cut(string(e), ":")
	return name
}

// covers reports whether a record's ecosystem applies to e, and whether it is that of Ubuntu's
// paid updates. Most of universe has records only there, though its free packages are as vulnerable.
func (e Ecosystem) covers(named string) (applies, paid bool) {
	named = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(named)), ":lts")
	if release, pro := strings.CutPrefix(named, "ubuntu:pro:"); pro {
		return strings.EqualFold("Ubuntu:"+release, string(e)), true
	}
	return strings.EqualFold(named, string(e)) || strings.EqualFold(named, e.archive()), false
}

// ownsPURL reports whether a package URL is of the registry, or of any release of the distribution.
func (e Ecosystem) ownsPURL(purl string) bool {
	return strings.HasPrefix(strings.Replace(purl, "pkg:deb/", "pkg:", 1), "pkg:"+strings.ToLower(e.archive())+"/")
}

func (e Ecosystem) normalize(name string) string {
	if e == PyPI {
		return pypi.Normalize(name)
	}
	return name
}

// An order compares two versions. It is not safe for concurrent use.
type order func(a, b string) int

func (e Ecosystem) order() order {
	switch e {
	case PyPI:
		return orderOf(func(v string) (pep440.Version, bool) {
			parsed, err := pep440.Parse(v)
			return parsed, err == nil
		}, pep440.Version.Compare)
	case NPM:
		return orderOf(func(v string) (string, bool) {
			v = "v" + strings.TrimPrefix(v, "v")
			return v, semver.IsValid(v)
		}, semver.Compare)
	}
	return orderOf(func(v string) (debian.Version, bool) {
		parsed, err := debian.Parse(v)
		return parsed, err == nil
	}, debian.Compare)
}

var releaseNumber = text.Regexp(`\d+(\.\d+){0,2}`)

// orderOf parses each version once. Records have versions from before their registry had
// rules, such as "0.9-eevee": one of those counts as its first number.
func orderOf[V any](parse func(string) (V, bool), compare func(a, b V) int) order {
	parsed := map[string]V{}
	get := func(version string) V {
		v, ok := parsed[version]
		if ok {
			return v
		}
		if v, ok = parse(version); !ok {
			if v, ok = parse(cmp.Or(releaseNumber().FindString(version), "0")); !ok {
				v, _ = parse("0")
			}
		}
		parsed[version] = v
		return v
	}
	return func(a, b string) int { return compare(get(a), get(b)) }
}

// equality tells whether two versions are one release. A package's records list the same ones again and again.
func (e Ecosystem) equality() func(a, b string) bool {
	if e != PyPI {
		return func(a, b string) bool { return a == b }
	}
	known := map[[2]string]bool{}
	return func(a, b string) bool {
		same, found := known[[2]string{a, b}]
		if !found {
			same = pypi.SameVersion(a, b)
			known[[2]string{a, b}] = same
		}
		return same
	}
}
