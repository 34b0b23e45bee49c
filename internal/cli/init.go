package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/internal/cache"
	"boxbuild/internal/files"
	"boxbuild/internal/kind"
	"boxbuild/internal/project"
	"boxbuild/internal/project/detect"
	"boxbuild/internal/project/root"
	"boxbuild/internal/project/trust"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

func newInitCommand(a *app) *cobra.Command {
	var builder builderFlags
	var nested bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write boxbuild.toml from what the project already says, and lock it",
		Long: `Write boxbuild.toml and boxbuild.lock in the current folder, and approve them.

Toolchains come from .python-version, pyproject.toml, .nvmrc, .node-version,
package.json, go.mod, rust-toolchain.toml, .java-version, .ruby-version and
.tool-versions. No file is ever replaced, and inside another project this needs
--nested.`,
		Example: `  boxbuild init
  git add boxbuild.toml boxbuild.lock`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if outer, _ := root.Find("."); !nested && outer.Dir != "" && outer.Dir != files.RealPath(".") {
				return fmt.Errorf("this folder is in the project of %s, whose box works from here too; for a box of its own, under that project's restrictions, pass --nested", outer.File())
			}
			return a.initProject(cmd.Context(), builder)
		},
	}
	cmd.Flags().BoolVar(&nested, "nested", false, "make a project inside another")
	builder.add(cmd)
	return cmd
}

func (a *app) initProject(ctx context.Context, builder builderFlags) error {
	const path = project.FileName
	release, err := cache.LockProject(ctx, path, a.note)
	if err != nil {
		return err
	}
	defer release()
	for _, name := range []string{path, trust.LockPath(path)} {
		if _, err := os.Lstat(name); err == nil {
			return fmt.Errorf("%s is already there; change the box with 'boxbuild add', or delete it to start again", name)
		}
	}
	here, err := os.OpenRoot(".")
	if err != nil {
		return err
	}
	defer func() { _ = here.Close() }()
	found, err := files.Await(ctx, func() (*detect.Findings, error) { return detect.Read(here.FS(), stockPython()) })
	if err != nil {
		return err
	}
	asked := slices.Clone(found.Toolchains)
	p, locked, err := a.lockNearest(ctx, found, builder)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}

	r, err := newReview(path, p)
	if err != nil {
		return err
	}
	if r.last != nil {
		found.Notes = append(found.Notes, "this takes the place of an approved file that was deleted")
		found.Notes = append(found.Notes, r.last.Dropped(r.state)...)
	}
	written, err := (&project.Project{Path: p.Path, LockPath: p.LockPath}).Save(p)
	if err == nil {
		err = r.approve(a)
	}
	if err != nil {
		for _, name := range written {
			err = errors.Join(err, os.Remove(name))
		}
		return err
	}
	_, err = io.WriteString(a.stdout, initSummary(found, asked, locked))
	return err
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
func (a *app) lockNearest(ctx context.Context, found *detect.Findings, builder builderFlags) (*project.Project, pins.Lock, error) {
	asked, untried := slices.Clone(found.Toolchains), make([][]string, len(found.Toolchains))
	for i, t := range asked {
		untried[i] = t.Nearest()
	}
	for {
		p, err := project.Parse(project.FileName, []byte(found.File()), nil)
		if err != nil {
			return nil, pins.Lock{}, err
		}
		resolved, err := a.resolveProject(ctx, p, builder, build.ResolveOptions{}, false)
		if err == nil {
			found.Notes = append(found.Notes, resolved.Warnings...)
			return p.WithLock(resolved.Lock), resolved.Lock, nil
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

func initSummary(found *detect.Findings, asked []detect.Toolchain, locked pins.Lock) string {
	var lines []string
	for i, t := range found.Toolchains {
		var version string
		for _, box := range locked.Boxes {
			chosen, _ := box.Conda.Package(t.Package)
			version = cmp.Or(version, chosen.Version)
		}
		line := fmt.Sprintf("%s %s, from %s", t.Package, version, t.Source)
		if t != asked[i] {
			line += fmt.Sprintf(" (the nearest: conda-forge has no %s)", asked[i].Version)
		}
		lines = append(lines, line)
	}
	lines = append(lines, found.Notes...)

	summary := "Wrote boxbuild.toml and boxbuild.lock; commit both.\n"
	for _, line := range lines {
		summary += "  " + text.Clean(line) + "\n"
	}
	return summary + "Next: boxbuild run\n"
}
