package pins

import (
	"strings"

	"github.com/distribution/reference"
	"github.com/git-pkgs/purl"

	"boxbuild/internal/imagename"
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
func (s ServiceImage) Pinned() string { return imagename.Split(s.Ref).WithDigest(s.Digest) }

// purl has the repository in full, since the type oci has no default registry.
func (s ServiceImage) purl() string {
	image := imagename.Split(s.Pinned())
	repository := image.Repository
	if full, err := reference.ParseNormalizedNamed(repository); err == nil {
		repository = full.Name()
	}
	return imagePURL(image, map[string]string{"repository_url": repository})
}

func imagePURL(image imagename.Name, qualifiers map[string]string) string {
	if image.Tag != "" {
		qualifiers["tag"] = image.Tag
	}
	return purl.New("oci", "", image.Base(), image.Digest, qualifiers).String()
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
