package cache

import "boxbuild/internal/fetch/records"

// Fallback is an image that was built in place of another.
type Fallback struct {
	Ref   string
	Drift []string
}

// RememberFallback records what was built in place of ref.
func RememberFallback(ref string, built Fallback) { records.Default().Remember("fallback", ref, built) }

// LastFallback tells, with no network, what was last built in place of ref.
func LastFallback(ref string) (last Fallback, found bool) {
	found = records.Default().Recall("fallback", ref, &last)
	return last, found
}
