package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/build"
	venvs "boxbuild/internal/box/venv"
	"boxbuild/internal/cache"
	"boxbuild/internal/cache/workspaces"
	"boxbuild/internal/reset"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
	"boxbuild/project"
)

type resetOptions struct {
	workspace, venv string
	image           imageFlags
	yes             bool
}

func newResetCommand(a *app) *cobra.Command {
	var o resetOptions
	group := &cobra.Command{
		Use:   "reset",
		Short: "Delete the venv, the services' data, the image, or everything",
		Long: `Delete the venv, the services' data, the image, or everything. Each level says
what it will delete and asks first. None touches a project's files, or another
project's image. Only 'reset history' removes what 'history' and 'undo' need, and
only 'reset logins' the logins that projects share.`,
		Example: `  boxbuild reset venv
  boxbuild reset image
  boxbuild reset all --yes`,
	}
	group.PersistentFlags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	level := func(name, short, example string, run func(context.Context, *app) error) *cobra.Command {
		cmd := &cobra.Command{
			Use: name, Short: short, Example: example, Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), a) },
		}
		group.AddCommand(cmd)
		return cmd
	}
	venv := level("venv", "Delete the box's venv, and never the host's",
		"  boxbuild reset venv\n  boxbuild reset venv --venv api/.venv --yes", o.resetVenv)
	image := level("image", "Build the image again, without the build cache",
		"  boxbuild reset image --harness starter", o.resetImage)
	all := level("all", "Remove boxbuild's images, and this workspace's state volume and venv",
		"  boxbuild reset all\n  boxbuild reset all --workspace ~/src/api --yes", o.resetAll)
	all.Long = `Remove this workspace's state, with its logins, private folders and services' data,
and that of earlier projects at its path. This also removes its venv, its clones that
have no unapplied work, and all of boxbuild's images but other projects' latest.
The history and the checkpoints stay.`
	services := o.servicesCommand(a)
	forget := level("history", "Delete this workspace's history and checkpoints, after which nothing can be undone",
		"  boxbuild reset history", o.resetHistory)
	level("logins", "Delete the agents' logins that your projects share", "  boxbuild reset logins", o.resetLogins)
	addWorkspace(forget, &o.workspace)
	group.AddCommand(services)
	addWorkspace(services, &o.workspace)
	o.image.add(image)
	o.image.addFile(all)
	for _, cmd := range []*cobra.Command{venv, all} {
		addWorkspace(cmd, &o.workspace)
		cmd.Flags().StringVar(&o.venv, "venv", "", "the venv's `PATH` in the workspace (default .venv, or the .venv-box that replaces it)")
	}
	return group
}

// A resetStep is one thing that a reset does.
type resetStep struct {
	// what describes the step, as the rest of a sentence that starts "This will".
	what string
	do   func() error
}

func venvSteps(venv *reset.Venv) []resetStep {
	if venv == nil {
		return nil
	}
	what := "delete the venv " + venv.Path() + ", with every package in it"
	if !venv.Recorded {
		what += " (none of them came from setup.sh)"
	}
	return []resetStep{{what, venv.Delete}}
}

func (o *resetOptions) resetVenv(ctx context.Context, a *app) error {
	workspace, err := project.FindWorkspace(o.workspace)
	if err != nil {
		return err
	}
	name := reset.Name(o.venv)
	venv, err := reset.FindVenv(workspace, o.venv)
	ofHost := errors.Is(err, reset.ErrOfHost)
	if ofHost {
		a.notef("%v", err)
	} else if err != nil {
		return err
	}
	var volumes []string
	engine, err := a.runtime(ctx)
	if err == nil {
		volumes, err = engine.PrivateVolumes(ctx, workspace, name)
	}
	// A venv in the workspace can be deleted with no engine.
	if err != nil && venv == nil {
		return fmt.Errorf("cannot look for the box's private %s: %w", name, err)
	}
	var steps []resetStep
	if len(volumes) > 0 {
		if !ofHost && !venvs.NamedLikeVenv(name) {
			return fmt.Errorf("the private folder %s may not be a venv, so it stays; empty it from the box, or use 'boxbuild reset all'", name)
		}
		steps = append(steps, resetStep{
			fmt.Sprintf("delete the box's private %s, with every package in it (the volume %s)", name, strings.Join(volumes, " and ")),
			func() error { return engine.RemovePrivate(ctx, workspace, name) },
		})
	}
	steps = append(steps, venvSteps(venv)...)
	if len(steps) == 0 {
		a.notef("nothing to delete: the box has no %s in %s", name, workspace)
		return nil
	}
	return o.confirmAndRun(ctx, a, steps)
}

