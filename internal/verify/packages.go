package verify

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/files"
	"boxbuild/internal/kind/apt"
	"boxbuild/internal/kind/python/pypi"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// aptPackages compares what dpkg says it has installed. That can only add
// findings: a package that it lies about is found by its files.
func (c *comparison) aptPackages() {
	wanted, err := installedIn(c.base)
	if err != nil {
		c.report(owner{KindImage, "base"}, listing.DpkgStatus, "dpkg's records", err.Error())
	}
	for _, deb := range c.box.Debs {
		wanted[string(deb.Name)] = apt.Record{Version: deb.Version, Arch: deb.Arch, State: "installed"}
	}
	found, err := installedIn(c.image)
	if err != nil {
		c.report(owner{pins.KindApt, "dpkg"}, listing.DpkgStatus, "dpkg's records", err.Error())
		return
	}
	for _, name := range union(wanted, found) {
		want, got := wanted[name], found[name]
		describe := func(r apt.Record) string {
			switch {
			case r.Version == "" && r.State == "":
				return nothing
			case r.State != "installed":
				return r.Version + " (" + r.State + ")"
			case want.Version == got.Version && want.Arch != got.Arch:
				return r.Version + " for " + r.Arch
			}
			return r.Version
		}
		if describe(want) != describe(got) {
			c.reportPin(owner{pins.KindApt, name}, describe(want), describe(got))
		}
	}
}

func installedIn(fs snapshot) (map[string]apt.Record, error) {
	byName := map[string]apt.Record{}
	if fs[listing.DpkgStatus] == nil {
		return byName, nil
	}
	records, err := apt.ParseStatus(fs[listing.DpkgStatus].Data)
	for _, r := range records {
		if _, twice := byName[r.Name]; twice {
			r.Name += ":" + r.Arch
		}
		byName[r.Name] = r
	}
	return byName, err
}

func union[V any](a, b map[string]V) []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(all)
	return slices.Compact(all)
}

var distInfo = regexp.MustCompile(`^([^-]+)(?:-([^-]+))?(?:-.*)?\.(?:dist|egg)-info$`)

func sitePackages(box pins.Box) string {
	return contract.Devtools + "/lib/python" + box.Python + "/site-packages"
}

// pythonDistributions looks for metadata folders everywhere, so it also finds
// what pip has put beside the system's packages.
func (c *comparison) pythonDistributions() {
	pinned := map[string]string{}
	for _, wheel := range append([]pins.Wheel{c.box.Pip}, c.box.Devtools...) {
		pinned[wheel.Name] = wheel.Version
	}
	seen := map[string]bool{}
	for _, p := range slices.Sorted(maps.Keys(c.image)) {
		if !strings.HasSuffix(p, "-info") || files.Below(contract.Harness, p) {
			continue
		}
		m := distInfo.FindStringSubmatch(path.Base(p))
		if m == nil {
			continue
		}
		who, version := owner{pins.KindPython, pypi.Normalize(m[1])}, cmp.Or(m[2], "no version")
		want, isPinned := pinned[who.pin]
		switch {
		case isPinned && path.Dir(p) == sitePackages(c.box):
			seen[who.pin] = true
			if !pypi.SameVersion(want, version) {
				c.reportPin(who, want, version)
			}
		case c.wanted[p] == nil && c.base[p] == nil:
			c.report(who, p, nothing, version)
		}
	}
	for name, version := range pinned {
		if !seen[name] {
			c.reportPin(owner{pins.KindPython, name}, version, nothing)
		}
	}
}
