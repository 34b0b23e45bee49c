package npm

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// maxSpec is room for two names of npm's greatest length, and a range.
const maxSpec = 512

const (
	namePattern  = `(?:@[A-Za-z0-9_~-][\w.~-]*/[\w~-][\w.~-]*|[A-Za-z0-9][\w.~-]*)`
	rangePattern = `(?:[\w^~<>=*][\w.^~<>=*|+ -]*)`
)

var (
	packageName = regexp.MustCompile(`^` + namePattern + `$`)
	// rangeOrAlias matches a version, a range or a tag, with or without "npm:OTHER@" before it.
	rangeOrAlias = regexp.MustCompile(`^(?:` + rangePattern + `?|npm:` + namePattern + `(?:@` + rangePattern + `?)?)$`)
	// npm treats these as local files.
	tarballName = regexp.MustCompile(`(?i)\.(tgz|tar|tar\.gz)$`)
)

// A spec is a declared package: NAME, NAME@RANGE, NAME@TAG or ALIAS@npm:NAME@RANGE.
type spec struct{ text, name, wanted string }

func parseSpec(text string) (spec, error) {
	if len(text) > maxSpec {
		return spec{}, fmt.Errorf("the npm package %.40q is over the limit of %d bytes", text, maxSpec)
	}
	s := spec{text: text, name: text}
	if at := strings.Index(text[min(1, len(text)):], "@"); at >= 0 {
		s.name, s.wanted = text[:at+1], text[at+2:]
	}
	if !packageName.MatchString(s.name) || s.name == "node_modules" || !fromRegistry(s.wanted) {
		return s, fmt.Errorf("%q is not a package of an npm registry: write NAME or NAME@RANGE, such as prettier@3; git, URLs and folders cannot be locked", text)
	}
	s.wanted = cmp.Or(s.wanted, "latest")
	return s, nil
}

// fromRegistry reports whether a dependency is neither git, a URL nor a file.
func fromRegistry(wanted string) bool {
	return rangeOrAlias.MatchString(strings.TrimSpace(wanted)) && !tarballName.MatchString(wanted)
}
