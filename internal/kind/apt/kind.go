package apt

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/fault"
	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// Kind is Debian and Ubuntu packages.
var Kind = kind.Kind{
	Name: pins.KindApt, Declare: declare, Validate: validate, Requests: requests, Check: check, Resolve: resolveLock,
	Extract: func(deb *io.SectionReader, member string) ([]byte, error) { return Extract(deb, DataPart, member) },
	Input:   input, List: listDeb, Choose: complete, Compare: CompareVersions,
	Fallback: &kind.Fallback{Drift: "apt packages resolved again from the mirror", Advice: fallbackAdvice, Apply: fromMirror},
	Identify: identify,
}

var fallbackAdvice = fault.Messagef("With %s the mirror's current packages are taken instead, and the image is labelled as drifted.", fault.Field("Choice.Fallback"))

var (
	boxName     = text.Regexp(`^[a-z0-9][a-z0-9.-]{0,62}$`)
	imageDigest = text.Regexp(`.@sha256:[0-9a-f]{64}$`)
)

// maxName is well above Debian's longest name, of about 80 characters.
const maxName = 200

func declare(d *pins.Declaration, spec string) (string, error) {
	if name, _, versioned := strings.Cut(spec, "="); versioned {
		return "", fmt.Errorf("apt package %.80q cannot take a version, since the archive has one and the lock records it: write %.80q", spec, strings.TrimRight(name, "<> "))
	}
	if len(spec) > maxName || !nameSyntax().MatchString(spec) {
		return "", fmt.Errorf("%.80q is not an apt package's name: use up to %d lower-case letters, digits, plus signs, hyphens and dots", spec, maxName)
	}
	stages := map[pins.Stage][]pins.AptPackage{}
	maps.Copy(stages, d.Apt)
	stages[pins.StageAdded] = append(slices.Clone(stages[pins.StageAdded]), pins.AptPackage(spec))
	d.Apt = stages
	return spec, nil
}

func validate(d pins.Declaration) (errs kind.Errors) {
	errs = validateComponents(d)
	for _, stage := range slices.Sorted(maps.Keys(d.Apt)) {
		errs.Need(slices.Contains(stageOrder[1:], stage), "stage %q takes no packages: move them to StageRequired or StageDaily", stage)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Boxes)) {
		b := d.Boxes[name]
		errs.Need(boxName().MatchString(name), "the box name %q cannot be part of a tag: use lower-case letters, digits, dots and hyphens", name)
		errs.Need(b.Base == "" || imageDigest().MatchString(b.Base), "the Base of box %s needs a digest (@sha256:...), since a tag can move", name)
		errs.Need((b.Base == "") == (b.Snapshot == ""), "box %s needs both a Base and a Snapshot, or neither", name)
	}
	return errs
}

func requests(d pins.Declaration) (all []kind.Request) {
	for stage, names := range d.Apt {
		for _, name := range names {
			all = append(all, kind.Request{Pin: string(name), Asked: fmt.Sprintf("%s in stage %s", name, stage)})
		}
	}
	for _, component := range d.AptComponents {
		all = append(all, kind.Request{Pin: "components", Asked: component})
	}
	for _, b := range (pins.Lock{}).For(d).Boxes {
		all = append(all, kind.Request{Pin: "box " + b.Name, Asked: strings.TrimSpace(b.Release + " " + b.Base + " " + b.Snapshot)})
	}
	return all
}

func input(a pins.Artifact) fetch.Input {
	archive := pins.Archive(a.Origin)
	in := fetch.Input{Artifact: a, Setting: sources.MirrorSetting(archive), Substitute: &fallbackAdvice}
	in.Locate = func(_ context.Context, f *fetch.Fetcher) (places []fetch.Location, err error) {
		where := f.Sources().Apt
		for _, root := range where.Roots(archive, a.Snapshot) {
			places = append(places, fetch.Location{URL: web.Join(root, a.File), Snapshot: root == where.Snapshot(archive, a.Snapshot)})
		}
		if len(places) == 0 {
			return nil, fmt.Errorf("this machine has no mirror of %s, and no snapshot is available", archive)
		}
		return places, nil
	}
	return in
}
