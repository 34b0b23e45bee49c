package pins

import (
	"cmp"
	"maps"
	"slices"
)

// Distribution is the system under a box.
type Distribution struct {
	// Release is "debian-13" or "ubuntu-24.04". The default is the box's name.
	Release string
	// Python and Glibc are the release's own versions. They decide which wheels fit.
	Python string
	Glibc  string
	// Base is the image to build on, by digest. Without one the box is bootstrapped.
	Base string
	// Snapshot is the time of the archive that a box with a Base is resolved against.
	Snapshot string
}

// Declaration is what the boxes are asked to hold, before dependencies and hashes.
type Declaration struct {
	Opencode          OpencodeVersion
	Harness           HarnessRef
	HarnessRepository string
	// Apt leaves out the essential packages, which the archive names.
	Apt      map[Stage][]AptPackage
	Devtools []Requirement
	// UV asks for uv, outside the devtools' freeze. With no Name there is none.
	UV     Requirement
	Stacks map[string][]Requirement
	Boxes  map[string]Distribution
	// Agent replaces opencode.
	Agent Agent

	// What follows is added above the stock box's layers.

	// Conda has match specs for conda-forge, such as "python=3.11".
	Conda []string
	// Tools are Python programs, each in a venv of its own.
	Tools []Requirement
	// NPM has packages such as "prettier@3". Unless Conda names a nodejs, they bring one.
	NPM []string
	// AptComponents are parts of the archive to read besides the usual ones, such
	// as "non-free". The added packages themselves are Apt[StageAdded].
	AptComponents []string
	// Env is added to the image's environment.
	Env map[string]string
	// Files is keyed by the path in the image.
	Files map[string]FileSource
	// HarnessSource replaces Harness: "starter", "none", a folder of the
	// project, or a git URL with an optional "#ref".
	HarnessSource string
	// ServiceImages maps a service's name to its image.
	ServiceImages map[string]string
}

// Declared returns the stock box's declaration, with its lists sorted. The
// caller may change it, to declare a box of its own.
func Declared() Declaration { return declaration().Canonical() }

// Canonical returns a copy in the form that locks hold. Declarations have equal
// copies if they differ only in order, in repeated lines or in how an empty
// list is written.
func (d Declaration) Canonical() Declaration {
	d.Agent = d.Agent.canonical()
	d.Apt = canonicalGroups(d.Apt, canonicalNames)
	d.AptComponents = canonicalNames(d.AptComponents)
	d.Devtools = canonicalRequirements(d.Devtools)
	d.Stacks = canonicalGroups(d.Stacks, canonicalRequirements)
	d.Conda = canonicalNames(d.condaSpecs())
	d.NPM = canonicalNames(d.NPM)
	d.Tools = canonicalRequirements(d.Tools)
	d.Env = canonicalMap(d.Env)
	d.Files = canonicalMap(d.Files)
	d.ServiceImages = canonicalMap(d.ServiceImages)
	d.Boxes = maps.Clone(d.Boxes)
	for name, system := range d.Boxes {
		system.Release = cmp.Or(system.Release, name)
		d.Boxes[name] = system
	}
	return d
}

func canonicalNames[S cmp.Ordered](names []S) []S {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func canonicalMap[V any](m map[string]V) map[string]V {
	if len(m) == 0 {
		return nil
	}
	return maps.Clone(m)
}

func canonicalGroups[K comparable, V any](groups map[K][]V, canonical func([]V) []V) map[K][]V {
	out := make(map[K][]V, len(groups))
	for key, list := range groups {
		if len(list) > 0 {
			out[key] = canonical(list)
		}
	}
	return out
}
