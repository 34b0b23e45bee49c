package conda

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/records"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/python/pypi"
	"boxbuild/internal/osv"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// identify finds the Python distributions in conda packages, which PyPI's records cover. Their
// names come from their own files, since the same name on PyPI is often another project.
func identify(ctx context.Context, env kind.Env, _ pins.Declaration, box pins.Box, artifacts []pins.Artifact) (subjects []kind.Subject, _ error) {
	held := make([][]osv.Package, len(artifacts))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, a := range artifacts {
		if p, _ := box.Conda.Package(a.Name); p.NoarchPython || slices.Contains(p.Requires, "python") {
			group.Go(func() (err error) {
				held[i], err = records.Once(records.Default(), "distributions", a.SHA256, func() ([]osv.Package, error) { return distributions(ctx, env.Fetcher, a) })
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, a := range artifacts {
		subject := kind.Subject{Artifact: a, Direct: a.Group == pins.CondaChosen}
		subject.Group = ""
		if len(held[i]) == 0 {
			subject.Unchecked = "OSV has no records for conda"
			subjects = append(subjects, subject)
		}
		for _, p := range held[i] {
			subject.Package, subject.Fix = asReleased(p, a)
			subjects = append(subjects, subject)
		}
	}
	return subjects, nil
}

// asReleased gives a package's distribution the version that PyPI has for it, and says how to take a fix.
func asReleased(p osv.Package, a pins.Artifact) (_ osv.Package, fix func(string) []string) {
	// A recipe that fails to set the version leaves zeros, which every range would include. Others
	// add their build's number, as in 2.5.1.post108, which would lie past a range that ends with 2.5.1.
	public, _, _ := strings.Cut(p.Version, "+")
	if release, _, _ := strings.Cut(public, ".post"); strings.Trim(release, "0.") == "" || pypi.SameVersion(release, a.Version) {
		p.Version = a.Version
	} else if !pypi.SameVersion(public, a.Version) {
		// A record's versions say nothing about a package that is numbered in another way.
		return p, func(string) []string { return []string{string(pins.KindConda)} }
	}
	return p, kind.FixByName(pins.KindConda, a.Name)
}

// metadataPath matches a distribution's metadata, but not that of one which it vendors.
var metadataPath = text.Regexp(`^(?:lib/python[^/]*/)?site-packages/([^/]+?)-(\d[^/-]*)(?:-py[^/]*)?\.(?:dist|egg)-info(?:/|$)`)

func distributions(ctx context.Context, fetcher *fetch.Fetcher, a pins.Artifact) (found []osv.Package, err error) {
	content, err := fetcher.Open(ctx, input(a))
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	about, err := readInfo(a.File, content.SectionReader)
	if err != nil {
		return nil, fmt.Errorf("cannot read the %s: %w", a.Title, err)
	}
	for _, name := range slices.Sorted(maps.Keys(about.placeholders)) {
		if m := metadataPath().FindStringSubmatch(name); m != nil {
			found = append(found, osv.Package{Ecosystem: osv.PyPI, Name: pypi.Normalize(m[1]), Version: m[2]})
		}
	}
	return slices.Compact(found), nil
}
