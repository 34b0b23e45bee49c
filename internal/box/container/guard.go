package container

import (
	"errors"

	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/project/trust"
)

// BeginGuard begins the git guard of a box, and passes on its notes.
func (e *Engine) BeginGuard(opts gitguard.Options) (*gitguard.Guard, error) {
	opts.State = e.State
	guard, err := gitguard.Begin(opts)
	if err != nil && !opts.Writable {
		return nil, fault.Of(fault.ErrGitGuard, "%w", err)
	} else if err != nil {
		return nil, err
	}
	// A guard with neither only plans a sandbox's mounts.
	if opts.Lease != "" || opts.Detached {
		if err := trust.BoxStarts(opts.ID, opts.Lease, opts.Folders.Writable().Sources()); err != nil {
			return nil, err
		}
	}
	for _, note := range guard.Notes {
		e.Warn("%s", note)
	}
	return guard, nil
}

// Guard begins the guard of a new box. It returns nil for a box with no folder of the host.
func (e *Engine) Guard(d *Draft, id, lease string) (*gitguard.Guard, error) {
	return e.guard(d, id, lease, false)
}

// GuardDetached is Guard for a box that starts after this process has ended.
func (e *Engine) GuardDetached(d *Draft, id string) (*gitguard.Guard, error) {
	return e.guard(d, id, "", true)
}

func (e *Engine) guard(d *Draft, id, lease string, detached bool) (*gitguard.Guard, error) {
	if len(d.Files.Folders) == 0 {
		return nil, nil
	}
	if err := d.Files.RememberHidden(e.Warn); err != nil {
		return nil, err
	}
	return e.BeginGuard(gitguard.Options{
		ID: id, Lease: lease, Folders: d.Files.Folders, Hidden: d.Files.Hidden, Private: d.Files.Private, Walks: d.Files.Walks, Writable: d.WritableGit,
		Main: d.Main, Detached: detached, AdmitsRemotes: d.Outline.Network.Mode == plan.Allowlist,
	})
}

// EndGuard calls end, and names what the box left for the host to run. Each
// warning starts with prefix.
func (e *Engine) EndGuard(prefix, id string, end func() ([]gitguard.Change, error)) {
	for _, note := range gitguard.BoxNotes(e.State, id) {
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
