package project

import (
	"context"
	"path/filepath"
	"slices"

	"boxbuild/build"
	"boxbuild/internal/box/history"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/personal"
	"boxbuild/internal/state"
)

// Audit is [build.Client.Audit] with the project's [Project.Lock] and [Project.Choice]. The
// exceptions of its file are added to those of opts. Unless [Options.Trust] is set, it refuses
// a DB in a folder that a box in the history could write to.
func (p *Project) Audit(ctx context.Context, client *build.Client, opts build.AuditOptions) (_ *build.AuditReport, err error) {
	if opts.Choice, err = p.Choice(opts.Choice); err != nil {
		return nil, err
	}
	if opts.DB != "" && !p.opts.Trust {
		if err := p.checkOutOfReach(opts.DB); err != nil {
			return nil, err
		}
	}
	locked, err := p.Lock(ctx)
	if err != nil {
		return nil, err
	}
	if p.file != nil {
		opts.Exceptions = slices.Concat(p.file.AuditExceptions(), opts.Exceptions)
	}
	return client.Audit(ctx, locked, opts)
}

// checkOutOfReach refuses records from which a box could have removed its own findings. No approval covers them.
func (p *Project) checkOutOfReach(db string) error {
	store, err := state.Default()
	if err != nil {
		return err
	}
	entries, err := history.In(store).All(func(err error) { p.opts.warn(err.Error()) })
	if err != nil {
		return err
	}
	var writable []string
	for _, entry := range entries {
		writable = append(writable, entry.Writable()...)
	}
	slices.Sort(writable)
	path := db
	if !filepath.IsAbs(path) {
		// Not joined, which would take ".." against the links on the way.
		path = files.RealPath(".") + "/" + path
	}
	if folder := personal.PassesThrough(path+"/x", slices.Compact(writable)); folder != "" {
		return fault.Of(ErrInvalid, "a box has worked in %s, and may have changed the records in %s; give %s a fresh copy outside that folder, or in a pipeline set %s",
			folder, db, fault.Field("AuditOptions.DB"), fault.Field("Options.Trust"))
	}
	return nil
}
