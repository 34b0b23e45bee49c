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
	choice, locked, err := p.choiceAndLock(ctx, choice, p.Lock)
	if err != nil {
		return nil, err
	}
	box, err := client.Select(ctx, locked, choice)
	if err != nil {
		return nil, err
	}
	p.rememberUse(choice, build.Name{Pins: box.Pins, Drift: box.Drift, Ref: box.Ref})
	return box, nil
}

// name is for only looking for the image. It skips the search for what the lock lacks:
// an incomplete lock names no image that exists, so the build that follows reports it.
func (p *Project) name(ctx context.Context, client *build.Client, choice build.Choice) (build.Name, error) {
	if p.file != nil {
		unchecked := func(ctx context.Context) (pins.Lock, error) { return files.Await(ctx, p.file.UncheckedLock) }
		if name, err := p.nameFrom(ctx, client, choice, unchecked); err == nil {
			return name, nil
		}
	}
	return p.nameFrom(ctx, client, choice, p.Lock)
}

type lockReader func(context.Context) (pins.Lock, error)

func (p *Project) nameFrom(ctx context.Context, client *build.Client, choice build.Choice, read lockReader) (build.Name, error) {
	choice, locked, err := p.choiceAndLock(ctx, choice, read)
	if err != nil {
		return build.Name{}, err
	}
	name, err := client.Name(ctx, locked, choice)
	if err == nil {
		p.rememberUse(choice, name)
	}
	return name, err
}

func (p *Project) choiceAndLock(ctx context.Context, choice build.Choice, read lockReader) (_ build.Choice, locked pins.Lock, err error) {
	if choice, err = p.Choice(choice); err == nil {
		locked, err = read(ctx)
	}
	return choice, locked, err
}

func (p *Project) rememberUse(choice build.Choice, name build.Name) {
	if p.file != nil && len(name.Drift) == 0 {
		cache.RememberUse(p.file.Path, choice.Harness, name.Ref, name.Pins)
	}
}
