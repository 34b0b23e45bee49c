package pins

// Platform is an operating system and architecture, as OCI spells it.
type Platform string

// The platforms that the locks cover.
const (
	AMD64 Platform = "linux/amd64"
	ARM64 Platform = "linux/arm64"
)

// Box is everything that goes into the image of one box on one platform.
type Box struct {
	// Name is "debian-13" or "ubuntu-24.04".
	Name     string
	Platform Platform
	// Python is the distribution's interpreter, such as "3.13".
	Python string

	// Packages is what was asked of apt. Debs is the answer.
	Packages map[Stage][]AptPackage

	// Base is the image to build on, by digest. A box without one is
	// bootstrapped from Debs alone.
	Base string
	// Busybox unpacks the first .debs of a bootstrapped box. It is not installed.
	Busybox Deb
	// Debs is the closure of the apt packages, less what Base holds, sorted by
	// name. It is empty for a box that only Snapshot fixes.
	Debs []Deb
	// Snapshot is the time of the signed archive snapshot to resolve against
	// when Debs is empty, such as "20261201T000000Z".
	Snapshot string

	// Devtools is the freeze of /opt/devtools, sorted by name.
	Devtools []Wheel
	// Pip is the installer that /opt/devtools holds beside the freeze.
	Pip    Wheel
	Stacks []Stack

	Opencode Opencode
	Harness  Harness
}

// Stage says when a .deb is installed. Each stage is closed under its
// dependencies together with the stages before it.
type Stage string

// The stages, in the order of installation.
const (
	// StageEssential is what dpkg and maintainer scripts take for granted.
	StageEssential Stage = "essential"
	// StagePython completes the core, on which all other build steps run.
	StagePython Stage = "python"
	// StageRequired is the toolchain: large, and seldom edited.
	StageRequired Stage = "required"
	// StageDaily is a layer of its own, so that adding a small tool is quick.
	StageDaily Stage = "daily"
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
	// Provides it lets a test find a hole in the closure without a network.
	Depends  string
	Provides string
}

// Wheel is one locked Python distribution.
type Wheel struct {
	// Name is normalised as in PEP 503.
	Name    string
	Version string
	File    string
	Size    int64
	SHA256  string
	// Requires names the distributions that it needs on the box's platform.
	Requires []string
}

// Stack is a set of project libraries that setup.sh can install. The image
// holds only their names and hashes.
type Stack struct {
	Name string
	// Requested names the wheels that were asked for. The others came with them.
	Requested []string
	Wheels    []Wheel
}

// Opencode is the locked npm tarball that holds opencode's binary.
type Opencode struct {
	Version OpencodeVersion
	// Package is the npm package, such as "opencode-linux-x64".
	Package string
	Size    int64
	SHA256  string
}

// HarnessKind says where a harness came from.
type HarnessKind string

// The kinds of harness.
const (
	HarnessPinned  HarnessKind = "pinned"
	HarnessStarter HarnessKind = "starter"
	HarnessCustom  HarnessKind = "custom"
	HarnessNone    HarnessKind = "none"
)

// Harness identifies the tree that configures opencode: by Commit when it
// comes from git, else by SHA256.
type Harness struct {
	Kind HarnessKind
	// Repository is where Commit can be fetched. It never enters the image.
	Repository string
	// Commit is a full git commit id.
	Commit string
	// SHA256 is the hash of the tree's canonical archive.
	SHA256 string
}
