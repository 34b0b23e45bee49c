package apt

import (
	"fmt"
	"strings"

	"pault.ag/go/debian/version"

	"boxbuild/internal/text"
)

// A relation is one package name with an optional version bound.
type relation struct {
	name    string
	op      string
	version string
}

// A choice is one comma-separated item of a field: relations of which one must hold.
type choice []relation

func (r relation) String() string {
	if r.op == "" {
		return r.name
	}
	return fmt.Sprintf("%s (%s %s)", r.name, r.op, r.version)
}

func (c choice) String() string {
	parts := make([]string, len(c))
	for i, r := range c {
		parts[i] = r.String()
	}
	return strings.Join(parts, " | ")
}

// admits reports whether something of r's name at version v meets r. An empty v
// is a Provides without a version, which meets no bound.
func (r relation) admits(v string) bool {
	if r.op == "" || v == "" {
		return r.op == ""
	}
	order := CompareVersions(v, r.version)
	switch r.op {
	case "<<":
		return order < 0
	case "<=", "<": // dpkg still reads the obsolete "<" as "<=".
		return order <= 0
	case ">=", ">":
		return order >= 0
	case ">>":
		return order > 0
	}
	return order == 0
}

// CompareVersions orders two Debian versions as dpkg does. A malformed version
// comes before every well-formed one.
func CompareVersions(a, b string) int {
	if a == b {
		return 0
	}
	va, errA := version.Parse(a)
	vb, errB := version.Parse(b)
	switch {
	case errA != nil && errB != nil:
		return strings.Compare(a, b)
	case errA != nil:
		return -1
	case errB != nil:
		return 1
	}
	return version.Compare(va, vb)
}

var relationSyntax = text.Regexp(
	`^\s*([A-Za-z0-9][A-Za-z0-9+._-]*)(?::([a-z0-9-]+))?\s*(?:\(\s*(<<|<=|=|>=|>>|<|>)\s*([A-Za-z0-9.+:~-]+)\s*\))?\s*$`)

// parseRelations reads a field such as Depends of a binary package. A box has
// one architecture, so a qualifier that admits arch is dropped. Any other stays
// in the name, which then matches nothing.
//
// pault.ag/go/debian has a parser too, but it accepts any byte in a name or a
// version, rejects the obsolete "<" and ">", and makes resolving about 50% slower.
func parseRelations(field, arch string) ([]choice, error) {
	var choices []choice
	for item := range strings.SplitSeq(field, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		var c choice
		for alternative := range strings.SplitSeq(item, "|") {
			m := relationSyntax().FindStringSubmatch(alternative)
			if m == nil {
				return nil, fmt.Errorf("malformed relation %.80q", strings.TrimSpace(alternative))
			}
			r := relation{name: m[1], op: m[3], version: m[4]}
			if q := m[2]; q != "" && q != "any" && q != "native" && q != arch {
				r.name += ":" + q
			}
			c = append(c, r)
		}
		choices = append(choices, c)
	}
	return choices, nil
}

// providedNames lists the names in a Provides field without parsing it in full,
// because this runs for every package of an index.
func providedNames(field string, yield func(string)) {
	for item := range strings.SplitSeq(field, ",") {
		name := strings.TrimSpace(item)
		if end := strings.IndexAny(name, " \t\n(:"); end >= 0 {
			name = name[:end]
		}
		if name != "" {
			yield(name)
		}
	}
}
