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
	"boxbuild/internal/cache"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/kind"
	"boxbuild/internal/project/detect"
	"boxbuild/internal/project/projectfile"
	"boxbuild/internal/project/root"
	"boxbuild/internal/project/trust"
	"boxbuild/pins"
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
	// Notes say what else the user should know, such as a version that led to no package.
	Notes []string
}

// A Toolchain is a conda-forge package that a file of the project asks for.
type Toolchain struct {
	// Package is its name, and Version the one that was locked.
	Package, Version string
	// Source is the file that asks for it.
	Source string
	// Unavailable is the version that Source asks for, if conda-forge lacks it. Version is then the nearest.
	Unavailable string
}

// Init writes a boxbuild.toml with the toolchains that a folder's own files ask for, locks it,
// and approves it. It replaces no file, and after an error it has written none.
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
	found, err := detectIn(ctx, dir)
	if err != nil {
		return Findings{}, err
	}
	asked := slices.Clone(found.Toolchains)
	file, locked, err := lockNearest(ctx, client, path, found)
	if err := cmp.Or(err, context.Cause(ctx)); err != nil {
		return Findings{}, fmt.Errorf("nothing was written: %w", err)
	}
	notes, err := saveNew(file, warn)
	if err != nil {
		return Findings{}, err
	}
	return Findings{Toolchains: lockedToolchains(asked, found.Toolchains, locked), Notes: append(found.Notes, notes...)}, nil
}

func detectIn(ctx context.Context, dir string) (*detect.Findings, error) {
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	return files.Await(ctx, func() (*detect.Findings, error) { return detect.Read(folder.FS(), stockPython()) })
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

// lockNearest locks the findings, and moves each toolchain that conda-forge
// lacks to the nearest version that it has.
func lockNearest(ctx context.Context, client *build.Client, path string, found *detect.Findings) (*projectfile.Project, pins.Lock, error) {
	asked, untried := slices.Clone(found.Toolchains), make([][]string, len(found.Toolchains))
	for i, t := range asked {
		untried[i] = t.Nearest()
	}
	for {
		file, err := projectfile.Parse(path, []byte(found.File()), nil)
		if err != nil {
			return nil, pins.Lock{}, err
		}
		resolved, err := resolve(ctx, client, file, UpdateOptions{})
		if err == nil {
			found.Notes = append(found.Notes, resolved.Warnings...)
			return file.WithLock(resolved.Lock), resolved.Lock, nil
		}
		blamed, ok := errors.AsType[*kind.PinError](err)
		i := slices.IndexFunc(asked, func(t detect.Toolchain) bool { return ok && t.Package == blamed.Pin })
		switch {
		case i < 0:
			return nil, pins.Lock{}, err
		case len(untried[i]) == 0:
			return nil, pins.Lock{}, fmt.Errorf("%s asks for %s: %w", asked[i].Source, asked[i].Spec(), blamed)
		}
		found.Toolchains[i].Version, untried[i] = untried[i][0], untried[i][1:]
	}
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

func lockedToolchains(asked, taken []detect.Toolchain, locked pins.Lock) (toolchains []Toolchain) {
	for i, t := range taken {
		toolchain := Toolchain{Package: t.Package, Source: t.Source}
		for _, box := range locked.Boxes {
			chosen, _ := box.Conda.Package(t.Package)
			toolchain.Version = cmp.Or(toolchain.Version, chosen.Version)
		}
		if t != asked[i] {
			toolchain.Unavailable = asked[i].Version
		}
		toolchains = append(toolchains, toolchain)
	}
	return toolchains
}
