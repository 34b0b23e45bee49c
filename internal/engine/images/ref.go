package images

import (
	"fmt"
	"regexp"

	"github.com/opencontainers/go-digest"
)

// Ref is the tag of a box whose recipe has the given digest. A drifted image
// has another recipe, and says so in its name as well.
func Ref(box string, drifted bool, recipe digest.Digest) string {
	if drifted {
		box += "-drifted"
	}
	return Repository + ":" + box + "-" + recipe.Encoded()[:16]
}

// ServiceRef is the tag of a service's image that was loaded from the cache, for its locked digest.
func ServiceRef(locked digest.Digest) string {
	return fmt.Sprintf("%s%.16s", servicePrefix, locked.Encoded())
}

// GatewayRef is the tag of a gateway's image whose recipe has the given digest.
func GatewayRef(recipe digest.Digest) string { return Ref("gateway", false, recipe) }

var ownRef = regexp.MustCompile(`^` + Repository + `:[a-z0-9.-]+-[0-9a-f]{16}$`)

// IsOwnRef reports whether ref has the form of the tags that boxbuild gives.
func IsOwnRef(ref string) bool { return ownRef.MatchString(ref) }
