package apt

import (
	"context"
	"errors"
	"maps"
	"slices"

	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// An answer is the resolving of one box. Several run at once, so only record
// writes to the job.
type answer struct {
	// box is the question, with the pins of the earlier lock. next has the new ones.
	box, next pins.Box
	index     *Index
	// installed is the base image's dpkg status file.
	installed []byte
	// keep has the earlier pins that stay where they can.
	keep []pins.Deb
	// lacking has the added packages that cannot be had on this platform.
	lacking []*kind.PinError
	err     error
}

func (a *answer) load(ctx context.Context, e kind.Env) (err error) {
	if a.box.Base != "" {
		if a.installed, err = baseStatus(ctx, e, a.box); err != nil {
			return err
		}
	}
	a.index, err = loadFor(ctx, e, a.box)
	return err
}

func (a *answer) resolve(ctx context.Context, j *kind.Job) (err error) {
	if err := a.load(ctx, j.Env); err != nil {
		return err
	}
	// A base and its snapshot are fixed, so there is nothing to keep or to move.
	if a.box.Base == "" && !j.Move {
		a.keep = slices.DeleteFunc(a.trusted(j), func(d pins.Deb) bool { return disabledComponent(a.box, d) != "" })
	}
	// Going on without a package finds the next one that is lacking, and leaves the
	// platform its other pins for the day when that package is taken out again.
	for rest := a.box; ; {
		a.next, err = resolveDebs(a.index, rest, a.keep, a.installed)
		failure, ok := errors.AsType[*kind.PinError](err)
		if !ok || !slices.Contains(rest.Packages[pins.StageAdded], pins.AptPackage(failure.Pin)) {
			a.next.Packages = a.box.Packages
			return err
		}
		a.lacking = append(a.lacking, failure)
		rest.Packages = maps.Clone(rest.Packages)
		rest.Packages[pins.StageAdded] = slices.DeleteFunc(slices.Clone(rest.Packages[pins.StageAdded]),
			func(name pins.AptPackage) bool { return string(name) == failure.Pin })
	}
}

func (a *answer) trusted(j *kind.Job) []pins.Deb {
	return slices.DeleteFunc(slices.Clone(a.box.Debs), func(d pins.Deb) bool { return !j.Trusts(string(d.Name)) })
}

// lackingEverywhere returns the error for a package that no platform of the box has.
func (a *answer) lackingEverywhere(all []*answer) error {
	for _, failure := range a.lacking {
		has := func(other *answer) bool {
			return other != nil && other.box.Name == a.box.Name &&
				!slices.ContainsFunc(other.lacking, func(e *kind.PinError) bool { return e.Pin == failure.Pin })
		}
		if !slices.ContainsFunc(all, has) {
			return failure
		}
	}
	return nil
}

// record tells the job what there is to know, and returns the box to lock.
func (a *answer) record(j *kind.Job) pins.Box {
	next := a.next
	for _, failure := range a.lacking {
		j.Lack(&next, pins.KindApt, failure.Pin, failure)
	}
	if next.Base != "" {
		return next
	}
	earlier := a.trusted(j)
	if busybox := a.box.Busybox; busybox.Name == busyboxPackage && j.Trusts(string(busybox.Name)) {
		if !j.Move {
			next.Busybox = busybox
		}
		earlier = append(earlier, busybox)
	}
	next = withEarlierSnapshots(next, earlier)
	for _, deb := range append(slices.Clone(next.Debs), next.Busybox) {
		if a.index.Security(deb) {
			j.Security[deb.SHA256] = true
		}
	}
	a.warnOfMoves(j)
	return next
}

// warnOfMoves names the stock pins that would have stayed but for the added packages.
func (a *answer) warnOfMoves(j *kind.Job) {
	if len(a.keep) == 0 || len(a.box.Packages[pins.StageAdded]) == 0 {
		return
	}
	stock := a.box
	stock.Packages = maps.Clone(stock.Packages)
	delete(stock.Packages, pins.StageAdded)
	stock, err := resolveDebs(a.index, stock, a.keep, nil)
	if err != nil {
		return
	}
	const cost = "so this image shares fewer layers with the stock one"
	for _, was := range stock.Debs {
		switch i := slices.IndexFunc(a.next.Debs, func(d pins.Deb) bool { return d.Name == was.Name }); {
		case i < 0:
			j.Warnf("the added apt packages replace the stock box's %s, %s", was.Name, cost)
		case a.next.Debs[i].Version != was.Version:
			j.Warnf("the added apt packages move the stock box's %s from %s to %s, %s", was.Name, was.Version, a.next.Debs[i].Version, cost)
		}
	}
}
