package pypi

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"boxbuild/internal/text"
	"boxbuild/pins"
)

// Normalize returns a project's name as PEP 503 spells it.
func Normalize(name string) string {
	return pins.Requirement{Name: name}.Project()
}

// WheelName is what the name of a wheel's file says.
type WheelName struct {
	// Project is normalised.
	Project string
	Version string

	build                    int
	pythons, abis, platforms []string
}

var wheelName = text.Regexp(`^([\w.]+)-([\w.!+]+)(?:-(\d{1,9})[\w.]*)?-([\w.]+)-([\w.]+)-([\w.]+)\.whl$`)

// ParseWheelName reports false for a file that is not a wheel.
func ParseWheelName(file string) (WheelName, bool) {
	m := wheelName().FindStringSubmatch(file)
	if m == nil {
		return WheelName{}, false
	}
	build, _ := strconv.Atoi(m[3]) // absent means 0
	return WheelName{
		Project: Normalize(m[1]), Version: m[2], build: build,
		pythons: strings.Split(m[4], "."), abis: strings.Split(m[5], "."), platforms: strings.Split(m[6], "."),
	}, true
}

// Target is a CPython on a Linux with glibc.
type Target struct {
	// Python is a version such as "3.13".
	Python string
	// Glibc is a version such as "2.41".
	Glibc string
	// Machine is "x86_64" or "aarch64".
	Machine string
}

// TargetOf returns the interpreter of a box on a platform.
func TargetOf(system pins.Distribution, p pins.Platform) Target {
	machine := map[pins.Platform]string{pins.AMD64: "x86_64", pins.ARM64: "aarch64"}[p]
	return Target{Python: system.Python, Glibc: system.Glibc, Machine: machine}
}

func (t Target) String() string {
	return fmt.Sprintf("Python %s on %s with glibc %s", t.Python, t.Machine, t.Glibc)
}

// Accepts reports whether the wheel can be installed on the target.
func (t Target) Accepts(w WheelName) bool {
	_, ok := t.rank(w)
	return ok
}

// Choose returns the wheel of a version that pip would install on the target.
// A yanked file is chosen only if no other fits.
func (t Target) Choose(files []File, version string) (best File, found bool) {
	var bestKey []int
	for _, f := range files {
		w, ok := ParseWheelName(f.Name)
		if !ok || !SameVersion(w.Version, version) {
			continue
		}
		rank, ok := t.rank(w)
		if !ok {
			continue
		}
		key := []int{0, rank, -w.build}
		if f.Yanked {
			key[0] = 1
		}
		// The name breaks ties, so that the order of the page does not matter.
		if !found || cmp.Or(slices.Compare(key, bestKey), cmp.Compare(f.Name, best.Name)) < 0 {
			best, bestKey, found = f, key, true
		}
	}
	return best, found
}

// rank is the place of the wheel's best tag in pip's order of preference.
func (t Target) rank(w WheelName) (int, bool) {
	platforms := t.platforms()
	platform := slices.IndexFunc(platforms, func(p string) bool { return slices.Contains(w.platforms, p) })
	interpreters := t.interpreters()
	for i, tag := range interpreters {
		if platform >= 0 && w.has(tag) {
			return i*len(platforms) + platform, true
		}
	}
	for i, tag := range interpreters {
		if tag.abi == "none" && w.has(tag) && slices.Contains(w.platforms, "any") {
			return len(interpreters)*len(platforms) + i, true
		}
	}
	return 0, false
}

type interpreter struct{ python, abi string }

func (w WheelName) has(tag interpreter) bool {
	return slices.Contains(w.pythons, tag.python) && slices.Contains(w.abis, tag.abi)
}

func (t Target) interpreters() []interpreter {
	own := minor(t.Python)
	cp := fmt.Sprint("cp3", own)
	tags := []interpreter{{cp, cp}, {cp, "abi3"}, {cp, "none"}}
	for m := own - 1; m >= 2; m-- {
		tags = append(tags, interpreter{fmt.Sprint("cp3", m), "abi3"})
	}
	tags = append(tags, interpreter{fmt.Sprint("py3", own), "none"}, interpreter{"py3", "none"})
	for m := own - 1; m >= 0; m-- {
		tags = append(tags, interpreter{fmt.Sprint("py3", m), "none"})
	}
	return tags
}

// legacyManylinux maps glibc's minor versions to their names before PEP 600.
var legacyManylinux = map[int]string{17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}

func (t Target) platforms() []string {
	var tags []string
	for m := minor(t.Glibc); m >= 5; m-- {
		tags = append(tags, fmt.Sprintf("manylinux_2_%d_%s", m, t.Machine))
		if name, ok := legacyManylinux[m]; ok {
			tags = append(tags, name+"_"+t.Machine)
		}
	}
	return append(tags, "linux_"+t.Machine)
}

func minor(version string) int {
	_, rest, _ := strings.Cut(version, ".")
	n, _ := strconv.Atoi(rest) // a malformed version then matches only pure wheels
	return n
}

var release = text.Regexp(`^((?:\d+!)?\d+(?:\.\d+)*?)(?:\.0+)*(\.?[a-z+].*)?$`)

// SameVersion reports whether two versions are one release, as 1.2 and 1.2.0 are.
func SameVersion(a, b string) bool {
	canonical := func(v string) string { return release().ReplaceAllString(strings.ToLower(v), "$1$2") }
	return a == b || canonical(a) == canonical(b)
}
