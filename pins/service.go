package pins

import (
	"path"
	"strings"

	"github.com/distribution/reference"
	"github.com/git-pkgs/purl"
)

// KindService is the image of a service that runs beside the box.
const KindService Kind = "service"

// ServiceImage is the locked image of the service Name.
type ServiceImage struct {
	Name string
	// Ref is the declared reference, and Digest, "sha256:…", what it resolved to.
	Ref, Digest string
}

// Pinned returns the reference by digest.
func (s ServiceImage) Pinned() string {
	ref, _, _ := strings.Cut(s.Ref, "@")
	return ref + "@" + s.Digest
}

// purl has the repository in full, since the type oci has no default registry.
func (s ServiceImage) purl() string {
	ref, _, _ := strings.Cut(s.Ref, "@")
	folder, last := path.Split(ref)
	name, tag, tagged := strings.Cut(last, ":")
	qualifiers := map[string]string{"repository_url": folder + name}
	if full, err := reference.ParseNormalizedNamed(ref); err == nil {
		qualifiers["repository_url"] = full.Name()
	}
	if tagged {
		qualifiers["tag"] = tag
	}
	return purl.New("oci", "", name, s.Digest, qualifiers).String()
}

func (b Box) serviceArtifacts() (all []Artifact) {
	for _, s := range b.ServiceImages {
		all = append(all, Artifact{
			Kind: KindService, ID: "service:" + s.Name, Role: Beside, Name: s.Name, Version: s.Pinned(),
			Title: "image of the service " + s.Name, SHA256: strings.TrimPrefix(s.Digest, "sha256:"), PURL: s.purl(),
		})
	}
	return all
}
