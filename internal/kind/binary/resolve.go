package binary

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"boxbuild/internal/agent"
	"boxbuild/internal/fetch"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/npm"
	"boxbuild/pins"
)

func resolve(ctx context.Context, j *kind.Job) (err error) {
	row, _ := declared(j.Next.Declaration)
	if err := checkFixes(j.Fixes, row); err != nil {
		return err
	}
	tarballs := map[pins.Platform]pins.Opencode{}
	if !row.Custom() {
		if tarballs, err = lockAgent(ctx, j, row); err != nil {
			return blame(err)
		}
	}
	for i, box := range j.Next.Boxes {
		j.Next.Boxes[i].Opencode = tarballs[box.Platform]
		// A fix may have rewritten NAME@VERSION.
		j.Next.Boxes[i].Agent = j.Next.Declaration.Agent
	}
	return nil
}

func lockAgent(ctx context.Context, j *kind.Job, row agent.Agent) (map[pins.Platform]pins.Opencode, error) {
	version, err := settleVersion(ctx, j, row)
	if err != nil {
		return nil, err
	}
	platforms := pins.Platforms()
	tarballs := make([]pins.Opencode, len(platforms))
	warnings := make([]string, len(platforms))
	group, ctx := errgroup.WithContext(ctx)
	for i, p := range platforms {
		tarballs[i] = locked(j, row, p)
		if tarballs[i].Version != version && !isStock(row) {
			tarballs[i] = builtIn(row, p)
		}
		if tarballs[i].Version != version {
			group.Go(func() (err error) {
				tarballs[i], warnings[i], err = lockTarball(ctx, j.Env, row, version, p, !j.DryRun)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	byPlatform := map[pins.Platform]pins.Opencode{}
	for i, p := range platforms {
		byPlatform[p] = tarballs[i]
		if warnings[i] != "" {
			j.Warnf("%s %s is deprecated: %.200s", row.Command, version, warnings[i])
		}
	}
	return byPlatform, nil
}

// locked returns the old lock's tarball, if it is this agent's and may be kept.
func locked(j *kind.Job, row agent.Agent, p pins.Platform) pins.Opencode {
	for _, box := range j.Old.Boxes {
		if box.Platform == p && box.Opencode.Package == row.Tarballs[p.Arch()].Package && j.Trusts(row.VersionPin) {
			return box.Opencode
		}
	}
	return pins.Opencode{}
}

// lockTarball finds a release's tarball and, if measure is set, downloads it to get its size and hash.
func lockTarball(ctx context.Context, e kind.Env, row agent.Agent, version pins.OpencodeVersion, p pins.Platform, measure bool) (o pins.Opencode, deprecated string, err error) {
	tarball := row.Tarballs[p.Arch()]
	o = pins.Opencode{Version: version, Package: tarball.Package}
	release, err := npm.RegistryOf(e.Fetcher, o.Package).Release(ctx, o.Package, string(version)+tarball.Suffix)
	if err == nil && measure {
		e.Logf("downloading %s %s to learn its hash", o.Package, release.Version)
		// npm states no SHA-256. The tarball stays in the cache, for the next build.
		var stored fetch.Stored
		stored, err = release.Store(ctx, e.Fetcher)
		o.Size, o.SHA256 = stored.Size, stored.SHA256
	}
	if err != nil {
		return pins.Opencode{}, "", fmt.Errorf("cannot lock %s %s for %s: %w", row.VersionPin, version, p, err)
	}
	return o, release.Deprecated, nil
}
