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

	"boxbuild/internal/web"
	"boxbuild/pins"
)

// component is one pinned input. Its checksum is that of the artefact as fetched.
type component struct {
	id                  common.ElementID
	name, version, file string
	purl                *purl.PURL
	checksum            common.Checksum
	role                role
	dependsOn           []common.ElementID
}

type role int

const (
	installed role = iota
	buildTool
	baseImage
)

// components leaves out the stacks, of which the image holds only hashes.
func components(box pins.Box) []component {
	var all []component
	if box.Base != "" {
		all = append(all, base(box.Base))
	}
	for _, pin := range box.Debs {
		all = append(all, deb(box, pin, "deb"))
	}
	if box.Busybox.Name != "" {
		busybox := deb(box, box.Busybox, "bootstrap")
		busybox.role = buildTool
		all = append(all, busybox)
	}
	wheels := box.Devtools
	if box.Pip.Name != "" {
		wheels = append(slices.Clip(wheels), box.Pip)
	}
	for _, pin := range wheels {
		all = append(all, wheel(pin, wheels))
	}
	all = append(all, component{
		id: "opencode", name: box.Opencode.Package, version: string(box.Opencode.Version),
		purl:     purl.New("npm", "", box.Opencode.Package, string(box.Opencode.Version), nil),
		checksum: sha256Sum(box.Opencode.SHA256),
	})
	if box.Harness.Kind != pins.HarnessNone {
		all = append(all, harness(box.Harness))
	}
	slices.SortFunc(all, func(a, b component) int { return cmp.Compare(a.id, b.id) })
	return slices.CompactFunc(all, func(a, b component) bool { return a.id == b.id })
}

func base(ref string) component {
	name, digest, _ := strings.Cut(ref, "@")
	name, tag, _ := strings.Cut(path.Base(name), ":")
	qualifiers := map[string]string{}
	if tag != "" {
		qualifiers["tag"] = tag
	}
	return component{
		id: "base", name: name, version: cmp.Or(tag, digest), role: baseImage,
		purl:     purl.New("oci", "", name, digest, qualifiers),
		checksum: sha256Sum(strings.TrimPrefix(digest, "sha256:")),
	}
}

func deb(box pins.Box, pin pins.Deb, kind string) component {
	vendor := "debian"
	if pin.Archive == pins.Ubuntu {
		vendor = "ubuntu"
	}
	// Scanners pick their advisories by "distro", which they spell as the box's name does.
	qualifiers := map[string]string{"arch": pin.Arch, "distro": box.Name}
	return component{
		id: elementID(kind, string(pin.Name)), name: string(pin.Name), version: pin.Version, file: path.Base(pin.Path),
		purl:     purl.New("deb", vendor, string(pin.Name), pin.Version, qualifiers),
		checksum: sha256Sum(pin.SHA256),
	}
}

func wheel(pin pins.Wheel, beside []pins.Wheel) component {
	c := component{
		id: elementID("wheel", pin.Name), name: pin.Name, version: pin.Version, file: pin.File,
		purl:     purl.New("pypi", "", pin.Name, pin.Version, nil),
		checksum: sha256Sum(pin.SHA256),
	}
	for _, name := range slices.Sorted(slices.Values(pin.Requires)) {
		if slices.ContainsFunc(beside, func(w pins.Wheel) bool { return w.Name == name }) {
			c.dependsOn = append(c.dependsOn, elementID("wheel", name))
		}
	}
	return c
}

func harness(pin pins.Harness) component {
	c := component{id: "harness", name: string(pin.Kind) + "-harness", version: pin.SHA256, checksum: sha256Sum(pin.SHA256)}
	if pin.Commit == "" {
		c.purl = purl.New("generic", "", c.name, c.version, nil)
		return c
	}
	repository := strings.TrimSuffix(strings.TrimRight(web.Redact(pin.Repository), "/"), ".git")
	c.name, c.version = path.Base(repository), pin.Commit
	c.checksum = common.Checksum{Algorithm: common.SHA1, Value: pin.Commit}
	if project, ok := strings.CutPrefix(repository, "https://github.com/"); ok {
		c.purl = purl.New("github", strings.ToLower(path.Dir(project)), strings.ToLower(c.name), c.version, nil)
	} else {
		c.purl = purl.New("generic", "", c.name, c.version, nil)
	}
	return c
}

func sha256Sum(hex string) common.Checksum {
	return common.Checksum{Algorithm: common.SHA256, Value: hex}
}

// elementID keeps to the letters, digits, "." and "-" that SPDX allows. It
// escapes the rest, so that "g++" and "g--" stay apart.
func elementID(kind, name string) common.ElementID {
	var id strings.Builder
	for _, b := range []byte(kind + "-" + name) {
		if 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '.' || b == '-' {
			id.WriteByte(b)
		} else {
			fmt.Fprintf(&id, "X%02X", b)
		}
	}
	return common.ElementID(id.String())
}

func (c component) spdx() *spdx.Package {
	p := &spdx.Package{
		PackageSPDXIdentifier: c.id, PackageName: c.name, PackageVersion: c.version, PackageFileName: c.file,
		PackageDownloadLocation: noAssertion,
		PackageChecksums:        []common.Checksum{c.checksum},
		PackageExternalReferences: []*spdx.PackageExternalReference{
			{Category: common.CategoryPackageManager, RefType: common.TypePackageManagerPURL, Locator: c.purl.String()},
		},
	}
	if c.role == baseImage {
		p.PrimaryPackagePurpose = "CONTAINER"
		p.PackageComment = "The base image's own packages are fixed by its digest, and are not listed."
	}
	return p
}

func (c component) relationships() []*spdx.Relationship {
	switch c.role {
	case buildTool:
		return []*spdx.Relationship{relate(c.id, common.TypeRelationshipBuildToolOf, imageID)}
	case baseImage:
		return []*spdx.Relationship{relate(imageID, common.TypeRelationshipDescendantOf, c.id)}
	}
	all := []*spdx.Relationship{relate(imageID, common.TypeRelationshipContains, c.id)}
	for _, id := range c.dependsOn {
		all = append(all, relate(c.id, common.TypeRelationshipDependsOn, id))
	}
	return all
}
