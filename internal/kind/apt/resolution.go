package apt

import (
	"context"
	"errors"
	"maps"
	"slices"

	"boxbuild/internal/fetch"
	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// A resolution is the state of resolving one box. Several run at once, so only record
// writes to the job.
type resolution struct {
	// box is the input, with the pins of the earlier lock. next has the new ones.
	box, next pins.Box
	index     *Index
	// installed is the base image's dpkg status file.
	installed []byte
	// keep has the earlier pins that stay where they can.
	keep []pins.Deb
	// unavailable has the added packages that this platform does not have.
	unavailable []*kind.PinError
	err         error
}

func (a *resolution) load(ctx context.Context, e kind.Env) (err error) {
	if a.box.Base != "" {
		if a.installed, err = baseStatus(ctx, e, a.box); err != nil {
			return err
		}
	}
	a.index, err = loadFor(ctx, e, a.box)
	return err
}

func (a *resolution) resolve(ctx context.Context, j *kind.Job) (err error) {
	if err := a.load(ctx, j.Env); err != nil {
		return err
	}
	// A base and its snapshot are fixed, so there is nothing to keep or to move.
	if a.box.Base == "" && !j.Move {
		a.keep = slices.DeleteFunc(a.trusted(j), func(d pins.Deb) bool { return disabledComponent(a.box, d) != "" })
	}
	a.index.dropped = a.readDropped(ctx, j.Fetcher)
	// Continuing without a package finds the next unavailable one, and keeps the
	// platform's other pins for when that package is removed again.
	for rest := a.box; ; {
		a.next, err = resolveDebs(a.index, rest, a.keep, a.installed)
		failure, ok := errors.AsType[*kind.PinError](err)
		if !ok || !slices.Contains(rest.Packages[pins.StageAdded], pins.AptPackage(failure.Pin)) {
			a.next.Packages = a.box.Packages
			return err
		}
		a.unavailable = append(a.unavailable, failure)
		rest.Packages = maps.Clone(rest.Packages)
		rest.Packages[pins.StageAdded] = slices.DeleteFunc(slices.Clone(rest.Packages[pins.StageAdded]),
			func(name pins.AptPackage) bool { return string(name) == failure.Pin })
	}
}

// readDropped returns the control files of the kept versions that the index no longer lists, by SHA-256. The
// snapshot archive is slow, so it downloads only a package that has no successor to tell its conflicts.
func (a *resolution) readDropped(ctx context.Context, fetcher *fetch.Fetcher) map[string]*pkg {
	dropped := map[string]*pkg{}
	for _, deb := range (pins.Box{Debs: a.keep}).Downloads() {
		if deb.Kind == pins.KindApt && a.index.find(deb) == nil && (fetcher.Has(deb) || len(a.index.versions[deb.Name]) == 0) {
			// The build reports one that cannot be fetched.
			dropped[deb.SHA256], _ = readControl(ctx, fetcher, deb)
		}
	}
	return dropped
}

func (a *resolution) trusted(j *kind.Job) []pins.Deb {
	return slices.DeleteFunc(slices.Clone(a.box.Debs), func(d pins.Deb) bool { return !j.Trusts(string(d.Name)) })
}

// unavailableEverywhere returns the error for a package that no platform of the box has.
func (a *resolution) unavailableEverywhere(all []*resolution) error {
	for _, failure := range a.unavailable {
		has := func(other *resolution) bool {
			return other != nil && other.box.Name == a.box.Name &&
				!slices.ContainsFunc(other.unavailable, func(e *kind.PinError) bool { return e.Pin == failure.Pin })
		}
		if !slices.ContainsFunc(all, has) {
			return failure
		}
	}
	return nil
}

// record adds gaps, security updates and warnings to the job, and returns the box to lock.
func (a *resolution) record(j *kind.Job) pins.Box {
	next := a.next
	for _, failure := range a.unavailable {
		j.AddGap(&next, pins.KindApt, failure.Pin, failure)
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

// warnOfMoves names the stock pins that the added packages changed.
func (a *resolution) warnOfMoves(j *kind.Job) {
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
