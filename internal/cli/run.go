package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"boxbuild/runtime"
)

// exitNoBox is docker's code for a failure of its own, as opposed to the command's.
const exitNoBox = 125

type runOptions struct {
	image     imageFlags
	box       boxFlags
	workspace string
	egressLog string
	// tty is nil unless the user chose.
	tty *bool
}

func newRunCommand(a *app) *cobra.Command {
	var o runOptions
	var tty bool
	cmd := &cobra.Command{
		Use:   "run [flags] [--] [COMMAND...]",
		Short: "Run opencode, or any command, in the box",
		Long: `Run opencode, or COMMAND, in a new box, which is built first if it is missing.

The box sees one folder, at /workspace: --workspace, else ./workspace if there
is one, else the current folder. It runs as that folder's owner. opencode's
history and pip's cache are kept for each workspace; all else goes at exit.

OPENCODE_API_KEY, GIT_USER_NAME, GIT_USER_EMAIL, NO_COLOR, FORCE_COLOR and TERM
come from the environment or ./.env. Flags end at the first word of COMMAND.

The exit code is the command's, or 125 if the box could not run, 126 if the
command cannot be run, and 127 if it is not found.`,
		Example: `  boxbuild run                        # opencode
  boxbuild run -- --continue          # opencode, with flags of its own
  boxbuild run opencode run "add tests for parser.py"
  boxbuild run pytest -q
  boxbuild run -p 8000 .venv/bin/uvicorn app:app --host 0.0.0.0
  boxbuild run --network allowlist --allow github.com`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("tty") {
				o.tty = &tty
			}
			code, err := o.run(cmd.Context(), a, args)
			if err != nil {
				code = exitNoBox
			}
			return exitCode(code, err)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&o.workspace, "workspace", "", "mount `DIR` at /workspace")
	flags.StringVar(&o.egressLog, "egress-log", "", "in allowlist mode, append a JSON line for each connection to `FILE`")
	flags.BoolVarP(&tty, "tty", "t", false, "force a terminal, or none with --tty=false (default: when there is one)")
	// Always so, and accepted for fingers that know docker.
	flags.BoolP("interactive", "i", true, "")
	flags.Bool("rm", true, "")
	_ = errors.Join(flags.MarkHidden("interactive"), flags.MarkHidden("rm"), cmd.MarkFlagDirname("workspace"))
	o.box.add(cmd)
	o.image.add(cmd)
	return cmd
}

func (o *runOptions) run(ctx context.Context, a *app, command []string) (int, error) {
	if len(command) > 0 && strings.HasPrefix(command[0], "-") {
		command = append([]string{"opencode"}, command...)
	}
	// Mistakes in the command line come before any complaint about the machine.
	given, err := o.box.parse()
	if err != nil {
		return 0, err
	}
	if o.egressLog != "" && given.Network.Mode != runtime.NetworkAllowlist {
		return 0, usagef("--egress-log has nothing to log without --network allowlist")
	}
	opts := runtime.RunOptions{Command: command}
	if opts.Streams, err = a.streams(command, o.tty); err != nil {
		return 0, err
	}
	if opts.Workspace, err = runtime.FindWorkspace(o.workspace); err != nil {
		return 0, err
	}

	var (
		preparing                  sync.WaitGroup
		engine                     *runtime.Engine
		ref                        string
		specErr, engineErr, refErr error
	)
	preparing.Go(func() { engine, engineErr = runtime.Connect(ctx, runtime.Options{Warn: a.note, Probe: true}) })
	preparing.Go(func() { ref, refErr = o.image.ref(ctx, a) })
	opts.Spec, specErr = o.box.spec(ctx, a, opts.Workspace)
	preparing.Wait()
	if engineErr == nil {
		defer func() { _ = engine.Close() }()
	}
	if err := cmp.Or(specErr, engineErr, refErr); err != nil {
		return 0, err
	}
	if o.egressLog != "" {
		log, err := openEgressLog(o.egressLog)
		if err != nil {
			return 0, fmt.Errorf("cannot write the egress log: %w", err)
		}
		defer func() { _ = log.Close() }()
		opts.Gateway.Log = log
	}

	// The run is tried first, so that a folder which is refused costs no build.
	opts.Spec.Image = ref
	result, err := runWithSignals(ctx, engine, opts)
	if errors.Is(err, runtime.ErrImageNotFound) {
		if opts.Spec.Image, err = o.image.ensure(ctx, a); err != nil {
			return 0, err
		}
		result, err = runWithSignals(ctx, engine, opts)
	}
	if _, isOpencode := opencodeArgs(command); isOpencode && result.ExitCode == exitSignal+int(syscall.SIGILL) {
		a.note("opencode hit an illegal instruction: on x86 it needs a processor with AVX2; see 'boxbuild doctor'")
	}
	return result.ExitCode, err
}

// openEgressLog follows no link but those like /dev/stderr: in the workspace,
// an earlier box may have left one that leads to ~/.bashrc.
func openEgressLog(path string) (*os.File, error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !strings.HasPrefix(path, "/dev/") {
		flags |= syscall.O_NOFOLLOW
	}
	return os.OpenFile(path, flags, 0o600)
}

// runWithSignals leaves signals to the command, which may handle them and go on.
func runWithSignals(ctx context.Context, engine *runtime.Engine, opts runtime.RunOptions) (runtime.Result, error) {
	signals, stop := forwardSignals()
	defer stop()
	if ctx.Err() != nil {
		return runtime.Result{}, context.Cause(ctx)
	}
	opts.Signals = signals
	return engine.Run(context.WithoutCancel(ctx), opts)
}
