package sbom

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/git-pkgs/purl"
	"github.com/spdx/tools-golang/spdx/v2/common"
	spdx "github.com/spdx/tools-golang/spdx/v2/v2_3"

	"boxbuild/pins"
)

// describe gives an artifact's checksum as it is fetched.
func describe(a pins.Artifact) (*spdx.Package, error) {
	locator, err := purl.Parse(a.PURL)
	if err != nil {
		return nil, fmt.Errorf("%s has no package URL: %w", a.Title, err)
	} else if a.Hash() == "" {
		return nil, fmt.Errorf("%s has no hash for the SBOM; lock it again", locator.Name)
	}
	p := &spdx.Package{
		PackageSPDXIdentifier: elementID(a.ID), PackageName: locator.Name, PackageVersion: locator.Version,
		PackageDownloadLocation: noAssertion,
		PackageChecksums:        []common.Checksum{{Algorithm: common.SHA256, Value: a.SHA256}},
		PackageExternalReferences: []*spdx.PackageExternalReference{
			{Category: common.CategoryPackageManager, RefType: common.TypePackageManagerPURL, Locator: a.PURL},
		},
	}
	switch {
	case a.Commit != "":
		p.PackageChecksums = []common.Checksum{{Algorithm: common.SHA1, Value: a.Commit}}
	case locator.Type == "oci":
		p.PackageVersion, p.PrimaryPackagePurpose = cmp.Or(locator.Qualifiers.Map()["tag"], locator.Version), "CONTAINER"
		p.PackageComment = "The base image's own packages are fixed by its digest, and are not listed."
		if a.Role == pins.Beside {
			p.PackageComment = "The " + a.Title + ". It runs beside the box, and is not in the box's image. Its own packages are fixed by its digest, and are not listed."
		}
	case locator.Type == "npm":
		p.PackageName = a.File
	case path.Ext(a.File) != "":
		p.PackageFileName = path.Base(a.File)
	}
	return p, nil
}

func relationships(a pins.Artifact, beside []pins.Artifact) []*spdx.Relationship {
	id := elementID(a.ID)
	switch a.Role {
	case pins.BuildTool:
		return []*spdx.Relationship{relate(id, common.TypeRelationshipBuildToolOf, imageID)}
	case pins.BaseImage:
		return []*spdx.Relationship{relate(imageID, common.TypeRelationshipDescendantOf, id)}
	case pins.Beside:
		return []*spdx.Relationship{relate(id, common.TypeRelationshipRuntimeDependencyOf, imageID)}
	}
	all := []*spdx.Relationship{relate(imageID, common.TypeRelationshipContains, id)}
	for _, other := range beside {
		if slices.Contains(a.Requires, other.ID) {
			all = append(all, relate(id, common.TypeRelationshipDependsOn, elementID(other.ID)))
		}
	}
	return all
}

// elementID keeps to the letters, digits, "." and "-" that SPDX allows. It
// escapes the rest, so that "g++" and "g--" stay apart.
func elementID(name string) common.ElementID {
	var id strings.Builder
	for _, b := range []byte(name) {
		if 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '.' || b == '-' {
			id.WriteByte(b)
		} else {
			fmt.Fprintf(&id, "X%02X", b)
		}
	}
	return common.ElementID(id.String())
}
