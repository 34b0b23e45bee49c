// Package gitstate compares two states of a git folder, without running git. Each state
// is an fs.FS whose files implement io.ReaderAt.
//
// A box wrote them, so every read is bounded. That rules out go-git's storage, which
// loads the whole index of each pack, inflates objects of any size and refuses SHA-256.
package gitstate

import (
	"io/fs"

	"boxbuild/internal/gitindex"
)

// SameIndex reports whether the index file of that name has the same entries in both
// states, so that a refresh by 'git status' is no change. It is false if either is
// missing or cannot be read.
func SameIndex(a, b fs.FS, name string) bool {
	first, firstErr := gitindex.Digest(a, name)
	second, err := gitindex.Digest(b, name)
	return firstErr == nil && err == nil && first == second
}
