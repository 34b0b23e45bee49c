// Package glob matches names against boxbuild's own lists of shell patterns.
package glob

import (
	"path"
	"slices"
)

// MatchesAny reports whether one of the patterns matches name, as in [path.Match]. A malformed one matches nothing.
func MatchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}
