package npm

import (
	"cmp"
	"fmt"
	"strings"

	"boxbuild/internal/text"
)

// maxSpec is room for two names of npm's greatest length, and a range.
const maxSpec = 512

const (
	namePattern  = `(?:@[A-Za-z0-9_~-][\w.~-]*/[\w~-][\w.~-]*|[A-Za-z0-9][\w.~-]*)`
	rangePattern = `(?:[\w^~<>=*][\w.^~<>=*|+ -]*)`
)

var (
	packageName = text.Regexp(`^` + namePattern + `$`)
	// rangeOrAlias matches a version, a range or a tag, with or without "npm:OTHER@" before it.
	rangeOrAlias = text.Regexp(`^(?:` + rangePattern + `?|npm:` + namePattern + `(?:@` + rangePattern + `?)?)$`)
	exactVersion = text.Regexp(`^\d+\.\d+\.\d+(?:-[\w.-]+)?(?:\+[\w.-]+)?$`)
	// npm treats these as local files.
	tarballName = text.Regexp(`(?i)\.(tgz|tar|tar\.gz)$`)
)

// A spec is a declared package: NAME, NAME@RANGE, NAME@TAG or ALIAS@npm:NAME@RANGE.
type spec struct{ text, name, wanted string }

func parseSpec(text string) (spec, error) {
	if len(text) > maxSpec {
		return spec{}, fmt.Errorf("the npm package %.40q is over the limit of %d bytes", text, maxSpec)
	}
	s := spec{text: text}
	s.name, s.wanted = cutName(text)
	if !packageName().MatchString(s.name) || s.name == "node_modules" || !fromRegistry(s.wanted) {
		return s, fmt.Errorf("%q is not a package of an npm registry: write NAME or NAME@RANGE, such as prettier@3; git, URLs and folders cannot be locked", text)
	}
	s.wanted = cmp.Or(s.wanted, "latest")
	return s, nil
}

// unalias returns the name in the registry, and the range, of a dependency.
func unalias(name, wanted string) (string, string) {
	if target, ok := strings.CutPrefix(wanted, "npm:"); ok {
		return cutName(target)
	}
	return name, wanted
}

// cutName splits NAME@REST. A scope starts with an @ of its own.
func cutName(text string) (name, rest string) {
	if at := strings.Index(text[min(1, len(text)):], "@"); at >= 0 {
		return text[:at+1], text[at+2:]
	}
	return text, ""
}

// exact returns the package's name in the registry and, if the spec allows only one, its version.
func (s spec) exact() (name, version string, ok bool) {
	name, version = unalias(s.name, s.wanted)
	version = strings.TrimSpace(strings.TrimLeft(version, "=v "))
	return name, version, exactVersion().MatchString(version)
}

// withVersion returns the spec's text with another version or range.
func (s spec) withVersion(version string) string {
	if name, _ := unalias(s.name, s.wanted); name != s.name {
		return s.name + "@npm:" + name + "@" + version
	}
	return s.name + "@" + version
}

// fromRegistry reports whether a dependency is neither git, a URL nor a file.
func fromRegistry(wanted string) bool {
	return rangeOrAlias().MatchString(strings.TrimSpace(wanted)) && !tarballName().MatchString(wanted)
}
