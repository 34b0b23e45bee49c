package apt

import (
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// busyboxPackage unpacks the first .debs of a bootstrapped box.
const busyboxPackage pins.AptPackage = "busybox-static"

func check(_ pins.Declaration, box pins.Box) (problems kind.Problems) {
	checkDeb := func(deb pins.Deb) {
		if arch := box.Platform.Arch(); deb.Arch != arch && deb.Arch != "all" {
			problems.Add(string(deb.Name), "a .deb for "+arch, "one for "+deb.Arch)
		}
		problems.NeedHash(string(deb.Name), deb.Size, deb.SHA256)
	}
	locked := map[pins.AptPackage]bool{}
	for _, deb := range box.Debs {
		if locked[deb.Name] {
			problems.Add(string(deb.Name), "one locked .deb", "several")
		}
		locked[deb.Name] = true
		checkDeb(deb)
	}
	switch {
	case box.Base != "":
		// Only the base image knows what needs no .deb, so a build checks the rest.
		return problems
	case len(box.Debs) == 0:
		problems.Add("box "+box.Name, "locked .debs", kind.Nothing)
		return problems
	case box.Busybox.Name != busyboxPackage:
		problems.Add(string(busyboxPackage), "a locked .deb", kind.Nothing)
	default:
		checkDeb(box.Busybox)
	}

	var requested []pins.AptPackage
	for _, stage := range slices.Sorted(maps.Keys(box.Packages)) {
		requested = append(requested, box.Packages[stage]...)
	}
	for _, name := range requested {
		if !locked[name] {
			problems.Add(string(name), "a locked .deb", kind.Nothing)
		}
	}
	for _, dependency := range CheckClosure(box.Debs, nil) {
		// The pin at fault is the one that is needed: "libc6" of "libc6 (>= 2.38)".
		missing, _, _ := strings.Cut(dependency.Needs, " ")
		missing, _, _ = strings.Cut(missing, ":")
		problems.Add(missing, dependency.Needs+", for "+string(dependency.Package), "no such .deb in that stage or an earlier one")
	}
	for _, name := range Unneeded(box.Debs, requested) {
		problems.Add(string(name), kind.Nothing, "a .deb that no package needs")
	}
	return problems
}
