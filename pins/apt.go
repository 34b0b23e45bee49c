package pins

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/git-pkgs/purl"

	"boxbuild/internal/imagename"
)

// KindApt is Debian and Ubuntu packages.
const KindApt Kind = "apt"

// AptPackage is the name of a Debian or Ubuntu package.
type AptPackage string

// Stage says when a .deb is installed. Each stage is closed under its
// dependencies together with the stages before it.
type Stage string

// The stages, in the order of installation.
const (
	// StageEssential is what dpkg and maintainer scripts take for granted.
	StageEssential Stage = "essential"
	// StagePython is what the build's own steps need.
	StagePython Stage = "python"
	// StageRequired is the toolchain: large, and seldom edited.
	StageRequired Stage = "required"
	// StageDaily has the small tools for daily work.
	StageDaily Stage = "daily"
	// StageAdded has a team's own packages. It goes above all layers of the stock box.
	StageAdded Stage = "added"
)

// Archive is a package archive, which mirrors and snapshots copy as a whole.
type Archive string

// The archives that .debs come from.
const (
	Debian         Archive = "debian"
	DebianSecurity Archive = "debian-security"
	Ubuntu         Archive = "ubuntu"
)

// Deb is one locked Debian package.
type Deb struct {
	Name    AptPackage
	Version string
	// Arch is Debian's name for the architecture, or "all".
	Arch  string
	Stage Stage

	Archive Archive
	// Path is the index's Filename: relative to the archive's root, not escaped.
	Path string
	// Snapshot is a time at which the archive held this file.
	Snapshot string
	Size     int64
	SHA256   string

	// Depends is the Pre-Depends and Depends fields in Debian's syntax. With
	// Provides it lets a test find a missing dependency without a network.
	Depends  string
	Provides string
}

func (b Box) aptArtifacts() (all []Artifact) {
	if b.Base != "" {
		base := imagename.Split(b.Base)
		all = append(all, Artifact{
			Kind: KindApt, ID: "base", Role: BaseImage, Name: "base image", Version: b.Base, Title: "base image " + b.Base,
			SHA256: strings.TrimPrefix(base.Digest, "sha256:"), PURL: imagePURL(base, map[string]string{}),
		}, Artifact{Kind: KindApt, ID: "snapshot", Role: Listed, Name: "snapshot", Version: b.Snapshot, Snapshot: b.Snapshot})
	}
	if b.Busybox.Name != "" {
		busybox := b.debArtifact(b.Busybox)
		busybox.ID, busybox.Role, busybox.Group = "bootstrap-"+busybox.Name, BuildTool, "bootstrap"
		all = append(all, busybox)
	}
	for _, deb := range b.Debs {
		all = append(all, b.debArtifact(deb))
	}
	return all
}

func (b Box) debArtifact(deb Deb) Artifact {
	name := string(deb.Name)
	vendor, _, _ := strings.Cut(string(deb.Archive), "-")
	return Artifact{
		Kind: KindApt, ID: "deb-" + name, Name: name, Version: deb.Version, Group: string(deb.Stage),
		File: deb.Path, Size: deb.Size, SHA256: deb.SHA256, Origin: string(deb.Archive), Snapshot: deb.Snapshot,
		Title: fmt.Sprintf("apt package %s %s", name, deb.Version),
		// Scanners pick their advisories by "distro".
		PURL: purl.New("deb", vendor, name, deb.Version, map[string]string{"arch": deb.Arch, "distro": cmp.Or(b.Release, b.Name)}).String(),
	}
}
