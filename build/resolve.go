package build

import (
	"context"
	"io/fs"

	"boxbuild/internal/kind"
	"boxbuild/internal/lock"
	"boxbuild/internal/lock/golock"
	"boxbuild/internal/lock/lockfile"
	"boxbuild/pins"
)

// ResolveOptions say what to resolve beyond what the declaration changed.
type ResolveOptions struct {
	// From is an earlier lock, whose pins stay wherever they can: pins.Locked()
	// for a new box that adds to the stock one. Without it every pin is the newest.
	From pins.Lock
	// Dir is the project's folder, in which the declaration's files lie.
	Dir string
	// Source has the Go files that From was compiled from, if any. Lines that were
	// edited in them are resolved again.
	Source fs.FS
	// Renew names pins of From, by Kind and Pin, that are resolved again.
	Renew []pins.Change
	// Move lists the kinds that go forward to the newest that the indexes have.
	Move []pins.Kind
	// OnBase names boxes on a base image whose .debs are to be written down. That
	// needs the base's registry and the snapshot archive, so it is never implied.
	OnBase []string
	// DryRun only finds the changes, and may leave hashes out of the lock.
	DryRun bool
	// Tolerant makes a warning of a kind whose index cannot be reached. It is for a DryRun.
	Tolerant bool
}

// Resolution is a new lock, and how it differs from the previous one.
type Resolution struct {
	// Lock holds the updated declaration too, since Move can change its versions.
	Lock    pins.Lock     `json:"-"`
	Changes []pins.Change `json:"changes"`
	// Held lists exact versions in the declaration that have a newer release.
	Held     []pins.Change `json:"held"`
	Warnings []string      `json:"warnings"`
}

// Resolve answers a declaration with a lock. It asks no index about a kind of
// pin that is in order.
func (c *Client) Resolve(ctx context.Context, d pins.Declaration, opts ResolveOptions) (*Resolution, error) {
	env, err := c.indexes()
	if err != nil {
		return nil, err
	}
	damaged := damage(opts.Source, opts.From)
	for _, pin := range opts.Renew {
		damaged = append(damaged, kind.Problem{Kind: pin.Kind, Pin: pin.Pin})
	}
	result, err := lock.Resolve(ctx, env, d, lock.Options{
		From: opts.From, Dir: opts.Dir, Damage: damaged,
		Move: opts.Move, OnBase: opts.OnBase, DryRun: opts.DryRun, Tolerant: opts.Tolerant,
	})
	if err != nil {
		return nil, err
	}
	return &Resolution{Lock: result.Lock, Changes: result.Changes, Held: result.Held, Warnings: result.Warnings}, nil
}

func damage(source fs.FS, l pins.Lock) []kind.Problem {
	if source == nil {
		return nil
	}
	return golock.Damage(source, l)
}

// ReadLock reads a file that [WriteLock] or the boxbuild command wrote.
func ReadLock(path string) (pins.Lock, error) { return lockfile.Read(path) }

// WriteLock stores a lock as text, whole or not at all.
func WriteLock(path string, l pins.Lock) error { return lockfile.Write(path, l) }
