package kind

import (
	"cmp"
	"fmt"

	"github.com/opencontainers/go-digest"

	"boxbuild/pins"
)

// Nothing stands in a Problem for what is missing, or not wanted.
const Nothing = "nothing"

// Problem is a way in which a lock is wrong. Locking again fixes any of them.
type Problem struct {
	// Kind is filled in by the caller of a Kind's Check.
	Kind pins.Kind
	// Pin is a package, or failing that a box or a file.
	Pin           string
	Wanted, Found string
	// Stale marks an edit of the declaration. Any other problem is damage to the lock.
	Stale bool
}

func (p Problem) String() string {
	return fmt.Sprintf("%s %s: wanted %s, found %s", p.Kind, p.Pin, p.Wanted, p.Found)
}

// Problems collects what a Check finds.
type Problems []Problem

// Add records a problem. An empty side stands for [Nothing].
func (all *Problems) Add(pin, wanted, found string) {
	*all = append(*all, Problem{Pin: pin, Wanted: cmp.Or(wanted, Nothing), Found: cmp.Or(found, Nothing)})
}

// NeedHash records a pin that no download could be checked against.
func (all *Problems) NeedHash(pin string, size int64, sha256 string) {
	if size <= 0 || digest.SHA256.Validate(sha256) != nil {
		all.Add(pin, "a size and a SHA-256", fmt.Sprintf("%d and %q", size, sha256))
	}
}

// Errors collects what a Validate finds.
type Errors []error

// Need records an error unless ok.
func (all *Errors) Need(ok bool, format string, args ...any) {
	if !ok {
		*all = append(*all, fmt.Errorf(format, args...))
	}
}
