package container

import (
	"errors"
	"slices"

	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/fault"
	"boxbuild/internal/project/trust"
)

// BeginGuard begins the git guard of a box, and passes on its notes.
func (e *Engine) BeginGuard(opts gitguard.Options) (*gitguard.Guard, error) {
	opts.State = e.StateDir
	guard, err := gitguard.Begin(opts)
	if err != nil && !opts.Writable {
		return nil, fault.Of(fault.ErrGitGuard, "%w", err)
	} else if err != nil {
		return nil, err
	}
	// A guard with neither only plans a sandbox's mounts.
	if opts.Lease != "" || opts.Detached {
		writable := slices.DeleteFunc(slices.Clone(opts.Folders), func(f Folder) bool { return f.ReadOnly })
		if err := trust.BoxStarts(opts.ID, opts.Lease, writable.Sources()); err != nil {
			return nil, err
		}
	}
	for _, note := range guard.Notes {
		e.Warn("%s", note)
	}
	return guard, nil
}

// Guard begins the guard of a new box, and adds its mounts.
func (e *Engine) Guard(b *Blueprint, id, lease string) (*gitguard.Guard, error) {
	if err := e.rememberHidden(b.hiding.finder, b.hiding.found); err != nil {
		return nil, err
	}
	guard, err := e.BeginGuard(gitguard.Options{
		ID: id, Lease: lease, Folders: Folders(b.Mounts), Hidden: b.Hidden, Private: b.private, Walks: b.walks, Writable: b.Spec.WritableGit,
	})
	if err != nil {
		return nil, err
	}
	for _, m := range slices.Concat(guard.Mounts, guard.View) {
		b.bind(m.Source, m.Target, m.ReadOnly)
	}
	return guard, nil
}

// EndGuard calls end, and names what the box left for the host to run. Each
// warning starts with prefix.
func (e *Engine) EndGuard(prefix, id string, end func() ([]gitguard.Change, error)) {
	for _, note := range gitguard.BoxNotes(e.StateDir, id) {
		e.Warn("%s%s", prefix, note)
	}
	changes, err := end()
	if report := gitguard.Report(changes); report != "" {
		e.Warn("%s%s", prefix, report)
	}
	if err := errors.Join(err, trust.BoxEnded(id)); err != nil {
		e.Warn("%s%v", prefix, err)
	}
}
