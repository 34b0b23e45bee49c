package relock

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"boxbuild/internal/apt"
	"boxbuild/internal/lockcheck"
	"boxbuild/internal/lockfile"
	"boxbuild/pins"
)

func aptItems(box pins.Box) []Item {
	var items []Item
	if box.Busybox.Name != "" {
		items = append(items, debItem(box.Busybox, "bootstrap"))
	}
	for _, deb := range box.Debs {
		items = append(items, debItem(deb, string(deb.Stage)))
	}
	return items
}

// baseItems are the pins that stand for .debs in a box on a base image.
func baseItems(box pins.Box) []Item {
	if box.Base == "" {
		return nil
	}
	return []Item{{Kind: lockfile.Apt, Name: "base image", Version: box.Base}, {Kind: lockfile.Apt, Name: "snapshot", Version: box.Snapshot}}
}

func debItem(deb pins.Deb, group string) Item {
	return Item{Kind: lockfile.Apt, Name: string(deb.Name), Version: deb.Version, Group: group, File: deb.Path, Size: deb.Size, SHA256: deb.SHA256}
}

func (j *job) apt(ctx context.Context, move bool) error {
	for i, box := range j.next.Boxes {
		var err error
		switch {
		case box.Base == "":
			box, err = j.bootstrapped(ctx, box, move)
		case slices.Contains(j.Boxes, box.Name):
			// The base and the snapshot are fixed, so there is nothing to keep or to move.
			box.Debs = nil
			box, err = Complete(ctx, box, j.Env)
		case len(box.Debs) > 0 && j.outdated(box):
			j.warnf("the .debs of %s are no longer written down, and its snapshot's time fixes them; to lock them again, run `pins update --box %[1]s`", box.Name)
			box.Debs = nil
		}
		if err != nil {
			return err
		}
		j.next.Boxes[i] = box
	}
	return nil
}

// outdated reports whether the locked .debs of a box on a base image answer
// another question than today's, or cannot be trusted.
func (j *job) outdated(box pins.Box) bool {
	then := j.old.Declaration
	return !reflect.DeepEqual(then.Apt, box.Packages) ||
		then.Boxes[box.Name].Base != box.Base || then.Boxes[box.Name].Snapshot != box.Snapshot ||
		j.suspect(lockfile.Apt, lockfile.Apt.File()) ||
		slices.ContainsFunc(box.Debs, func(d pins.Deb) bool { return j.suspect(lockfile.Apt, string(d.Name)) })
}

// bootstrapped relocks a box that has no base image, from the live archive.
func (j *job) bootstrapped(ctx context.Context, box pins.Box, move bool) (pins.Box, error) {
	index, err := j.loadApt(ctx, box)
	if err != nil {
		return box, err
	}
	trusted := slices.DeleteFunc(slices.Clone(box.Debs), func(d pins.Deb) bool { return j.suspect(lockfile.Apt, string(d.Name)) })
	busybox, keep := box.Busybox, trusted
	if move {
		keep = nil
	}
	next, err := resolveDebs(index, box, keep, nil)
	if err != nil {
		return box, err
	}
	if busybox.Name == lockcheck.Busybox && !j.suspect(lockfile.Apt, string(busybox.Name)) {
		if !move {
			next.Busybox = busybox
		}
		trusted = append(trusted, busybox)
	}
	next = withEarlierSnapshots(next, trusted)
	for _, deb := range append(slices.Clone(next.Debs), next.Busybox) {
		if index.Security(deb) {
			j.security[debItem(deb, "").key()] = true
		}
	}
	return next, nil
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

// loadApt reads the box's snapshot if it has one, and else the live archive.
func (e Env) loadApt(ctx context.Context, box pins.Box) (*apt.Index, error) {
	e.logf("reading the signed apt index for %s", lockfile.Target(box))
	return apt.Load(ctx, apt.Options{
		Box: box.Name, Platform: box.Platform, Snapshot: box.Snapshot,
		Sources: e.Fetcher.Sources(), Web: e.Fetcher.Web(), CacheDir: e.Fetcher.Dir(),
	})
}

func resolveDebs(index *apt.Index, box pins.Box, keep []pins.Deb, installed []byte) (_ pins.Box, err error) {
	box.Debs, err = index.Resolve(apt.Request{
		Python: box.Packages[pins.StagePython], Required: box.Packages[pins.StageRequired], Daily: box.Packages[pins.StageDaily],
		Keep: keep, Installed: installed,
	})
	if box.Busybox = (pins.Deb{}); err == nil && box.Base == "" {
		box.Busybox, err = index.Newest(lockcheck.Busybox)
	}
	if err != nil {
		return pins.Box{}, fmt.Errorf("%s: %w", lockfile.Target(box), err)
	}
	return box, nil
}

// Fallback returns the box with its .debs resolved again from the mirror's
// signed index, for when a locked one cannot be had.
func Fallback(ctx context.Context, box pins.Box, env Env) (pins.Box, error) {
	live := box
	live.Snapshot = ""
	next, err := env.resolveAfresh(ctx, live)
	if err != nil {
		return pins.Box{}, err
	}
	return withEarlierSnapshots(next, append(slices.Clone(box.Debs), box.Busybox)), nil
}

// Complete resolves the .debs of a box that only a snapshot's time fixes, on top
// of what its base image has installed. It returns any other box as it is.
func Complete(ctx context.Context, box pins.Box, env Env) (pins.Box, error) {
	if len(box.Debs) > 0 || box.Snapshot == "" {
		return box, nil
	}
	return env.resolveAfresh(ctx, box)
}

func (e Env) resolveAfresh(ctx context.Context, box pins.Box) (_ pins.Box, err error) {
	var installed []byte
	if box.Base != "" {
		if installed, err = e.baseStatus(ctx, box); err != nil {
			return pins.Box{}, err
		}
	}
	index, err := e.loadApt(ctx, box)
	if err != nil {
		return pins.Box{}, err
	}
	return resolveDebs(index, box, nil, installed)
}
