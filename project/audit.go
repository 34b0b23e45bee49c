package project

import (
	"context"
	"slices"

	"boxbuild/build"
)

// Audit is [build.Client.Audit] with the project's [Project.Lock] and [Project.Choice]. The
// exceptions of its file are added to those of opts.
func (p *Project) Audit(ctx context.Context, client *build.Client, opts build.AuditOptions) (_ *build.AuditReport, err error) {
	if opts.Choice, err = p.Choice(opts.Choice); err != nil {
		return nil, err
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
