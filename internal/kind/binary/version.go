package binary

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/agent"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/npm"
	"boxbuild/pins"
)

// settleVersion takes the declared version, else the locked one, else the default, and raises
// it to the fixes. A move takes the newest, unless the agent is declared as NAME@VERSION.
func settleVersion(ctx context.Context, j *kind.Job, row agent.Agent) (pins.OpencodeVersion, error) {
	d := &j.Next.Declaration
	_, named, _ := agent.Choice(d.Agent).Find()
	_, declaredVersion := declared(*d)
	current := string(cmp.Or(declaredVersion, locked(j, row, pins.AMD64).Version, pins.OpencodeVersion(row.Version)))
	start := current
	if named == "" {
		start = higherSide(j, row, current)
	}
	version, err := advance(ctx, j, row, start, named != "")
	if err != nil {
		return "", err
	}
	switch name, _, _ := strings.Cut(d.Agent.Name, "@"); {
	case version == current:
	case named != "":
		d.Agent.Name = name + "@" + version
	case isStock(row):
		d.Opencode = pins.OpencodeVersion(version)
	}
	return pins.OpencodeVersion(version), nil
}

// higherSide raises a version to the highest that the sides of a merge have of the agent.
func higherSide(j *kind.Job, row agent.Agent, current string) string {
	highest := current
	for _, c := range j.Disputed {
		for _, version := range []string{c.Old, c.New} {
			for _, tarball := range row.Tarballs {
				version = strings.TrimSuffix(version, tarball.Suffix)
			}
			if c.Pin == row.VersionPin && isReleaseOf(row, row.Name, version) && npm.Compare(version, highest) > 0 {
				highest = version
			}
		}
	}
	return highest
}

// isReleaseOf reports whether NAME@VERSION means an agent. opencode's major versions are different agents.
func isReleaseOf(row agent.Agent, name, version string) bool {
	meant, _, err := agent.Choice{Name: name + "@" + version}.Find()
	return err == nil && meant.Name == row.Name
}

// advance raises a version to the fixes, and then makes the move that the job asks for, if any.
func advance(ctx context.Context, j *kind.Job, row agent.Agent, version string, held bool) (string, error) {
	fix := pins.Fix{Version: version}
	for _, f := range j.Fixes {
		if npm.Compare(f.Version, fix.Version) > 0 {
			fix = f
		}
	}
	if !j.Move && fix.Version == version {
		return version, nil
	}
	c, err := readCatalog(ctx, j, row)
	if err == nil && fix.Version != version {
		version, err = npm.ReleaseForFix(j, fix, c.releases, func(v string) time.Time { return c.releases[v].date })
	}
	if err != nil || !j.Move {
		return version, err
	}
	return c.move(j, row, version, held)
}

// checkFixes refuses a fix that is for another agent than the box's.
func checkFixes(fixes []pins.Fix, row agent.Agent) error {
	for _, f := range fixes {
		if !agent.IsVersion(f.Version) {
			return kind.Invalidf("the fix %s needs a whole version, such as 1.2.3", f)
		}
		if row.Custom() {
			return kind.Invalidf("cannot take the fix %s: the box's agent is your own, %s; give the fix for its package, as npm:, python: or conda:", f, row.Name)
		}
		if !isReleaseOf(row, f.Name, f.Version) {
			return kind.Invalidf("cannot take the fix %s: the box's agent is %s", f, row.Name)
		}
	}
	return nil
}

// A catalog has what every platform has of an agent: the packages of one release are published one by one.
type catalog struct {
	releases map[string]release
	// tags has the version that each package calls its latest.
	tags map[string]string
}

type release struct {
	// date is that of the last of its packages.
	date                time.Time
	undated, deprecated bool
	platforms           int
}

func readCatalog(ctx context.Context, j *kind.Job, row agent.Agent) (catalog, error) {
	c := catalog{releases: map[string]release{}, tags: map[string]string{}}
	docs := map[string]npm.Package{}
	for _, p := range pins.Platforms() {
		tarball := row.Tarballs[p.Arch()]
		doc, read := docs[tarball.Package]
		if !read {
			var err error
			if doc, err = npm.RegistryOf(j.Fetcher, tarball.Package).Package(ctx, tarball.Package, !j.Cutoff.IsZero()); err != nil {
				return c, fmt.Errorf("cannot find the releases of %s: %w", row.Name, err)
			}
			docs[tarball.Package], c.tags[tarball.Package] = doc, doc.Tags["latest"]
		}
		for full, found := range doc.Releases {
			version, ours := strings.CutSuffix(full, tarball.Suffix)
			if !ours || !agent.IsVersion(version) {
				continue
			}
			r := c.releases[version]
			date, dated := doc.Dates[full]
			r.date = slices.MaxFunc([]time.Time{r.date, date}, time.Time.Compare)
			r.undated = r.undated || !dated
			r.deprecated = r.deprecated || found.Deprecated != ""
			r.platforms++
			c.releases[version] = r
		}
	}
	maps.DeleteFunc(c.releases, func(_ string, r release) bool { return r.platforms < len(pins.Platforms()) })
	return c, nil
}

// move returns the newest release that is old enough, and says what it left. A version that is held stays.
func (c catalog) move(j *kind.Job, row agent.Agent, current string, held bool) (string, error) {
	packages := slices.Sorted(maps.Keys(c.tags))
	for _, pkg := range packages {
		if !agent.IsVersion(c.tags[pkg]) {
			return "", fmt.Errorf("the registry calls %.40q the latest %s, which is not a version", c.tags[pkg], pkg)
		}
	}
	byTag := func(a, b string) int { return npm.Compare(c.tags[a], c.tags[b]) }
	behind, ahead := slices.MinFunc(packages, byTag), slices.MaxFunc(packages, byTag)
	if highest := c.tags[ahead]; byTag(behind, ahead) < 0 && npm.Compare(current, highest) < 0 {
		j.Warnf("%s %s is out, but not yet as %s", row.Name, highest, behind)
	}
	newest := c.newest(current, c.tags[behind], j.Cutoff)
	if held {
		if newest != current {
			j.Held = append(j.Held, pins.Change{Kind: pins.KindAgent, Pin: row.VersionPin, Old: current, New: newest})
		}
		return current, nil
	}
	if unrestricted := c.newest(current, c.tags[behind], time.Time{}); npm.Compare(unrestricted, newest) > 0 {
		j.HoldBack(pins.KindAgent, row.VersionPin, newest, unrestricted)
	}
	if newest != current && c.releases[newest].undated && !j.Cutoff.IsZero() {
		j.WarnUndated(npm.RegistryName(j.Fetcher, behind))
	}
	return newest, nil
}

// newest returns the highest version from current up to a limit. A deprecated one replaces only another.
func (c catalog) newest(current, limit string, cutoff time.Time) string {
	best := current
	for _, version := range slices.SortedFunc(maps.Keys(c.releases), npm.Compare) {
		r := c.releases[version]
		inRange := npm.IsStable(version) && npm.Compare(version, current) > 0 && npm.Compare(version, limit) <= 0
		if inRange && (cutoff.IsZero() || !r.date.After(cutoff)) && (!r.deprecated || c.releases[best].deprecated) {
			best = version
		}
	}
	return best
}
