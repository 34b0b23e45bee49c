package apt

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"boxbuild/internal/kind"
	"boxbuild/pins"
)

func resolveLock(ctx context.Context, j *kind.Job) error {
	if j.Move {
		for _, name := range j.OnBase {
			if err := moveBase(ctx, j, name); err != nil {
				return err
			}
		}
	}
	// Reading an index is nearly all of the work, so the boxes do it side by side.
	resolutions := make([]*resolution, len(j.Next.Boxes))
	var wg sync.WaitGroup
	for i, box := range j.Next.Boxes {
		switch {
		case box.Base == "" || slices.Contains(j.OnBase, box.Name):
			j.Logf("reading the signed apt index for %s", box.Target())
			resolutions[i] = &resolution{box: box}
			wg.Go(func() { resolutions[i].err = resolutions[i].resolve(ctx, j) })
		case len(box.Debs) > 0 && outdated(j, box):
			j.Warnf("the .debs of %s are no longer locked, and now come from its snapshot; to lock them again, run `boxbuild pins update --box %[1]s`", box.Name)
			j.Next.Boxes[i].Debs = nil
		}
	}
	wg.Wait()
	for i, a := range resolutions {
		if a == nil {
			continue
		}
		if err := cmp.Or(a.err, a.unavailableEverywhere(resolutions)); err != nil {
			return a.explain(ctx, j.Env, err)
		}
		j.Next.Boxes[i] = a.record(j)
	}
	return nil
}

// outdated reports whether the locked .debs of a box on a base image were resolved
// for a different declaration, or cannot be trusted.
func outdated(j *kind.Job, box pins.Box) bool {
	then := j.Old.Declaration
	return !reflect.DeepEqual(then.Apt, box.Packages) || !slices.Equal(then.AptComponents, box.AptComponents) ||
		then.Boxes[box.Name].Base != box.Base || then.Boxes[box.Name].Snapshot != box.Snapshot || len(j.Damaged) > 0
}

// withEarlierSnapshots keeps the time that an earlier lock has for a file, or
// each new index would change every line.
func withEarlierSnapshots(box pins.Box, earlier []pins.Deb) pins.Box {
	type file struct {
		archive   pins.Archive
		path, sum string
	}
	times := map[file]string{}
	for _, d := range earlier {
		times[file{d.Archive, d.Path, d.SHA256}] = d.Snapshot
	}
	restore := func(d *pins.Deb) {
		if time, ok := times[file{d.Archive, d.Path, d.SHA256}]; ok {
			d.Snapshot = time
		}
	}
	restore(&box.Busybox)
	for i := range box.Debs {
		restore(&box.Debs[i])
	}
	return box
}

// loadFor reads the box's snapshot if it has one, and else the live archive.
func loadFor(ctx context.Context, e kind.Env, box pins.Box) (*Index, error) {
	return Load(ctx, Options{
		Box: box.Release, Platform: box.Platform, Snapshot: box.Snapshot, Components: box.AptComponents,
		Sources: e.Fetcher.Sources(), Web: e.Fetcher.Web(), CacheDir: e.Fetcher.Dir(),
	})
}

func resolveDebs(index *Index, box pins.Box, keep []pins.Deb, installed []byte) (_ pins.Box, err error) {
	box.Debs, err = index.Resolve(Request{
		Python: box.Packages[pins.StagePython], Required: box.Packages[pins.StageRequired], Daily: box.Packages[pins.StageDaily],
		Added: box.Packages[pins.StageAdded], Keep: keep, Installed: installed,
	})
	box.Busybox = pins.Deb{}
	if err == nil && box.Base == "" {
		box.Busybox, err = index.Newest(busyboxPackage)
	}
	if err != nil {
		return pins.Box{}, fmt.Errorf("%s: %w", box.Target(), err)
	}
	return box, nil
}

// fromMirror resolves the .debs again from the mirror's signed index, for when
// a locked one is unavailable.
func fromMirror(ctx context.Context, s *kind.Selection) error {
	env, err := s.Env()
	if err != nil {
		return err
	}
	live := s.Box
	live.Snapshot = ""
	if live, err = resolveAfresh(ctx, env, live); err == nil {
		s.Box = withEarlierSnapshots(live, append(slices.Clone(s.Box.Debs), s.Box.Busybox))
	}
	return err
}

// complete resolves the .debs of a box that has a snapshot but no locked .debs, on top
// of what its base image has installed.
func complete(ctx context.Context, s *kind.Selection) (err error) {
	if box := s.Box; len(box.Debs) == 0 && box.Snapshot != "" {
		s.Box.Debs, err = kind.Ask(s, box, func(env kind.Env) ([]pins.Deb, error) {
			box, err := resolveAfresh(ctx, env, box)
			return box.Debs, err
		})
	}
	return err
}

func resolveAfresh(ctx context.Context, e kind.Env, box pins.Box) (_ pins.Box, err error) {
	e.Logf("reading the signed apt index for %s", box.Target())
	a := &resolution{box: box}
	if err := a.load(ctx, e); err != nil {
		return pins.Box{}, err
	}
	if box, err = resolveDebs(a.index, box, nil, a.installed); err != nil {
		return pins.Box{}, a.explain(ctx, e, err)
	}
	return box, nil
}
