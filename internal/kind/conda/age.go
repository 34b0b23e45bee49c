package conda

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/kind"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// maxNamed is the most packages that a message lists.
const maxNamed = 4

type release struct{ Name, Version string }

// An ageResult says what the minimum age did to a solution. age.py has the rules.
type ageResult struct {
	// Refused are too new, and the result's Spec has no solution without them.
	Refused []release
	// HeldBack would have been taken but for the minimum age.
	HeldBack []release
	// Needed are too new, and were taken for an exact version or a fix.
	Needed []release
	// Undated were taken with no date. Dated is set if any package of the solution has one.
	Undated []release
	Dated   bool
}

// seconds spells a cutoff for solve.py, to which 0 is none.
func seconds(cutoff time.Time) int64 {
	if cutoff.IsZero() {
		return 0
	}
	return max(cutoff.Unix(), 1)
}

func named(releases []release) string {
	var all []string
	for _, r := range releases {
		all = append(all, r.Name+" "+r.Version)
	}
	return strings.Join(text.Few(all, maxNamed), ", ")
}

func (a ageResult) report(j *kind.Job, taken pins.Conda) {
	if j.Cutoff.IsZero() {
		return
	}
	var rebuilt []release
	for _, r := range a.HeldBack {
		if p, _ := taken.Package(r.Name); p.Version == r.Version {
			rebuilt = append(rebuilt, r)
		} else {
			j.HoldBack(pins.KindConda, r.Name, p.Version, r.Version)
		}
	}
	if len(rebuilt) > 0 {
		j.Warnf("held back conda-forge's newest build of %s, which is under the minimum age", named(rebuilt))
	}
	if len(a.Needed) > 0 {
		j.Warnf("took conda's %s despite the minimum age, since no older build fits an exact version, a fix or a locked release", named(a.Needed))
	}
	switch {
	case len(a.Undated) == 0:
	case a.Dated:
		j.Warnf("the conda channel gives no date for %s, so the minimum age was not applied there", named(a.Undated))
	default:
		j.WarnUndated("the conda channel")
	}
}

// tooNewError names the releases in the way, and how to take them anyway.
func (a solveResult) tooNewError(j *kind.Job, platform pins.Platform) error {
	name, _ := nameOf(a.Spec)
	newest, _ := pins.Conda{Packages: a.Packages}.Package(name)
	way := fmt.Sprintf("Give an exact version, as in 'boxbuild add conda:%s==%s'", name, newest.Version)
	if len(j.Fixes) > 0 {
		way = "Take it too, with " + fixCommand(j, a.Refused...)
	}
	return fmt.Errorf("conda:%s is too new for %s: it needs a build of %s that is under the minimum age. %s, or lower min-age in boxbuild.toml",
		a.Spec, platform, named(a.Refused), way)
}

// Releases returns the versions that conda-forge has of some packages for a platform, by name. A lock
// serves every platform, so a version is too new if any has only builds from after the cutoff.
func Releases(ctx context.Context, env kind.Env, platform pins.Platform, cutoff time.Time, names []string) (oldEnough, tooNew map[string][]string, err error) {
	env.Logf("asking conda-forge for the releases of %s", strings.Join(names, ", "))
	var questions []any
	for _, p := range pins.Platforms() {
		questions = append(questions, map[string]any{"subdir": subdirs[p], "cutoff": seconds(cutoff), "names": names})
	}
	type youngVersions = map[string]map[string]bool
	results, err := ask[youngVersions](ctx, &kind.Job{Env: env, Next: pins.Locked()}, questions)
	if err != nil {
		return nil, nil, err
	}
	oldEnough, tooNew = map[string][]string{}, map[string][]string{}
	for name, versions := range results[slices.Index(pins.Platforms(), platform)] {
		for _, version := range slices.Sorted(maps.Keys(versions)) {
			if slices.ContainsFunc(results, func(young youngVersions) bool { return young[name][version] }) {
				tooNew[name] = append(tooNew[name], version)
			} else {
				oldEnough[name] = append(oldEnough[name], version)
			}
		}
	}
	return oldEnough, tooNew, nil
}
