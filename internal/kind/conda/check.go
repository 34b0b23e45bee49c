package conda

import (
	"slices"
	"strings"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

var (
	channelFile = text.Regexp(`^([a-z0-9-]+)/([\w.+!-]+)\.(conda|tar\.bz2)$`)
	// plainVersion is the one form of version that is checked without the solver.
	plainVersion = text.Regexp(`^=(\d+(\.\d+)*)$`)
)

func check(d pins.Declaration, box pins.Box) (problems kind.Problems) {
	locked, asked := box.Conda, chosen(d)
	if u, err := web.Parse(locked.Channel); len(locked.Packages) > 0 && (err != nil || u.User != nil) {
		problems.Add("channel", "conda-forge's public address", web.Redact(locked.Channel))
	}
	for _, r := range requests(d) {
		p, found := locked.Package(r.Pin)
		version := plainVersion().FindStringSubmatch(strings.TrimPrefix(r.Asked, r.Pin))
		if found && version != nil && !inSeries(p.Version, version[1]) {
			problems.Add(r.Pin, r.Asked, p.Version)
		}
	}
	for _, name := range asked {
		if _, found := locked.Package(name); !found {
			problems.Add(name, "a package", "")
		}
	}
	needed := locked.Closure(asked...)
	for _, p := range locked.Packages {
		switch {
		case !needed[p.Name]:
			problems.Add(p.Name, "", p.Version)
			continue
		case slices.Contains(asked, p.Name) != slices.Contains(locked.Chosen, p.Name):
			problems.Add(p.Name, dependencyType(asked, p.Name), dependencyType(locked.Chosen, p.Name)+" in the lock")
		case !isFileOf(p, box.Platform):
			problems.Add(p.Name, "a file of "+p.Version+" for "+string(box.Platform), p.File)
		}
		problems.NeedHash(p.Name, p.Size, p.SHA256)
		for _, name := range p.Requires {
			if _, found := locked.Package(name); !found {
				problems.Add(name, "a package, which "+p.Name+" needs", "")
			}
		}
	}
	return problems
}

func dependencyType(direct []string, name string) string {
	if slices.Contains(direct, name) {
		return "a direct dependency"
	}
	return "an indirect dependency"
}

// inSeries reports whether a version starts with the same numbers: 3.11.2 and
// 3.11rc1 are of 3.11, and not of 3.1. To conda, 22 is also 22.0.0.
func inSeries(version, series string) bool {
	numbers := func(s string) []string {
		return strings.FieldsFunc(s, func(c rune) bool { return c < '0' || c > '9' })
	}
	have := numbers(version)
	for i, want := range numbers(series) {
		have = append(have, "0")
		if strings.TrimLeft(have[i], "0") != strings.TrimLeft(want, "0") {
			return false
		}
	}
	return true
}

func isFileOf(p pins.CondaPackage, platform pins.Platform) bool {
	parts := channelFile().FindStringSubmatch(p.File)
	return parts != nil && (parts[1] == "noarch" || parts[1] == subdirs[platform]) && strings.HasPrefix(parts[2], p.Name+"-"+p.Version+"-")
}
