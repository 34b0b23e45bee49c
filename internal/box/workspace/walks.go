package workspace

import (
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/listing"
	"boxbuild/internal/project/rules"
	"boxbuild/internal/secret"
)

// SharedWalks lets one walk of a box's folders find its projects, its secret files and git's.
func SharedWalks(state string) listing.Source {
	return listing.Shared(state, secret.Version()+gitguard.MarksKey(), func(name string) bool {
		_, isSecret := secret.Candidate(name)
		_, isProject := rules.Mark(name)
		_, isGits := gitguard.Mark(name)
		return isSecret || isProject || isGits
	})
}
