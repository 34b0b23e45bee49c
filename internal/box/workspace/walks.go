package workspace

import (
	"fmt"

	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/venv"
	"boxbuild/internal/project/rules"
	"boxbuild/internal/secret"
	"boxbuild/internal/state"
)

// SharedWalks lets one walk of a box's folders find its projects, its packages, its venvs, its secret files and git's.
func SharedWalks(store state.Store) listing.Source {
	return listing.Shared(store, secret.Version()+gitguard.MarksKey()+fmt.Sprint(manifests)+venv.Config, func(name string) bool {
		_, isSecret := secret.Candidate(name)
		_, isProject := rules.Mark(name)
		_, isGits := gitguard.Mark(name)
		_, isManifest := markManifest(name)
		return isSecret || isProject || isGits || isManifest || name == venv.Config
	})
}
