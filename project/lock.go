package project

import (
	"cmp"
	"context"

	"boxbuild/build"
	"boxbuild/internal/cache"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/lock"
	"boxbuild/pins"
)

// Declaration returns what the file asks for, and its lock, which may be out of date. They are
// what [build.Client.Verify] takes.
func (p *Project) Declaration() (pins.Declaration, pins.Lock, error) {
	if p.file == nil {
		return pins.Declared(), pins.Locked(), nil
	}
	return p.file.Declared()
}

// Lock returns the project's lock. If that is missing or out of date, the error matches [ErrDrift].
func (p *Project) Lock(ctx context.Context) (pins.Lock, error) {
	if p.file != nil {
		return files.Await(ctx, p.file.Lock)
	}
	locked := pins.Locked()
	if len(lock.Stale(pins.Declared(), locked)) > 0 {
		return locked, pins.ErrStale
	}
	return locked, nil
}

// Harness is the file's key of that name, or "".
func (p *Project) Harness() string {
	if p.file == nil {
		return ""
	}
	return p.file.Harness
}

// Registry is the repository in which the team shares its image, or "".
func (p *Project) Registry() string {
	if p.file == nil {
		return ""
	}
	return p.file.Image.Registry
}

// Choice gives a choice the project's Box, Dir and Registry, and its MinAge unless that is set. It refuses another Box.
func (p *Project) Choice(choice build.Choice) (build.Choice, error) {
	if p.file == nil {
		return choice, nil
	}
	if choice.Box != "" && choice.Box != p.file.Box() {
		return choice, fault.Of(ErrInvalid, "%s is built on %s, not %s: change its base, or add %s for the stock box",
			p.file.Path, p.file.Box(), choice.Box, fault.Field("Options.File").Is(NoFile))
	}
	choice.Box, choice.Dir, choice.Registry = p.file.Box(), p.file.Dir(), p.Registry()
	choice.MinAge = cmp.Or(choice.MinAge, p.file.MinimumAge())
	return choice, nil
}

// Select is [build.Client.Select] with the project's [Project.Lock] and [Project.Choice]. It also
// keeps the box's image and downloads from being pruned.
func (p *Project) Select(ctx context.Context, client *build.Client, choice build.Choice) (*build.Box, error) {
	return p.selectFrom(ctx, client, choice, p.Lock)
}

// selectQuickly is for only looking for the image. It skips the search for what the lock lacks:
// an incomplete lock names no image that exists, so the build that follows reports it.
func (p *Project) selectQuickly(ctx context.Context, client *build.Client, choice build.Choice) (*build.Box, error) {
	if p.file != nil {
		unchecked := func(ctx context.Context) (pins.Lock, error) { return files.Await(ctx, p.file.UncheckedLock) }
		if box, err := p.selectFrom(ctx, client, choice, unchecked); err == nil {
			return box, nil
		}
	}
	return p.Select(ctx, client, choice)
}

func (p *Project) selectFrom(ctx context.Context, client *build.Client, choice build.Choice, readLock func(context.Context) (pins.Lock, error)) (*build.Box, error) {
	choice, err := p.Choice(choice)
	if err != nil {
		return nil, err
	}
	locked, err := readLock(ctx)
	if err != nil {
		return nil, err
	}
	box, err := client.Select(ctx, locked, choice)
	if err != nil {
		return nil, err
	}
	if p.file != nil && len(box.Drift) == 0 {
		cache.RememberUse(p.file.Path, choice.Harness, box.Ref, box.Pins)
	}
	return box, nil
}
