package project

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"boxbuild/build"
	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/cache"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/lock"
	"boxbuild/internal/project/projectfile"
	"boxbuild/internal/state"
	"boxbuild/pins"
)

// An Edit is what [Add], [Remove], [Update] or [Allow] did.
type Edit struct {
	// Path is that of the project's file.
	Path string
	// Written lists the files that changed: that one, its lock, both or neither.
	Written []string
	// Named has the packages that Add or Remove was given, as KIND:NAME with no version.
	Named []string
	// Resolution has the new lock, and the pins that changed.
	Resolution *build.Resolution
}

// PackageKinds returns the keys of [packages], each of which can be a package's KIND.
func PackageKinds() []string { return projectfile.Lists() }

// Add adds packages, written as KIND:NAME such as "apt:tree", to the file and locks them. An entry of
// the same name is replaced, and no other byte of the file changes. If one package fails, nothing does.
//
// Like [Open], it needs the project to be approved. An approval also covers the result.
func Add(ctx context.Context, client *build.Client, opts Options, packages ...string) (Edit, error) {
	return opts.editPackages(ctx, client, packages, (*projectfile.Project).Add)
}

// Remove is the opposite of [Add]. The lock also loses all that only these packages needed.
func Remove(ctx context.Context, client *build.Client, opts Options, packages ...string) (Edit, error) {
	return opts.editPackages(ctx, client, packages, (*projectfile.Project).Remove)
}

func (o Options) editPackages(ctx context.Context, client *build.Client, packages []string,
	apply func(*projectfile.Project, projectfile.Entry) (*projectfile.Project, error),
) (edit Edit, err error) {
	var entries []projectfile.Entry
	for _, arg := range packages {
		entry, err := projectfile.ParseEntry(arg)
		if err != nil {
			return Edit{}, fault.Of(ErrInvalid, "%w", err)
		}
		if !slices.Contains(entries, entry) {
			entries, edit.Named = append(entries, entry), append(edit.Named, entry.List+":"+entry.Name)
		}
	}
	if edit.Path, err = o.findToEdit(ctx); err != nil {
		return Edit{}, err
	}
	edit.Written, err = o.change(ctx, edit.Path, func(file *projectfile.Project) (_ *projectfile.Project, err error) {
		for _, entry := range entries {
			if file, err = apply(file, entry); err != nil {
				return nil, err
			}
		}
		if edit.Resolution, err = resolve(ctx, client, file, UpdateOptions{}); err != nil {
			return nil, fmt.Errorf("%w\nNothing was changed.", err) //nolint:staticcheck // it follows whole sentences
		}
		return file.WithLock(edit.Resolution.Lock), nil
	})
	return edit, err
}

// UpdateOptions say which pins [Update] moves, beyond those that the file has changed.
type UpdateOptions struct {
	// Resolve can name kinds of pin to Move, and Fixes, or ask for a DryRun. Its From, Dir and Renew
	// are the project's, and so is its MinAge unless that is set.
	Resolve build.ResolveOptions
	// Stock takes the stock box of this version of boxbuild, in place of the locked one.
	Stock bool
}

// Update locks what has changed in the file, and leaves every other pin where it is. It also mends a
// lock that has merge markers. Where a fix replaces an exact version of the file, that is rewritten, and
// no other byte. Approval is as for [Add].
func Update(ctx context.Context, client *build.Client, opts Options, update UpdateOptions) (edit Edit, err error) {
	if edit.Path, err = opts.findToEdit(ctx); err != nil {
		return Edit{}, err
	}
	edit.Written, err = opts.change(ctx, edit.Path, func(file *projectfile.Project) (_ *projectfile.Project, err error) {
		edit.Resolution, err = resolve(ctx, client, file, update)
		if err != nil || update.Resolve.DryRun {
			return nil, err
		}
		if len(update.Resolve.Fixes) > 0 {
			if file, err = file.WithVersionsOf(edit.Resolution.Lock.Declaration); err != nil {
				return nil, err
			}
		}
		return file.WithLock(edit.Resolution.Lock), nil
	})
	return edit, err
}

// Recorder returns a [build.Choice.Record] that writes the digests of images into the project's
// lock, for teammates to check what they pull. For the stock box it is nil.
func (p *Project) Recorder(ctx context.Context) func(target string, image pins.Built) error {
	if p.file == nil {
		return nil
	}
	return func(target string, image pins.Built) error {
		_, err := p.opts.change(ctx, p.file.Path, func(now *projectfile.Project) (*projectfile.Project, error) {
			locked, err := now.Lock()
			if err != nil {
				return nil, err
			}
			return now.WithLock(locked.WithBuilt(target, image)), nil
		})
		return err
	}
}

func (o Options) findToEdit(ctx context.Context) (string, error) {
	path, _, err := o.findExisting(ctx)
	if err == nil && path == "" {
		err = fault.Of(ErrNoFile, "there is no %s in this folder or above it; `boxbuild init` writes one", FileName)
	}
	return path, err
}

// change is the only place where a project's files are changed. It holds a lock, so that each
// change starts from what the last one wrote. If edit returns nil, nothing is written.
func (o Options) change(ctx context.Context, path string, edit func(*projectfile.Project) (*projectfile.Project, error)) (written []string, err error) {
	release, err := cache.LockProject(ctx, path, o.warn)
	if err != nil {
		return nil, err
	}
	defer release()
	file, approval, err := o.read(ctx, path)
	if err != nil {
		return nil, err
	}
	next, err := edit(file)
	if err := cmp.Or(err, context.Cause(ctx)); err != nil || next == nil {
		return nil, err
	}
	if !bytes.Equal(file.LockData, next.LockData) {
		if err := approval.checkEdit(next); err != nil {
			return nil, err
		}
	}
	if written, err = file.Save(next); err != nil {
		return written, err
	}
	if err := keepFromUndo(ctx, file, next, written, o.warn); err != nil {
		o.warn("undoing a box that is running now would revert this edit too: " + err.Error())
	}
	return written, approval.extendTo(next, o.warn)
}

// keepFromUndo keeps the user's edit from counting as the work of a box that is running.
func keepFromUndo(ctx context.Context, old, next *projectfile.Project, written []string, warn func(string)) error {
	store, err := state.Default()
	if err != nil {
		return nil // With no state folder there is no checkpoint.
	}
	var edits []checkpoint.Edit
	for _, edit := range []checkpoint.Edit{{Path: old.Path, Old: old.Data, New: next.Data}, {Path: old.LockPath, Old: old.LockData, New: next.LockData}} {
		if slices.Contains(written, edit.Path) {
			edit.Path = files.RealFolder(edit.Path)
			edits = append(edits, edit)
		}
	}
	return checkpoint.Include(ctx, store, edits, warn)
}

// resolve locks the file, and moves no pin that update and the file leave alone.
func resolve(ctx context.Context, client *build.Client, file *projectfile.Project, update UpdateOptions) (*build.Resolution, error) {
	declared, from, err := file.Start(update.Stock)
	if err != nil {
		return nil, err
	}
	opts := update.Resolve
	opts.From, opts.Renew, opts.Dir = from, file.Disputed(), file.Dir()
	opts.MinAge = cmp.Or(opts.MinAge, file.MinimumAge())
	resolved, err := client.Resolve(ctx, declared, opts)
	if err != nil {
		return nil, file.Blame(err)
	}
	if update.Stock {
		_, before, err := file.Start(false)
		resolved.Changes = lock.Changes(before, resolved.Lock)
		resolved.Warnings = append(resolved.Warnings, lock.WarnOfOlder(declared, resolved.Changes)...)
		return resolved, err
	}
	return resolved, nil
}
