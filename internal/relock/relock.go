// Package relock resolves the declaration in pins/ against the package indexes,
// and renews the generated locks. It also resolves the boxes that no lock holds:
// a fallback, an override, and a box that only a snapshot's time fixes.
//
// Each kind of pin has a file here, and a line in the kinds table.
package relock

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"boxbuild/internal/fetch"
	"boxbuild/internal/lockcheck"
	"boxbuild/internal/lockfile"
	"boxbuild/internal/web"
	"boxbuild/pins"
)

// Env is how the indexes are reached.
type Env struct {
	// Fetcher lends its addresses, its client and its cache folder.
	Fetcher *fetch.Fetcher
	// Offline keeps away from container registries. Fetcher has its own switch.
	Offline bool
	// Notify takes a line for each slow step, and may be nil.
	Notify func(string)
}

func (e Env) logf(format string, args ...any) {
	if e.Notify != nil {
		e.Notify(fmt.Sprintf(format, args...))
	}
}

// Options say what to relock beyond what the declaration changed.
type Options struct {
	// Move lists the kinds that go forward to the newest that the indexes have.
	Move []lockfile.Kind
	// Boxes names boxes on a base image whose .debs are to be written down. That
	// needs the base's registry and the snapshot archive, so it is never implied.
	Boxes []string
	// DryRun finds the changes and writes nothing.
	DryRun bool
	// Tolerant makes a warning of a kind whose index cannot be reached. It is for a DryRun.
	Tolerant bool
}

// A kind is one kind of pin.
type kind struct {
	// relock fills in the kind's part of j.next.Boxes, which starts as the old lock has it.
	relock func(j *job, ctx context.Context, move bool) error
	// items lists the kind's pins in a box.
	items func(pins.Box) []Item
}

var kinds = map[lockfile.Kind]kind{
	lockfile.Apt:      {(*job).apt, aptItems},
	lockfile.Python:   {(*job).python, pythonItems},
	lockfile.Opencode: {(*job).opencode, opencodeItems},
	lockfile.Harness:  {(*job).harness, harnessItems},
}

// A job is one run of Update.
type job struct {
	Env
	Options
	old, next pins.Lock
	// faults are what is wrong with the old lock. A pin at fault is never kept.
	faults []lockcheck.Problem
	// security holds the Item.key of each .deb that is a security update.
	security map[string]bool
	report   Report
}

// Update brings the locks of a checkout in line with its declaration. It
// writes all files or none, and asks no index about a kind that is in order.
func Update(ctx context.Context, env Env, checkout Checkout, opts Options) (*Report, error) {
	if checkout.Dir != "" || !opts.DryRun {
		if err := checkout.verify(); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(validate(checkout.Declared), validateBoxes(checkout.Declared, opts.Boxes)); err != nil {
		return nil, err
	}
	j := &job{
		Env: env, Options: opts, old: checkout.Lock, next: carryOver(checkout.Declared, checkout.Lock),
		faults:   lockcheck.Check(checkout.Declared, checkout.Lock, checkout.Source),
		security: map[string]bool{},
		report:   Report{Changes: []Change{}, Held: []Change{}, Warnings: []string{}, Written: []string{}},
	}
	// A box that is new lacks pins of every kind.
	due := slices.Concat(j.faults, lockcheck.Contents(j.next))
	for _, k := range lockfile.Kinds {
		move := slices.Contains(opts.Move, k)
		asked := move || k == lockfile.Apt && len(opts.Boxes) > 0
		if !asked && !slices.ContainsFunc(due, func(p lockcheck.Problem) bool { return p.Kind == k }) {
			continue
		}
		err := kinds[k].relock(j, ctx, move)
		if opts.Tolerant && errors.Is(err, web.ErrUnreachable) {
			j.warnf("%s was not checked: %v", k, err)
		} else if err != nil {
			return nil, err
		}
	}
	j.report.Changes, j.report.Lock = append(j.report.Changes, j.changes()...), j.next
	if opts.DryRun {
		return &j.report, nil
	}
	if problems := lockcheck.Contents(j.next); len(problems) > 0 {
		return nil, fmt.Errorf("the indexes gave a lock that is not whole, so nothing was written: %s", problems[0])
	}
	written, err := checkout.write(j.next)
	if err != nil {
		return nil, err
	}
	j.report.Written = append(j.report.Written, written...)
	return &j.report, nil
}

// carryOver returns a lock for d that holds what old has for each of its boxes.
func carryOver(d pins.Declaration, old pins.Lock) pins.Lock {
	next := pins.Lock{Declaration: d}
	for _, name := range slices.Sorted(maps.Keys(d.Boxes)) {
		for _, p := range pins.Platforms() {
			box := pins.Box{Name: name, Platform: p}
			if i := slices.IndexFunc(old.Boxes, func(b pins.Box) bool { return b.Name == name && b.Platform == p }); i >= 0 {
				box = old.Boxes[i]
			}
			system := d.Boxes[name]
			box.Python, box.Base, box.Snapshot, box.Packages = system.Python, system.Base, system.Snapshot, d.Apt
			next.Boxes = append(next.Boxes, box)
		}
	}
	return next
}

// suspect reports whether the old lock's line for a pin was edited or is damaged.
func (j *job) suspect(k lockfile.Kind, pin string) bool {
	return slices.ContainsFunc(j.faults, func(p lockcheck.Problem) bool { return p.Kind == k && p.Pin == pin && !p.Stale })
}

func (j *job) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(j.report.Warnings, warning) {
		j.report.Warnings = append(j.report.Warnings, warning)
	}
}
