package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/build"
	"boxbuild/internal/box/toolchain"
	"boxbuild/internal/cache"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/files"
	"boxbuild/internal/kind"
	"boxbuild/internal/lock"
	"boxbuild/internal/project/detect"
	"boxbuild/internal/project/projectfile"
	"boxbuild/internal/project/root"
	"boxbuild/internal/project/trust"
	"boxbuild/pins"
	"boxbuild/runtime"
)

// InitOptions configure [Init]. The zero value makes a project of the current folder.
type InitOptions struct {
	// Dir is the new project's root.
	Dir string
	// Nested allows a project inside another.
	Nested bool
	// Warn is as in [Options].
	Warn func(message string)
}

// Findings are what [Init] made of a folder. Their text is not cleaned for a terminal.
type Findings struct {
	// Toolchains are those that the new file has.
	Toolchains []Toolchain
	// Tools are its other packages.
	Tools []Tool
	// Private has its private folders, and Setup its setup steps.
	Private []string
	Setup   []runtime.SetupStep
	// Notes say what else the user should know, such as where a service is.
	Notes []string
	// Unused lists the files that Init saw and did not use, or not all of.
	Unused []UnusedFile
}

// A Tool is a package from apt, PyPI or npm that a file of the project asks for.
type Tool struct {
	// Package is as 'boxbuild add' takes it, such as "npm:pnpm@9.15.0".
	Package string
	Source  string
}

// An UnusedFile has a path from the project's root, and the reason. A file may have several.
type UnusedFile struct{ File, Reason string }

// A Toolchain is a conda-forge package that a file of the project asks for.
type Toolchain struct {
	// Package is its name, and Version the one that was locked.
	Package, Version string
	// Source is the file that asks for it.
	Source string
	// Unavailable is the version that Source asks for, if conda-forge lacks it. Version is then the nearest.
	Unavailable string
	// TooNew is the release that would have been taken but for the minimum age, if any.
	TooNew string
}

// Init writes a boxbuild.toml with the toolchains, services, private folders and setup steps that a
// folder's own files ask for, locks it, and approves it. Nothing in those files can widen the
// box's access. Init replaces no file, and after an error it has written none.
func Init(ctx context.Context, client *build.Client, opts InitOptions) (Findings, error) {
	dir, warn := cmp.Or(opts.Dir, "."), Options{Warn: opts.Warn}.warn
	if outer, _ := root.Find(dir); !opts.Nested && outer.Dir != "" && outer.Dir != files.RealPath(dir) {
		return Findings{}, fault.Errorf("this folder is in the project of %s, whose box works from here too; for a box of its own, under that project's restrictions, pass %s",
			outer.File(), fault.Field("InitOptions.Nested"))
	}
	path := filepath.Join(dir, FileName)
	release, err := cache.LockProject(ctx, path, warn)
	if err != nil {
		return Findings{}, err
	}
	defer release()
	for _, name := range []string{path, trust.LockPath(path)} {
		if _, err := os.Lstat(name); err == nil {
			return Findings{}, fmt.Errorf("%s is already there; change the box with 'boxbuild add', or delete it to start again", name)
		}
	}
	found, err := files.Await(ctx, func() (*detect.Project, error) { return detect.Read(dir) })
	if err != nil {
		return Findings{}, err
	}
	plan, file, locked, err := planAndLock(ctx, client, path, found)
	if err := cmp.Or(err, context.Cause(ctx)); err != nil {
		return Findings{}, fmt.Errorf("nothing was written: %w", err)
	}
	notes, err := saveNew(file, warn)
	if err != nil {
		return Findings{}, err
	}
	findings := findingsOf(plan, locked)
	findings.Notes = append(findings.Notes, notes...)
	return findings, nil
}

// stockPython is the whole version, such as "3.13.5".
func stockPython() string {
	box, _ := pins.Locked().Box(pins.DefaultBox, pins.AMD64)
	for _, deb := range box.Debs {
		if string(deb.Name) == "python"+box.Python {
			upstream, _, _ := strings.Cut(deb.Version, "-")
			return upstream
		}
	}
	return box.Python
}

