package relock

import (
	"context"
	"fmt"

	"golang.org/x/mod/semver"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/fetch"
	"boxbuild/internal/lockcheck"
	"boxbuild/internal/lockfile"
	"boxbuild/internal/npm"
	"boxbuild/pins"
)

func opencodeItems(box pins.Box) []Item {
	o := box.Opencode
	if o.Version == "" {
		return nil
	}
	return []Item{{Kind: lockfile.Opencode, Name: lockcheck.OpencodePin, Version: string(o.Version), File: o.Package, Size: o.Size, SHA256: o.SHA256}}
}

func (j *job) opencode(ctx context.Context, move bool) error {
	version := j.next.Declaration.Opencode
	if move {
		var err error
		if version, err = j.newestOpencode(ctx, version); err != nil {
			return err
		}
	}
	platforms := pins.Platforms()
	tarballs := make([]pins.Opencode, len(platforms))
	warnings := make([]string, len(platforms))
	group, ctx := errgroup.WithContext(ctx)
	for i, p := range platforms {
		for _, box := range j.old.Boxes {
			if box.Platform == p && box.Opencode.Version == version && !j.suspect(lockfile.Opencode, lockcheck.OpencodePin) {
				tarballs[i] = box.Opencode
			}
		}
		if tarballs[i].Version == "" {
			group.Go(func() (err error) {
				tarballs[i], warnings[i], err = j.lockOpencode(ctx, version, p, !j.DryRun)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	j.next.Declaration.Opencode = version
	for i, p := range platforms {
		if warnings[i] != "" {
			j.warnf("opencode %s is deprecated: %.200s", version, warnings[i])
		}
		for b := range j.next.Boxes {
			if j.next.Boxes[b].Platform == p {
				j.next.Boxes[b].Opencode = tarballs[i]
			}
		}
	}
	return nil
}

// newestOpencode returns the latest release that every platform has, or current
// if that is later: the packages of one release are published one by one.
func (j *job) newestOpencode(ctx context.Context, current pins.OpencodeVersion) (pins.OpencodeVersion, error) {
	before := func(a, b pins.OpencodeVersion) bool { return semver.Compare("v"+string(a), "v"+string(b)) < 0 }
	var common, newest pins.OpencodeVersion
	var behind string
	for _, p := range pins.Platforms() {
		pkg := lockcheck.OpencodePackage(p)
		release, err := j.npm().Release(ctx, pkg, "latest")
		if err != nil {
			return "", fmt.Errorf("cannot find the latest opencode: %w", err)
		}
		latest := pins.OpencodeVersion(release.Version)
		if !npmVersion.MatchString(release.Version) {
			return "", fmt.Errorf("the registry calls %.40q the latest %s, which is not a version", latest, pkg)
		}
		if common == "" || before(latest, common) {
			common, behind = latest, pkg
		}
		if before(newest, latest) {
			newest = latest
		}
	}
	if before(common, current) {
		common = current
	}
	if before(common, newest) {
		j.warnf("opencode %s is out, but not yet as %s", newest, behind)
	}
	return common, nil
}

func (e Env) npm() npm.Registry {
	return npm.Registry{Web: e.Fetcher.Web(), URL: e.Fetcher.Sources().NPM.URL}
}

// lockOpencode finds a release's tarball and, if asked to measure it, downloads it.
func (e Env) lockOpencode(ctx context.Context, version pins.OpencodeVersion, p pins.Platform, measure bool) (o pins.Opencode, deprecated string, err error) {
	o = pins.Opencode{Version: version, Package: lockcheck.OpencodePackage(p)}
	release, err := e.npm().Release(ctx, o.Package, string(version))
	if err == nil && measure {
		e.logf("downloading %s %s to learn its hash", o.Package, version)
		// npm states no SHA-256. The tarball stays in the cache, for the next build.
		var stored fetch.Stored
		if stored, err = e.Fetcher.Store(ctx, release.Tarball); err == nil {
			o.Size, o.SHA256, err = stored.Size, stored.SHA256, release.Verify(stored.Path)
		}
	}
	if err != nil {
		return pins.Opencode{}, "", fmt.Errorf("cannot lock %s %s for %s: %w", lockcheck.OpencodePin, version, p, err)
	}
	return o, release.Deprecated, nil
}
