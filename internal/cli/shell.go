package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"boxbuild/internal/text"
	"boxbuild/project"
	"boxbuild/runtime"
)

type shellOptions struct {
	workspace, id, clone string
	exec                 runtime.ExecOptions
}

func newShellCommand(a *app) *cobra.Command {
	var o shellOptions
	var shared execFlags
	cmd := &cobra.Command{
		Use:   "shell [flags] [--] [COMMAND...]",
		Short: "Open a second shell in a running box",
		Long: `Open bash, or run COMMAND, in the box that 'boxbuild run' has running on this
workspace. It starts in the current folder, shares that box's processes, network
and limits, and ends with it.
Flags end at the first word of COMMAND, and the exit codes are those of run.`,
		Example: `  boxbuild shell
  boxbuild shell curl localhost:8000
  boxbuild shell --id k3x pytest -q   # one of several boxes`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				args = []string{"bash"}
			}
			if err := shared.apply(a, &o.exec, args, shared.tty()); err != nil {
				return err
			}
			return o.run(cmd.Context(), a)
		},
	}
	flags := cmd.Flags()
	addWorkspace(cmd, &o.workspace)
	flags.StringVar(&o.id, "id", "", "choose among several boxes by `ID`, or its start")
	flags.StringVar(&o.clone, "clone", "", "choose the box that works on the private clone `NAME`")
	shared.add(cmd)
	return cmd
}

func (o *shellOptions) run(ctx context.Context, a *app) error {
	engine, err := a.runtime(ctx)
	if err != nil {
		return exitCode(exitNoBox, err)
	}
	box, err := o.choose(ctx, engine)
	if err != nil {
		return exitCode(exitNoBox, err)
	}
	if o.exec.Dir == "" {
		o.exec.Dir = startFolder(o.workspace, box.Workspace)
	}
	return exitAs(withSignals(ctx, func(ctx context.Context, signals <-chan os.Signal) (runtime.Result, error) {
		o.exec.Signals = signals
		return engine.Exec(ctx, box.ID, o.exec)
	}))
}

// choose returns the one box that the flags leave. An id needs no workspace.
func (o *shellOptions) choose(ctx context.Context, engine *runtime.Engine) (box runtime.RunningBox, err error) {
	var workspace, which string
	if o.id == "" || o.workspace != "" {
		if workspace, err = project.FindWorkspace(o.workspace); err != nil {
			return box, err
		}
		which = " on " + workspace
	}
	if o.id != "" {
		which += fmt.Sprintf(" with the id %.40q", o.id)
	}
	if o.clone != "" {
		which += fmt.Sprintf(" with the clone %.140q", o.clone)
	}
	boxes, err := engine.RunningBoxes(ctx, workspace)
	if err != nil {
		return box, err
	}
	boxes = slices.DeleteFunc(boxes, func(box runtime.RunningBox) bool {
		return !strings.HasPrefix(box.ID, o.id) || o.clone != "" && box.Clone != o.clone
	})
	switch len(boxes) {
	case 0:
		return box, fmt.Errorf("no box is running%s; 'boxbuild run bash' starts one, and 'boxbuild sandbox exec ID bash' enters a sandbox", which)
	case 1:
		return boxes[0], nil
	}
	var choices strings.Builder
	for _, box := range boxes {
		command := text.Clean(fmt.Sprintf("%.60s", strings.Join(strings.Fields(box.Command), " ")))
		if box.Clone != "" {
			command += ", on the clone " + text.Clean(box.Clone)
		}
		fmt.Fprintf(&choices, "\n  boxbuild shell --id %s   # %s (up %s)", box.ID, command, strings.ToLower(units.HumanDuration(time.Since(box.Created))))
	}
	return box, fmt.Errorf("%d boxes are running%s; choose one:%s", len(boxes), which, &choices)
}
