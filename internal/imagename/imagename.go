// Package imagename splits the name of a container image, as it was written.
//
// It checks nothing, and adds no default. A reference parser would refuse a search for part of a
// digest, and a Compose file's name that has a variable in it.
package imagename

import (
	"path"
	"strings"
)

// A Name is REPOSITORY[:TAG][@DIGEST]. A part that is missing is empty.
type Name struct{ Repository, Tag, Digest string }

// Split tells a tag's colon from that of a registry's port.
func Split(image string) (n Name) {
	n.Repository, n.Digest, _ = strings.Cut(image, "@")
	if at := strings.LastIndex(n.Repository, ":"); at > strings.LastIndex(n.Repository, "/") {
		n.Repository, n.Tag = n.Repository[:at], n.Repository[at+1:]
	}
	return n
}

// Base is the last part of the repository, such as "postgres".
func (n Name) Base() string { return path.Base(n.Repository) }

// Tagged is the name without its digest.
func (n Name) Tagged() string { return strings.TrimSuffix(n.Repository+":"+n.Tag, ":") }

// WithDigest is the name with this digest, in place of any other.
func (n Name) WithDigest(digest string) string { return n.Tagged() + "@" + digest }
