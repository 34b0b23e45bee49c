package pins

import "strings"

// Platform is an operating system and architecture, as OCI spells it.
type Platform string

// The platforms that the locks cover.
const (
	AMD64 Platform = "linux/amd64"
	ARM64 Platform = "linux/arm64"
)

// Platforms returns the platforms that the locks cover.
func Platforms() []Platform { return []Platform{AMD64, ARM64} }

// Arch is the architecture alone, as OCI and Debian spell it.
func (p Platform) Arch() string { return strings.TrimPrefix(string(p), "linux/") }

// Box is everything that goes into the image of one box on one platform.
type Box struct {
	// Name is part of the image's tag.
	Name     string
	Platform Platform
	// Release is the distribution: "debian-13" or "ubuntu-24.04".
	Release string
	// Python is the distribution's interpreter, such as "3.13".
	Python string

	// Packages lists the declared apt packages. Debs is their resolution.
	Packages map[Stage][]AptPackage
	// AptComponents are the extra archive components that Debs may come from.
	AptComponents []string

	// Base is the image to build on, by digest. A box without one is
	// bootstrapped from Debs alone.
	Base string
	// Busybox unpacks the first .debs of a bootstrapped box. It is not installed.
	Busybox Deb
	// Debs is the closure of the apt packages, less what Base holds, sorted by
	// name. It is empty for a box that is pinned only by Snapshot.
	Debs []Deb
	// Snapshot is the time of the signed archive snapshot to resolve against
	// when Debs is empty, such as "20261201T000000Z".
	Snapshot string

	// Devtools is the freeze of /opt/devtools, sorted by name.
	Devtools []Wheel
	// Pip is the installer that /opt/devtools holds beside the freeze.
	Pip Wheel
	// UV is the installer that setup.sh uses for a project. A box may have none.
	UV     Wheel
	Stacks []Stack

	// Agent is what was declared, and Opencode its tarball, whichever agent it is.
	Agent    Agent
	Opencode Opencode
	Harness  Harness

	// Conda is what conda-forge adds.
	Conda Conda
	// ChosenDevtools is the devtools again, for a chosen Python of another version.
	ChosenDevtools Venv
	// Tools are Python programs, sorted by name.
	Tools []Venv
	// NPM is sorted by name.
	NPM []NPMTool

	// Env is added to the image's environment.
	Env map[string]string
	// Files are the top layer, sorted by Dest.
	Files []File
	// ServiceImages are sorted by name. They do not affect the box's image.
	ServiceImages []ServiceImage
	// Built records the images built from these pins, sorted by tag. It does not affect the image.
	Built []Built
	// Gaps are declared pins that this platform lacks. A box with one cannot be built.
	Gaps []Gap
}

// Gap is a pin that a platform lacks.
type Gap struct {
	// Pin is KIND:NAME.
	Pin, Reason string
}

// Target names the box on its platform, as locks and messages do: "debian-13/amd64".
func (b Box) Target() string { return b.Name + "/" + b.Platform.Arch() }
