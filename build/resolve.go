package build

import (
	"cmp"
	"context"
	"io/fs"
	"time"

	"boxbuild/internal/kind"
	"boxbuild/internal/kind/conda"
	"boxbuild/internal/lock"
	"boxbuild/internal/lock/golock"
	"boxbuild/internal/lock/lockfile"
	"boxbuild/pins"
)

const (
	// DefaultMinAge gives a registry time to remove a poisoned release.
	DefaultMinAge = 72 * time.Hour
	// AnyAge, as a MinAge, holds no release back.
	AnyAge time.Duration = -1
)

// cutoff is the time after which a release is too new, or zero for AnyAge.
func cutoff(minAge time.Duration) time.Time {
	if minAge < 0 {
		return time.Time{}
	}
	return time.Now().Add(-minAge)
}

// ResolveOptions say what to resolve beyond what the declaration changed.
type ResolveOptions struct {
	// From is an earlier lock, whose pins are kept where possible: pins.Locked()
	// for a new box that adds to the stock one. Without it every pin is the newest.
	From pins.Lock
	// Dir is the project's folder, which the declaration's paths are relative to.
	Dir string
	// Source has the Go files that From was compiled from, if any. Lines that were
	// edited in them are resolved again.
	Source fs.FS
	// Renew names pins of From, by Kind and Pin, that are resolved again. Where one has an Old and a
	// New, as for the two sides of a merge, both versions count as locked, and the higher is kept.
	Renew []pins.Change
	// Move lists the kinds to update to their newest versions.
	Move []pins.Kind
	// OnBase names boxes on a base image whose .debs are to be locked. That
	// needs the base's registry and the snapshot archive, so it is never implied.
	// If Move has apt, their bases and snapshots move forward.
	OnBase []string
	// MinAge is how old a Python, npm or conda release, or an agent, must be to be
	// taken. Zero means [DefaultMinAge], and [AnyAge] takes the newest.
	MinAge time.Duration
	// Fixes are taken whatever their age.
	Fixes []pins.Fix
	// DryRun only finds the changes, and may leave hashes out of the lock.
	DryRun bool
	// Tolerant turns an unreachable index into a warning. It is meant for a DryRun.
	Tolerant bool
}

// Resolution is a new lock, and how it differs from the previous one.
type Resolution struct {
	// Lock holds the updated declaration too, since Move can change its versions.
	Lock    pins.Lock     `json:"-"`
	Changes []pins.Change `json:"changes"`
	// Held lists exact versions in the declaration that have a newer release.
	Held []pins.Change `json:"held"`
	// TooNew lists the releases that were not taken because of MinAge. Old is the one that was.
	TooNew []pins.Change `json:"tooNew"`
	// MinAge is the one that was applied.
	MinAge   time.Duration `json:"-"`
	Warnings []string      `json:"warnings"`
}

// Resolve locks a declaration. It queries no index for a kind of pin that is
// already up to date.
func (c *Client) Resolve(ctx context.Context, d pins.Declaration, opts ResolveOptions) (*Resolution, error) {
	env, err := c.indexes()
	if err != nil {
		return nil, err
	}
	minAge := cmp.Or(opts.MinAge, DefaultMinAge)
	result, err := lock.Resolve(ctx, env, d, lock.Options{
		From: opts.From, Dir: opts.Dir, Damage: damage(opts.Source, opts.From), Disputed: opts.Renew, Cutoff: cutoff(minAge), Fixes: opts.Fixes,
		Move: opts.Move, OnBase: opts.OnBase, DryRun: opts.DryRun, Tolerant: opts.Tolerant,
	})
	if err != nil {
		return nil, err
	}
	return &Resolution{
		Lock: result.Lock, Changes: result.Changes, Held: result.Held, TooNew: result.TooNew, MinAge: minAge, Warnings: result.Warnings,
	}, nil
}

// CondaReleases returns the versions that conda-forge has of some packages for a platform, by name:
// those that have reached [DefaultMinAge], and those that only an exact version would take.
func (c *Client) CondaReleases(ctx context.Context, platform pins.Platform, names ...string) (oldEnough, tooNew map[string][]string, err error) {
	env, err := c.indexes()
	if err != nil {
		return nil, nil, err
	}
	return conda.Releases(ctx, env, platform, cutoff(DefaultMinAge), names)
}

func damage(source fs.FS, l pins.Lock) []kind.Problem {
	if source == nil {
		return nil
	}
	return golock.Damage(source, l)
}

// ReadLock reads a file that [WriteLock] or the boxbuild command wrote.
func ReadLock(path string) (pins.Lock, error) { return lockfile.Read(path) }

// WriteLock stores a lock as text, atomically.
func WriteLock(path string, l pins.Lock) error { return lockfile.Write(path, l) }
