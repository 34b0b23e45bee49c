package lockcheck

import (
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/apt"
	"boxbuild/internal/lockfile"
	"boxbuild/pins"
)

// Busybox is the package that unpacks the first .debs of a bootstrapped box.
const Busybox pins.AptPackage = "busybox-static"

func checkApt(box pins.Box) []Problem {
	var problems []Problem
	report := func(pin pins.AptPackage, wanted, found string) {
		problems = append(problems, damage(lockfile.Apt, string(pin), wanted, found))
	}
	locked := map[pins.AptPackage]bool{}
	for _, deb := range box.Debs {
		if locked[deb.Name] {
			report(deb.Name, "one locked .deb", "several")
		}
		locked[deb.Name] = true
		problems = append(problems, checkDeb(box, deb)...)
	}
	if box.Base != "" {
		// Only the base image knows what needs no .deb, so a build checks the rest.
		return problems
	}
	if len(box.Debs) == 0 {
		return []Problem{damage(lockfile.Apt, "box "+box.Name, "locked .debs", absent)}
	}

	if box.Busybox.Name != Busybox {
		report(Busybox, "a locked .deb", absent)
	} else {
		problems = append(problems, checkDeb(box, box.Busybox)...)
	}
	var requested []pins.AptPackage
	for _, stage := range slices.Sorted(maps.Keys(box.Packages)) {
		requested = append(requested, box.Packages[stage]...)
	}
	for _, name := range requested {
		if !locked[name] {
			report(name, "a locked .deb", absent)
		}
	}
	for _, hole := range apt.CheckClosure(box.Debs, nil) {
		// The pin at fault is the one that is needed: "libc6" of "libc6 (>= 2.38)".
		missing, _, _ := strings.Cut(hole.Needs, " ")
		missing, _, _ = strings.Cut(missing, ":")
		report(pins.AptPackage(missing), hole.Needs+", for "+string(hole.Package), "no such .deb in time")
	}
	for _, name := range apt.Unneeded(box.Debs, requested) {
		report(name, absent, "a .deb that no package needs")
	}
	return problems
}

func checkDeb(box pins.Box, deb pins.Deb) []Problem {
	if arch := strings.TrimPrefix(string(box.Platform), "linux/"); deb.Arch != arch && deb.Arch != "all" {
		return []Problem{damage(lockfile.Apt, string(deb.Name), "a .deb for "+arch, "one for "+deb.Arch)}
	}
	return checkFile(lockfile.Apt, string(deb.Name), deb.Size, deb.SHA256)
}
