package verify

import (
	"regexp"
	"strings"
)

// A filter is the path-exclude and path-include lines of a dpkg configuration.
type filter []filterRule

type filterRule struct {
	exclude bool
	pattern *regexp.Regexp
}

func parseFilter(config string) filter {
	var f filter
	for line := range strings.Lines(config) {
		m := filterLine.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		// In dpkg's patterns a star also matches a slash.
		pattern := globToRegexp.Replace(regexp.QuoteMeta(strings.ToValidUTF8(m[2], "?")))
		if compiled, err := regexp.Compile("(?s)^" + pattern + "$"); err == nil {
			f = append(f, filterRule{m[1] == "exclude", compiled})
		}
	}
	return f
}

var (
	filterLine   = regexp.MustCompile(`^path-(exclude|include)[= ]\s*(\S+)`)
	globToRegexp = strings.NewReplacer(`\*`, `.*`, `\?`, `.`, `\[!`, `[^`, `\[`, `[`, `\]`, `]`)
)

// excludes reports whether dpkg leaves a path out. The last rule that matches decides.
func (f filter) excludes(p string) bool {
	excluded := false
	for _, rule := range f {
		if rule.pattern.MatchString(p) {
			excluded = rule.exclude
		}
	}
	return excluded
}
