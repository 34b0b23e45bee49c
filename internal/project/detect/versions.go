package detect

import (
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
	pep440 "github.com/aquasecurity/go-pep440-version"

	"boxbuild/internal/text"
)

// A release is the numbers of a final version, or the first few of them.
type release []int

var (
	plainVersion = text.Regexp(`^\d{1,9}(\.\d{1,9}){0,3}$`)
	firstVersion = text.Regexp(`(\d{1,4}(?:\.\d{1,4}){0,2})`)
)

// parseRelease returns nil for anything else, such as a release candidate.
func parseRelease(version string) (r release) {
	if !plainVersion().MatchString(version) {
		return nil
	}
	for number := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(number) // The pattern admits only numbers.
		r = append(r, n)
	}
	return r
}

func (r release) String() string {
	numbers := make([]string, len(r))
	for i, n := range r {
		numbers[i] = strconv.Itoa(n)
	}
	return strings.Join(numbers, ".")
}

// first returns n numbers, of which missing ones are filler.
func (r release) first(n, filler int) release {
	return append(slices.Clone(r), slices.Repeat([]int{filler}, n)...)[:n]
}

func (r release) startsWith(prefix release) bool {
	return slices.Equal(r.first(len(prefix), 0), prefix)
}
func (r release) compare(other release) int { return slices.Compare(r.first(4, 0), other.first(4, 0)) }

func (r release) isIn(all []release) bool {
	return slices.ContainsFunc(all, func(other release) bool { return other.compare(r) == 0 })
}

// A versionRange reports whether it holds a release. It is nil if its text was malformed.
type versionRange func(release) bool

func pep440Range(wish string) versionRange {
	specifiers, err := pep440.NewSpecifiers(wish)
	if err != nil {
		return nil
	}
	return func(r release) bool {
		v, err := pep440.Parse(r.String())
		return err == nil && specifiers.Check(v)
	}
}

// semverRange reads the ranges of npm and of Poetry.
func semverRange(wish string) versionRange {
	constraints, err := semver.NewConstraint(strings.ReplaceAll(wish, "==", "="))
	if err != nil {
		return nil
	}
	return func(r release) bool {
		v, err := semver.NewVersion(r.first(3, 0).String())
		return err == nil && constraints.Check(v)
	}
}

// numbers reads a version that may have one of some prefixes, and end in a wildcard.
func numbers(prefixes string) func(string) (string, bool) {
	pattern := text.Regexp(`^(?i:` + prefixes + `)?(\d{1,4}(?:\.\d{1,4}){0,2})(?:\.[xX*])*$`)
	return func(wish string) (string, bool) {
		version := find(pattern(), wish)
		return version, version != "" || wish == "latest" || wish == "stable"
	}
}

// A toolchain says how a conda package numbers its releases.
type toolchain struct {
	// series is how many numbers two releases share if one can stand in for the other.
	series int
	// version reads a version manager's words. "" is the newest.
	version func(wish string) (string, bool)
	// longTerm, if set, tells the series to prefer, given the newest major version.
	longTerm func(major, newest int) bool
}

var anyVersion = numbers("v")

func toolchainOf(pkg string) toolchain {
	switch pkg {
	case "python":
		return toolchain{2, pythonVersion, nil}
	case "nodejs":
		return toolchain{1, nodeVersion, isNodeLTS}
	case "go":
		return toolchain{2, goVersion, nil}
	case "rust":
		return toolchain{2, rustVersion, nil}
	case "ruby":
		return toolchain{2, rubyVersion, nil}
	case "openjdk":
		return toolchain{1, javaVersion, isJavaLTS}
	}
	return toolchain{1, anyVersion, nil}
}
