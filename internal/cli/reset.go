package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/reset"
	"boxbuild/internal/text"
	"boxbuild/runtime"
)

// answerLimit is how much of a reply to a question is read.
const answerLimit = 1024

type resetOptions struct {
	workspace, venv string
	image           imageFlags
	yes             bool
}

func newResetCommand(a *app) *cobra.Command {
	var o resetOptions
	group := &cobra.Command{
		Use:   "reset",
		Short: "Start afresh with the venv, the image, or everything",
		Long: `Start afresh with the venv, the image, or everything. Each level says what it
will delete and asks first. None touches a project's files.`,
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
	venv := level("venv", "Delete the workspace's venv",
		"  boxbuild reset venv\n  boxbuild reset venv --venv api/.venv --yes", o.resetVenv)
	image := level("image", "Build the image again, without the build cache",
		"  boxbuild reset image --harness starter", o.resetImage)
	all := level("all", "Remove boxbuild's images, and this workspace's state volume and venv",
		"  boxbuild reset all\n  boxbuild reset all --workspace ~/src/api --yes", o.resetAll)
	o.image.add(image)
	for _, cmd := range []*cobra.Command{venv, all} {
		cmd.Flags().StringVar(&o.workspace, "workspace", "", "the workspace's `DIR` (default ./workspace, else the current folder)")
		cmd.Flags().StringVar(&o.venv, "venv", "", "the venv's `PATH` in the workspace (default .venv, or the .venv-box that stands in for it)")
		_ = cmd.MarkFlagDirname("workspace")
	}
	return group
}

// A resetStep is one thing that a reset does.
type resetStep struct {
	// what completes "This will".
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
	workspace, err := runtime.FindWorkspace(o.workspace)
	if err != nil {
		return err
	}
	venv, err := reset.FindVenv(workspace, o.venv)
	if err != nil {
		return err
	}
	if venv == nil {
		a.notef("nothing to delete: %s has no %s", workspace, cmp.Or(o.venv, ".venv"))
		return nil
	}
	return o.carryOut(ctx, a, venvSteps(venv))
}

func (o *resetOptions) resetImage(ctx context.Context, a *app) error {
	if o.image.image != "" {
		_, err := o.image.rebuild(ctx, a) // it refuses, with the reason
		return err
	}
	plan, err := o.image.plan(ctx, a)
	if err != nil {
		return err
	}
	return o.carryOut(ctx, a, []resetStep{{"replace the image " + plan.Ref + " with one built without the build cache", func() error {
		_, err := o.image.rebuild(ctx, a)
		return err
	}}})
}

func (o *resetOptions) resetAll(ctx context.Context, a *app) error {
	workspace, err := runtime.FindWorkspace(o.workspace)
	if err != nil {
		return err
	}
	engine, err := a.runtime(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = engine.Close() }()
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
		a.note(err.Error())
	}

	// The volume goes first. It is refused while a box runs here, which spares that box's venv.
	var steps []resetStep
	if len(volumes) > 0 {
		steps = append(steps, resetStep{
			fmt.Sprintf("remove the volume %s, with opencode's history and the caches of %s", strings.Join(volumes, " and "), workspace),
			func() error { return engine.RemoveState(ctx, workspace) },
		})
	}
	steps = append(steps, venvSteps(venv)...)
	var stayed []error
	for _, image := range images {
		steps = append(steps, resetStep{"remove the image " + image.Ref, func() error {
			// One image that another project is using is no reason to keep the rest.
			if err := store.Remove(ctx, image.Ref); err != nil {
				stayed = append(stayed, fmt.Errorf("%s stays; end the run or destroy the sandbox that uses it, and reset again (%w)", image.Ref, err))
			}
			return nil
		}})
	}
	if len(steps) == 0 {
		a.note("nothing to remove")
		return nil
	}
	err = o.carryOut(ctx, a, steps)
	return errors.Join(append(stayed, err)...)
}

func (o *resetOptions) carryOut(ctx context.Context, a *app, steps []resetStep) error {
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

// agree lists the steps and asks, unless --yes has answered.
func (o *resetOptions) agree(ctx context.Context, a *app, steps []resetStep) (bool, error) {
	plan := "This will\n"
	for _, step := range steps {
		plan += "  " + text.Clean(step.what) + "\n"
	}
	if !o.yes {
		plan += "Go ahead? [y/N] "
	}
	if _, err := io.WriteString(a.stdout, plan); err != nil || o.yes {
		return err == nil, err
	}

	// In a goroutine, because Ctrl-C cancels the context and does not end the read.
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(a.stdin, answerLimit)).ReadString('\n')
		answer <- line
	}()
	var line string
	select {
	case line = <-answer:
	case <-ctx.Done():
	}
	switch word := strings.ToLower(strings.TrimSpace(line)); {
	case word == "y" || word == "yes":
		return true, nil
	case line == "":
		_, _ = fmt.Fprintln(a.stdout)
		return false, errors.New("nothing was changed, because there was no answer; --yes goes ahead without asking")
	}
	a.note("nothing was changed")
	return false, nil
}