func (o *resetOptions) resetImage(ctx context.Context, a *app) error {
	if o.image.image != "" {
		return usagef("%s is a prebuilt image, which boxbuild cannot rebuild: leave out --image and BOXBUILD_IMAGE", o.image.image)
	}
	box, err := o.image.box(ctx, a)
	if err != nil {
		return err
	}
	return o.confirmAndRun(ctx, a, []resetStep{{"replace the image " + box.Ref + " with one built without the build cache", func() error {
		_, err := o.image.client(a).Image(ctx, build.ImageOptions{NoCache: true}, box)
		return err
	}}})
}

func (o *resetOptions) resetAll(ctx context.Context, a *app) error {
	workspace, err := project.FindWorkspace(o.workspace)
	if err != nil {
		return err
	}
	engine, err := a.runtime(ctx)
	if err != nil {
		return err
	}
	volumes, err := engine.StateVolumes(ctx, workspace)
	if err != nil {
		return err
	}
	store, err := a.images(ctx)
	if err != nil {
		return err
	}
	images, err := store.List(ctx)
	if err != nil {
		return err
	}
	venv, err := reset.FindVenv(workspace, o.venv)
	if err != nil {
		a.notef("%v", err)
	}

	// The volume is removed first. That fails while a box runs here, which protects that box's venv.
	var steps []resetStep
	if len(volumes) > 0 {
		steps = append(steps, resetStep{
			fmt.Sprintf("remove the volume %s, with "+agentName+"'s history, the caches, the services' data and the private folders of %s", strings.Join(volumes, " and "), workspace),
			func() error { return engine.RemoveState(ctx, workspace) },
		})
	}
	// Clones are removed before the images, since reading a clone needs an image.
	steps = slices.Concat(steps, a.cloneSteps(ctx, engine.Clones(), workspace), venvSteps(venv))
	var notRemoved []error
	own, _ := project.Find(project.Options{Workspace: o.workspace, File: o.image.file}) // Outside a project, every project's image is kept.
	others, _ := cache.Used(own)
	for _, image := range images {
		if slices.Contains(others, image.Ref) {
			a.notef("%s stays, because another project uses it", image.Ref)
			continue
		}
		steps = append(steps, resetStep{"remove the image " + image.Ref, func() error {
			// One image that a container is using is no reason to keep the rest.
			if err := store.Remove(ctx, image.Ref); err != nil {
				notRemoved = append(notRemoved, fmt.Errorf("%s stays; end the run or destroy the sandbox that uses it, and reset again (%w)", image.Ref, err))
			}
			return nil
		}})
	}
	if len(steps) == 0 {
		a.note("nothing to remove")
		return nil
	}
	err = o.confirmAndRun(ctx, a, steps)
	return errors.Join(append(notRemoved, err)...)
}

func (o *resetOptions) resetHistory(ctx context.Context, a *app) error {
	workspace, err := project.FindWorkspace(o.workspace)
	if err != nil {
		return err
	}
	kept := workspaces.Workspaces{Notify: a.note}
	if kept.State, err = state.Default(); err != nil {
		return err
	}
	what, remove, err := kept.HistoryOf(workspace)
	if err != nil {
		return err
	} else if what == "" {
		a.notef("nothing to delete: %s has no history", workspace)
		return nil
	}
	return o.confirmAndRun(ctx, a, []resetStep{{"delete " + what, func() error { return remove(ctx) }}})
}

func (o *resetOptions) resetLogins(ctx context.Context, a *app) error {
	engine, err := a.runtime(ctx)
	if err != nil {
		return err
	}
	volumes, err := engine.LoginVolumes(ctx)
	if err != nil {
		return err
	} else if len(volumes) == 0 {
		a.note("nothing to delete: there is no shared login")
		return nil
	}
	what := "remove the volume " + strings.Join(volumes, " and ") + ", which logs out each project that shares it, at its next start"
	return o.confirmAndRun(ctx, a, []resetStep{{what, func() error { return engine.RemoveLogins(ctx) }}})
}

func (o *resetOptions) confirmAndRun(ctx context.Context, a *app, steps []resetStep) error {
	if agreed, err := o.agree(ctx, a, steps); !agreed {
		return err
	}
	for _, step := range steps {
		if err := step.do(); err != nil {
			return err
		}
	}
	return nil
}

// agree lists the steps and asks, unless --yes was given.
func (o *resetOptions) agree(ctx context.Context, a *app, steps []resetStep) (bool, error) {
	plan := "This will\n"
	for _, step := range steps {
		plan += "  " + text.Clean(step.what) + "\n"
	}
	if _, err := io.WriteString(a.stdout, plan); err != nil || o.yes {
		return err == nil, err
	}
	return a.confirm(ctx, "Go ahead?")
}
