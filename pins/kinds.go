package pins

import (
	"cmp"
	"slices"
	"strings"
)

// AptPackage is the name of a Debian or Ubuntu package.
type AptPackage string

// OpencodeVersion is a release of opencode, such as "1.18.34".
type OpencodeVersion string

// HarnessRef is a commit of the harness's repository.
type HarnessRef string

// Requirement asks for a Python distribution.
type Requirement struct {
	Name   string
	Extras []string
	// Version is exact. Without one, the lock alone fixes the version.
	Version string
}

// Project returns the name as PEP 503 normalises it, which is how a [Wheel] has it.
func (r Requirement) Project() string {
	words := strings.FieldsFunc(r.Name, func(c rune) bool { return c == '-' || c == '_' || c == '.' })
	return strings.ToLower(strings.Join(words, "-"))
}

// String spells the requirement as pip reads it.
func (r Requirement) String() string {
	s := r.Name
	if len(r.Extras) > 0 {
		s += "[" + strings.Join(r.Extras, ",") + "]"
	}
	if r.Version != "" {
		s += "==" + r.Version
	}
	return s
}

// Distribution is the system under a box. The box's name says which release it is.
type Distribution struct {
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
	Stacks   map[string][]Requirement
	Boxes    map[string]Distribution
}

// Declared returns the declaration, with its lists sorted.
func Declared() Declaration {
	return declaration().canonical()
}

// canonical makes declarations equal that differ only in order, in repeated
// lines or in how an empty list is written. It changes d's lists in place.
func (d Declaration) canonical() Declaration {
	d.Apt = canonicalGroups(d.Apt, func(names []AptPackage) []AptPackage {
		slices.Sort(names)
		return slices.Compact(names)
	})
	d.Devtools = canonicalRequirements(d.Devtools)
	d.Stacks = canonicalGroups(d.Stacks, canonicalRequirements)
	return d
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

func canonicalRequirements(list []Requirement) []Requirement {
	var out []Requirement
	for _, r := range list {
		r.Extras = slices.Sorted(slices.Values(r.Extras))
		out = append(out, r)
	}
	slices.SortFunc(out, func(a, b Requirement) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.String(), b.String()))
	})
	return slices.CompactFunc(out, func(a, b Requirement) bool { return a.String() == b.String() })
}
