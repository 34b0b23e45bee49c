package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"boxbuild/internal/agent"
	"boxbuild/internal/engine"
	"boxbuild/internal/gc"
	"boxbuild/internal/provider"
	"boxbuild/project"
	"boxbuild/runtime"
)

// exitNoBox is docker's code for a failure of its own, as opposed to the command's.
const exitNoBox = 125

type runOptions struct {
	image     imageFlags
	box       boxFlags
	workspace string
	clone     string
	egressLog string
	tty       func() *bool
}

func newRunCommand(a *app) *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run [flags] [--] [COMMAND...]",
		Short: "Run " + agentName + ", or any command, in the box",
		Long: `Run ` + agentName + `, or COMMAND, in a new box, which is built first if it is missing.

The box sees one folder, at /workspace: --workspace, else the project's root,
which is the nearest folder with a boxbuild.toml, here or above. COMMAND then
starts in the current folder. Outside a project the box sees ./workspace, if git
tracks nothing there, else the current folder. It runs as that folder's owner,
under the restrictions of every project of which it has a part. ` + agentName + `'s
history and pip's cache are kept for each workspace; all else goes at exit.
With --clone it gets a private copy of the repository, which 'boxbuild work'
reviews and applies.

The chosen provider's key, such as ` + provider.Default.KeyVariable + `, and GIT_USER_NAME,
GIT_USER_EMAIL, NO_COLOR, FORCE_COLOR, TERM and COLORTERM come from the
environment or ./.env, which in a project is its root's, and the time zone from
the host. Untracked env files, keys and credentials are hidden from the box.
The box reaches only its provider, its package registries and git remotes to
read, and what --allow and 'boxbuild allow' admit. Keys and secrets stay outside.
Your own $XDG_CONFIG_HOME/boxbuild/config.toml adds instructions, skills and
settings, unless BOXBUILD_PERSONAL=0.
Flags end at the first word of COMMAND.

The exit code is the command's, or 125 if the box could not run, 126 if the
command cannot be run, and 127 if it is not found.`,
		Example: `  boxbuild run                        # ` + agentName + `
  boxbuild run -- --continue          # ` + agentName + `, with flags of its own
  boxbuild run ` + agentName + ` run "add tests for parser.py"
  boxbuild run pytest -q
  boxbuild run --clone parser
  boxbuild run -p 8000 .venv/bin/uvicorn app:app
  boxbuild run --allow 'GET docs.python.org'
  boxbuild run --secret GH_TOKEN=github.com,api.github.com`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("clone") && o.clone == "" {
				// An empty variable in a script must not hand the box the folder itself.
				return usagef("--clone needs a NAME, such as --clone parser")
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
	flags.StringVar(&o.clone, "clone", "", "work on the private clone `NAME` of the repository, which is made if it is new")
	flags.StringVar(&o.egressLog, "egress-log", "", "append a JSON line for each connection through the gateway to `FILE`")
	o.tty = addTTY(cmd)
	_ = cmd.MarkFlagDirname("workspace")
	o.box.add(cmd)
	o.image.add(cmd)
	return cmd
}

func (o *runOptions) run(ctx context.Context, a *app, command []string) (int, error) {
	gc.SpareMemory()
	ctx = engine.WithOneConnection(ctx)
	o.image.dir, o.image.cloned = o.workspace, o.clone != ""
	p, err := o.image.project(ctx, a)
	if err != nil {
		return 0, err
	}
	// Mistakes in the command line come before any complaint about the machine.
	overrides, err := o.box.withPersonal()
	if err != nil {
		return 0, err
	}
	given, err := p.Settings(overrides)
	if err != nil {
		return 0, err
	}
	if o.egressLog != "" && given.Network.Mode == runtime.NetworkNone {
		return 0, usagef("--egress-log has nothing to log with --network none")
	}
	opts := runtime.RunOptions{Clone: o.clone}
	if opts.Workspace, err = p.Workspace(); err != nil {
		return 0, err
	}
	opts.Dir = startFolder(o.workspace, opts.Workspace)

	var (
		preparing                  sync.WaitGroup
		boxes                      *runtime.Engine
		ref                        string
		row                        agent.Agent
		specErr, engineErr, refErr error
	)
	preparing.Go(func() { boxes, engineErr = runtime.Connect(ctx, runtime.Options{Warn: a.note, Probe: true}) })
	preparing.Go(func() { ref, row, refErr = o.image.findWithAgent(ctx, a, p) })
	opts.Spec, specErr = p.Spec(ctx, project.SpecOptions{Overrides: overrides, Folders: []string{opts.Workspace}, Clone: o.clone != ""})
	preparing.Wait()
	if engineErr == nil {
		defer func() { _ = boxes.Close() }()
	}
	opts.Command = command
	if len(command) > 0 && strings.HasPrefix(command[0], "-") {
		opts.Command = append([]string{row.Command}, command...)
	}
	opts.Streams, err = a.streams(row, opts.Command, o.tty())
	if err := cmp.Or(err, specErr, engineErr, refErr); err != nil {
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

	o.explainWorkspace(a, opts.Workspace)

	opts.Spec.Image = ref
	var result runtime.Result
	err = o.image.buildOnDemand(ctx, a, p, &opts.Spec, func() (err error) {
		result, err = runWithSignals(ctx, boxes, opts)
		return err
	})
	if _, isAgent := row.Args(opts.Command); isAgent && result.ExitCode == exitSignal+int(syscall.SIGILL) {
		a.note(row.Name + " hit an illegal instruction: on x86 it needs a processor with AVX2; see 'boxbuild doctor'")
	}
	if o.clone != "" && err == nil && opts.Streams.TTY {
		a.notef("the work stays in the clone; see 'boxbuild work diff %s', then 'boxbuild work apply %[1]s'", o.clone)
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

func runWithSignals(ctx context.Context, boxes *runtime.Engine, opts runtime.RunOptions) (runtime.Result, error) {
	return withSignals(ctx, func(ctx context.Context, signals <-chan os.Signal) (runtime.Result, error) {
		opts.Signals = signals
		return boxes.Run(ctx, opts)
	})
}
