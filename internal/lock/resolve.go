// Package lock resolves a declaration to a lock, and checks a lock against its
// declaration. Its subpackages store locks.
package lock

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/all"
	"boxbuild/pins"
)

// Options say what to resolve beyond what the declaration changed.
type Options struct {
	// From is an earlier lock, whose pins are kept where possible.
	From pins.Lock
	// Dir is the project's folder.
	Dir string
	// Damage lists the problems that were found in From's files.
	Damage []kind.Problem
	// Disputed lists the pins that the two sides of a merge hold at different versions. They count as damage.
	Disputed []pins.Change
	// Move lists the kinds to update to their newest versions.
	Move []pins.Kind
	// OnBase names boxes on a base image whose .debs are to be locked. That
	// needs the base's registry and the snapshot archive, so it is never implied.
	OnBase []string
	// Cutoff is the time after which a release is too new to take, or zero.
	Cutoff time.Time
	// Fixes are taken whatever their age.
	Fixes []pins.Fix
	// DryRun finds the changes, and may leave hashes out of the lock.
	DryRun bool
	// Tolerant turns an unreachable index into a warning. It is meant for a DryRun.
	Tolerant bool
}

// Result is a lock, and how it differs from the one before.
type Result struct {
	// Lock holds the updated declaration too, since Move can change its versions.
	Lock    pins.Lock
	Changes []pins.Change
	// Held lists exact versions in the declaration that have a newer release.
	Held []pins.Change
	// TooNew lists the releases that the Cutoff held back.
	TooNew   []pins.Change
	Warnings []string
}

// Resolve locks a declaration. It queries no index for a kind that is already up to date.
func Resolve(ctx context.Context, env kind.Env, d pins.Declaration, opts Options) (*Result, error) {
	result, err := resolve(ctx, env, d, opts)
	held, isHeld := errors.AsType[*kind.HeldError](err)
	if !isHeld || slices.ContainsFunc(held.Fixes, func(f pins.Fix) bool { return slices.Contains(opts.Fixes, f) }) {
		return result, err
	}
	opts.Fixes = slices.Concat(opts.Fixes, held.Fixes)
	if result, err = Resolve(ctx, env, d, opts); err != nil {
		return nil, err
	}
	for _, f := range held.Fixes {
		result.Warnings = append(result.Warnings, fmt.Sprintf("%s moves to %s, since its exact version did not allow the fix", f.Name, f.Version))
	}
	return result, nil
}

func resolve(ctx context.Context, env kind.Env, d pins.Declaration, opts Options) (*Result, error) {
	j := &kind.Job{
		Env: env, Dir: opts.Dir, Old: opts.From, Next: opts.From.For(d), DryRun: opts.DryRun, OnBase: opts.OnBase,
		Cutoff: opts.Cutoff, AllFixes: opts.Fixes, TooNew: []pins.Change{}, Held: []pins.Change{}, Warnings: []string{}, Security: map[string]bool{},
	}
	if err := validate(j); err != nil {
		return nil, err
	}
	for _, fix := range opts.Fixes {
		if err := kind.CheckFix(fix); err != nil {
			return nil, err
		}
	}
	faults := slices.Concat(Check(d, opts.From), CheckProject(opts.Dir, opts.From), opts.Damage)
	for _, pin := range opts.Disputed {
		faults = append(faults, kind.Problem{Kind: pin.Kind, Pin: pin.Pin})
	}
	for _, k := range all.Kinds {
		j.Move, j.Damaged = slices.Contains(opts.Move, k.Name), nil
		j.Fixes = slices.DeleteFunc(slices.Clone(opts.Fixes), func(f pins.Fix) bool { return f.Kind != k.Name })
		j.Disputed = slices.DeleteFunc(slices.Clone(opts.Disputed), func(c pins.Change) bool { return c.Kind != k.Name })
		// A new box lacks pins, and resolving one kind can outdate the next.
		outdated := j.Move || len(j.Fixes) > 0 || k.Name == pins.KindApt && len(opts.OnBase) > 0 || len(checkKind(k, j.Next)) > 0
		for _, p := range faults {
			if p.Kind != k.Name {
				continue
			}
			outdated = true
			if !p.Stale {
				j.Damaged = append(j.Damaged, p.Pin)
			}
		}
		if !outdated {
			continue
		}
		if err := resolveKind(ctx, j, k); opts.Tolerant && errors.Is(err, web.ErrUnreachable) {
			j.Warnf("%s was not checked: %v", k.Name, err)
		} else if err != nil {
			return nil, err
		}
	}
	if problems := Check(j.Next.Declaration, j.Next); len(problems) > 0 && !opts.DryRun {
		return nil, fmt.Errorf("resolving gave an incomplete lock: %s", problems[0])
	}
	forgetImages(j)
	return &Result{Lock: j.Next, Changes: changes(j), Held: j.Held, TooNew: j.TooNew, Warnings: j.Warnings}, nil
}

// forgetImages drops the records of built images for each box that changed.
func forgetImages(j *kind.Job) {
	for i, box := range j.Next.Boxes {
		old, _ := j.Old.Origin(box)
		old.ServiceImages, box.ServiceImages = nil, nil
		same := slices.EqualFunc(old.Artifacts(), box.Artifacts(), func(a, b pins.Artifact) bool {
			_, changed := compare(a, b)
			return a.ID == b.ID && !changed
		})
		if !same || old.Name != box.Name || !maps.Equal(old.Env, box.Env) {
			j.Next.Boxes[i].Built = nil
		}
	}
}

// resolveKind lets a pin be missing on some platforms, but not on all.
func resolveKind(ctx context.Context, j *kind.Job, k kind.Kind) error {
	for i := range j.Next.Boxes {
		box := &j.Next.Boxes[i]
		box.Gaps = slices.DeleteFunc(slices.Clone(box.Gaps), func(gap pins.Gap) bool { return isOf(k, gap) })
	}
	if err := k.Resolve(ctx, j); err != nil {
		return err
	}
	buildable := slices.ContainsFunc(j.Next.Boxes, func(box pins.Box) bool { return len(box.Gaps) == 0 })
	for _, box := range j.Next.Boxes {
		for _, gap := range box.Gaps {
			if !isOf(k, gap) {
				continue
			}
			if !buildable {
				_, pin, _ := strings.Cut(gap.Pin, ":")
				return &kind.PinError{Kind: k.Name, Pin: pin, Err: fmt.Errorf("cannot lock %s: %s", gap.Pin, gap.Reason)}
			}
			j.Warnf("%s is not available for %s, so the box cannot be built for that platform", gap.Pin, box.Platform)
		}
	}
	return nil
}

func isOf(k kind.Kind, gap pins.Gap) bool { return strings.HasPrefix(gap.Pin, string(k.Name)+":") }

func validate(j *kind.Job) error {
	var errs kind.Errors
	errs.Need(len(j.Next.Boxes) > 0, "the declaration has no box: start from pins.Declared()")
	for _, k := range all.Kinds {
		errs = append(errs, k.Validate(j.Next.Declaration)...)
	}
	for _, name := range j.OnBase {
		_, err := j.Next.Box(name, pins.AMD64)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
