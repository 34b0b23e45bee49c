package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/internal/cache"
	"boxbuild/internal/files"
	"boxbuild/internal/lock"
	"boxbuild/internal/project"
)

// projectFlag finds a team's boxbuild.toml.
type projectFlag struct {
	file string
	// dir is where to look, if not in the current folder.
	dir string

	once   sync.Once
	opened *project.Project
	err    error
}

func (f *projectFlag) addFile(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.file, "file", "", "the project's `FILE`, or none for the stock box (default ./"+project.FileName+")")
	_ = cmd.MarkFlagFilename("file", "toml")
}

// path is "" for the stock box.
func (f *projectFlag) path() string {
	switch f.file {
	case "none":
		return ""
	case "":
		own := project.Find(cmp.Or(f.dir, "."))
		if own == "" && files.Within(files.RealPath("."), files.RealPath(f.dir)) {
			// Showing the box less of a project must not lift the project's restrictions.
			return project.Find(".")
		}
		return own
	}
	return f.file
}

// project is nil for the stock box. A command sees one state of it throughout.
func (f *projectFlag) project(ctx context.Context, a *app) (*project.Project, error) {
	f.once.Do(func() {
		path, own := f.path(), filepath.Join(f.dir, project.FileName)
		if f.file == "" && path != own {
			// There may have been one, which a box has deleted.
			_, f.err = a.requireApproval(ctx, own, nil)
		}
		if path != "" && f.err == nil {
			f.opened, _, f.err = a.openProject(ctx, path)
		}
	})
	return f.opened, f.err
}

// inProject adds to a choice what the project, which may be nil, says of it.
func inProject(p *project.Project, choice build.Choice) build.Choice {
	if p != nil {
		choice.Box, choice.Dir, choice.Registry = p.Box(), p.Dir(), p.Image.Registry
	}
	return choice
}

// openProject is the only place where a project's files are read.
func (a *app) openProject(ctx context.Context, path string) (*project.Project, *review, error) {
	p, err := project.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = usagef("there is no file %s; --file takes the path of a %s, or none", path, project.FileName)
	}
	if err != nil {
		return nil, nil, err
	}
	r, err := a.requireApproval(ctx, path, p)
	if err != nil {
		return nil, nil, err
	}
	return p, r, nil
}

// changeProject is the only place where they are changed. Commands take turns, and
// each starts from what the last one wrote. If change returns nil, nothing is written.
func (a *app) changeProject(ctx context.Context, path string, change func(*project.Project) (*project.Project, error)) (written []string, err error) {
	release, err := cache.LockProject(ctx, path, a.note)
	if err != nil {
		return nil, err
	}
	defer release()
	p, approval, err := a.openProject(ctx, path)
	if err != nil {
		return nil, err
	}
	next, err := change(p)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil || next == nil {
		return nil, err
	}
	if err := approval.checkEdit(next); err != nil {
		return nil, err
	}
	if written, err = p.Save(next); err != nil {
		return written, err
	}
	return written, approval.keep(next)
}

// resolveProject answers the file, and moves no pin that opts and the file leave alone.
func (a *app) resolveProject(ctx context.Context, p *project.Project, with builderFlags, opts build.ResolveOptions, newStock bool) (*build.Resolution, error) {
	declared, from, err := p.Start(newStock)
	if err != nil {
		return nil, err
	}
	client := build.New(build.Options{Builder: with.builder, Notify: a.note, Progress: a.stderr, ProgressMode: with.progress})
	defer func() { _ = client.Close() }()
	opts.From, opts.Renew, opts.Dir = from, p.Disputed(), p.Dir()
	report, err := client.Resolve(ctx, declared, opts)
	if err != nil {
		return nil, p.Blame(err)
	}
	if newStock {
		_, before, err := p.Start(false)
		report.Changes = lock.Changes(before, report.Lock)
		return report, err
	}
	return report, nil
}