// planAndLock chooses versions and locks them. It returns the box for this machine's platform.
// A package that conflicts with the others moves to its next version.
func planAndLock(ctx context.Context, client *build.Client, path string, found *detect.Project) (*detect.Plan, *projectfile.Project, pins.Box, error) {
	platform, err := client.Platform(ctx)
	if err != nil {
		return nil, nil, pins.Box{}, err
	}
	plan, err := found.Plan(detect.Index{
		Python: stockPython(),
		Conda: func(names ...string) (oldEnough, tooNew map[string][]string, err error) {
			return client.CondaReleases(ctx, platform, names...)
		},
		HasGo: func(version string) (bool, error) {
			return toolchain.HasGo(ctx, sources.ThisHost([]string{files.RealPath(filepath.Dir(path))}), version, platform)
		},
	})
	for err == nil {
		var file *projectfile.Project
		var box pins.Box
		if file, box, err = lockPlan(ctx, client, path, plan, platform); err == nil {
			return plan, file, box, nil
		}
		if blamed, ok := errors.AsType[*kind.PinError](err); ok && !errors.Is(err, web.ErrUnreachable) && ctx.Err() == nil {
			err = plan.Retry(blamed.Kind, blamed.Pin, blamed)
		}
	}
	return nil, nil, pins.Box{}, err
}

func lockPlan(ctx context.Context, client *build.Client, path string, plan *detect.Plan, platform pins.Platform) (*projectfile.Project, pins.Box, error) {
	file, err := projectfile.Parse(path, []byte(plan.File()), nil)
	if err != nil {
		return nil, pins.Box{}, err
	}
	resolved, err := resolve(ctx, client, file, UpdateOptions{})
	if err != nil {
		return nil, pins.Box{}, err
	}
	box, err := resolved.Lock.Box(file.Box(), platform)
	if err != nil {
		return nil, pins.Box{}, err
	}
	// A lock may serve only the other platform, which is of no use here.
	if len(box.Gaps) > 0 {
		k, pin, _ := strings.Cut(box.Gaps[0].Pin, ":")
		return nil, pins.Box{}, &kind.PinError{Kind: pins.Kind(k), Pin: pin, Err: errors.New(box.Gaps[0].Reason)}
	}
	plan.Notes = append(plan.Notes, resolved.Warnings...)
	// A toolchain's own line says what was too new for it.
	tooNew := slices.DeleteFunc(resolved.TooNew, func(c pins.Change) bool {
		return slices.ContainsFunc(plan.Packages, func(pkg detect.Package) bool { return pkg.Kind == c.Kind && pkg.Name == c.Pin && pkg.TooNew != "" })
	})
	if note := lock.TooNewNote(resolved.Lock.Declaration, tooNew, resolved.MinAge, "boxbuild pins update %s"); note != "" {
		plan.Notes = append(plan.Notes, note)
	}
	return file.WithLock(resolved.Lock), box, nil
}

// saveNew writes and approves a file and its lock. Its notes name the restrictions of an
// earlier file that are lost.
func saveNew(file *projectfile.Project, warn func(string)) (notes []string, err error) {
	a, err := checkApproval(file.Path, file)
	if err != nil {
		return nil, err
	}
	if a.last != nil {
		notes = append([]string{"this takes the place of an approved file that was deleted"}, a.last.Dropped(a.state)...)
	}
	written, err := (&projectfile.Project{Path: file.Path, LockPath: file.LockPath}).Save(file)
	if err == nil {
		err = a.approve(warn)
	}
	if err != nil {
		for _, name := range written {
			err = errors.Join(err, os.Remove(name))
		}
	}
	return notes, err
}

func findingsOf(plan *detect.Plan, locked pins.Box) Findings {
	findings := Findings{Private: plan.Private, Notes: plan.Notes}
	for _, pkg := range plan.Packages {
		if pkg.Kind != pins.KindConda {
			findings.Tools = append(findings.Tools, Tool{Package: string(pkg.Kind) + ":" + pkg.Spec(), Source: pkg.Source})
			continue
		}
		chosen, _ := locked.Conda.Package(pkg.Name)
		t := Toolchain{Package: pkg.Name, Version: chosen.Version, Source: pkg.Source, TooNew: pkg.TooNew}
		if pkg.Misses(chosen.Version) && pkg.Misses(pkg.TooNew) {
			t.Unavailable = pkg.Wish
		}
		findings.Toolchains = append(findings.Toolchains, t)
	}
	for _, step := range plan.Setup {
		findings.Setup = append(findings.Setup, runtime.SetupStep{Run: step.Run, Dir: step.Dir, Watch: step.Watch})
	}
	for _, unused := range plan.Unused {
		findings.Unused = append(findings.Unused, UnusedFile(unused))
	}
	return findings
}
