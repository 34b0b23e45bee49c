package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/internal/cache"
	"boxbuild/internal/files"
	"boxbuild/internal/lock"
	"boxbuild/internal/project"
	"boxbuild/internal/project/root"
	"boxbuild/runtime"
)

// projectFlag finds a team's boxbuild.toml.
type projectFlag struct {
	file string
	// dir is where to look upward from, if not from the current folder.
	dir string

	once   sync.Once
	opened *project.Project
	// obeyed is the file that stands for the project's settings, even if it is gone.
	obeyed string
	err    error
}

func (f *projectFlag) addFile(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.file, "file", "", "the project's `FILE`, or none for the stock box (default: the nearest "+project.FileName+", here or above)")
	_ = cmd.MarkFlagFilename("file", "toml")
}

// path is "" for the stock box. It may be that of an approved file that is gone.
func (f *projectFlag) path() (string, error) {
	if f.file == "none" {
		return "", nil
	} else if f.file != "" {
		return f.file, nil
	}
	found, err := root.Find(cmp.Or(f.dir, "."))
	switch found.Dir {
	case "":
		return "", err
	case files.RealPath("."):
		return project.FileName, nil
	}
	return found.File(), nil
}

// existing is path for a project whose file is there. One that is gone needs approval
// first, since a box may have deleted it.
func (f *projectFlag) existing(ctx context.Context, a *app) (string, error) {
	for {
		path, err := f.path()
		if _, statErr := os.Lstat(path); err != nil || path == "" || f.file != "" || !files.Absent(statErr) {
			return path, err
		}
		r, err := a.requireApproval(ctx, path, nil)
		if err != nil {
			return "", err
		} else if !r.approved || r.last == nil {
			f.obeyed = path // A pipeline obeys anything, and records nothing.
			return "", nil
		}
	}
}

// project is nil for the stock box. A command sees one state of it throughout.
func (f *projectFlag) project(ctx context.Context, a *app) (*project.Project, error) {
	f.once.Do(func() {
		var path string
		if path, f.err = f.existing(ctx, a); path != "" {
			f.obeyed = path
			f.opened, _, f.err = a.openProject(ctx, path)
		}
	})
	return f.opened, f.err
}

// workspace returns the folder to mount, once project has been called. With --file, nothing
// has approved the file above, which could then get a box more than the current folder.
func (f *projectFlag) workspace() (string, error) {
	if f.file != "" {
		return runtime.FindWorkspace(f.dir)
	}
	return findWorkspace(f.dir)
}

// findWorkspace returns the folder that 'boxbuild run' mounts, given its --workspace.
func findWorkspace(dir string) (string, error) {
	if dir == "" {
		found, err := root.Find(".")
		if dir = found.Dir; err != nil {
			return "", err
		}
	}
	return runtime.FindWorkspace(dir)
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
	p, err := files.Await(ctx, func() (*project.Project, error) { return project.Read(path) })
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
	return written, approval.keep(a, next)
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
