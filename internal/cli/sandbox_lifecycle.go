package cli

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"boxbuild/internal/box/container"
	"boxbuild/internal/files"
	"boxbuild/project"
	"boxbuild/runtime"
)

type sandboxCreateOptions struct {
	image   imageFlags
	box     boxFlags
	repos   []string
	clone   bool
	disk    memoryValue
	natsURL string
}

func (c *sandboxCLI) createCommand() *cobra.Command {
	var o sandboxCreateOptions
	cmd := &cobra.Command{
		Use:   "create ID [flags] [-- COMMAND...]",
		Short: "Create a workspace's sandbox, without starting it",
		Long: `Create the sandbox of workspace ID, without starting it. The box is built first
if it is missing.

Each repository is mounted at /workspace/NAME. The rest of /workspace is the
sandbox's own, and goes when it is destroyed. COMMAND, if given, runs at each
start: its output is the sandbox's logs, and its end is the sandbox's.

The box is that of the current folder's project. It also gets the restrictions
of every project that a repository holds or is part of.`,
		Example: `  boxbuild sandbox create shop --repo api=./api --repo web=./web
  boxbuild sandbox create job-17 --memory 2g --disk 10g --nats-url nats://localhost:4222
  boxbuild sandbox create docs --repo site=. -p 8000 -- python3 -m http.server -d site`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
		Args:                  idThenDash("any command"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("disk") && o.disk == 0 {
				return usagef("--disk cannot be 0: a sandbox always has this limit, so give a large one")
			}
			return o.run(cmd.Context(), c, args[0], args[1:])
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.repos, "repo", nil, "mount a folder at /workspace/NAME, given as `NAME=PATH`")
	flags.BoolVar(&o.clone, "clone", false, "work on a private clone, named ID, of each --repo or else of the project or current folder")
	flags.Var(&o.disk, "disk", "stop the sandbox when its own volumes hold more (default 5g)")
	flags.StringVar(&o.natsURL, "nats-url", "", "give the box `URL` as NATS_URL, and admit its servers")
	o.box.add(cmd)
	o.image.add(cmd)
	return cmd
}

func (o *sandboxCreateOptions) run(ctx context.Context, c *sandboxCLI, id string, command []string) (err error) {
	opts := runtime.CreateOptions{Disk: int64(o.disk), NATSURL: o.natsURL, Command: command, Clone: o.clone}
	for _, arg := range o.repos {
		name, path, ok := strings.Cut(arg, "=")
		if !ok {
			return usagef("cannot mount %q: write --repo NAME=PATH, as in --repo api=./api", arg)
		}
		// Most shells leave the "~" after the "=" as it is.
		if path, err = files.ExpandHome(path); err != nil {
			return err
		}
		opts.Repos = append(opts.Repos, runtime.Repo{Name: name, Path: path})
	}
	p, err := o.image.project(ctx, c.app)
	if err != nil {
		return err
	}
	if o.clone && len(o.repos) == 0 {
		dir, err := p.Workspace()
		if err != nil {
			return err
		}
		opts.Repos = []runtime.Repo{{Name: filepath.Base(dir), Path: dir}}
		if !container.PlainName.MatchString(opts.Repos[0].Name) {
			opts.Repos[0].Name = "repo"
		}
	}
	specOptions := project.SpecOptions{NoFolders: len(opts.Repos) == 0, Clone: o.clone}
	if specOptions.Overrides, err = o.box.withPersonal(); err != nil {
		return err
	}
	for _, repo := range opts.Repos {
		specOptions.Folders = append(specOptions.Folders, repo.Path)
	}
	if opts.Spec, err = p.Spec(ctx, specOptions); err != nil {
		return err
	}
	if opts.Spec.Image, _, err = o.image.find(ctx, c.app, p); err != nil {
		return err
	}
	return c.with(ctx, func(boxes *runtime.Sandboxes) error {
		var box runtime.Sandbox
		err := o.image.buildOnDemand(ctx, c.app, p, &opts.Spec, func() (err error) {
			box, err = boxes.Create(ctx, id, opts)
			return err
		})
		if err != nil {
			return err
		}
		return c.printRecord(box)
	})
}

func (c *sandboxCLI) startCommand() *cobra.Command {
	var opts runtime.StartOptions
	cmd := c.named(&cobra.Command{
		Use:   "start ID",
		Short: "Start a sandbox, with the state that it had",
		Long: `Start a sandbox, with the state that it had. Its gateway runs in the background
until the sandbox ends. Its key and secrets are never stored: they come from the
environment, the env files that it was created with, or ./.env. The project's setup
steps run first. If one fails, the sandbox is stopped and the exit code is 125.`,
		Example: `  boxbuild sandbox start shop
  boxbuild sandbox start shop --env-file ~/keys.env`,
	}, func(ctx context.Context, boxes *runtime.Sandboxes, id string) error {
		opts.SetupOutput = c.stderr
		box, err := boxes.StartWith(ctx, id, opts)
		if errors.Is(err, runtime.ErrSetup) {
			return exitCode(exitNoBox, err)
		} else if err != nil {
			return err
		}
		return c.printRecord(box)
	})
	cmd.Flags().StringArrayVar(&opts.EnvFiles, "env-file", nil, "take the sandbox's key and secrets from `FILE`")
	cmd.Flags().BoolVar(&opts.NoSetup, "no-setup", false, "run none of the project's setup steps")
	return cmd
}

func (c *sandboxCLI) stopCommand() *cobra.Command {
	var reason string
	grace := secondsValue(10 * time.Second)
	cmd := c.named(&cobra.Command{
		Use:   "stop ID",
		Short: "Stop a sandbox, and keep its state",
		Long: `Stop a sandbox, and keep its state. Every process in it gets SIGTERM, and after
the grace SIGKILL. Whatever changed in its repositories that a host tool would
run is named on stderr, as is what its gateway refused.`,
		Example: `  boxbuild sandbox stop shop --reason "end of day"
  boxbuild sandbox stop shop --grace 0`,
	}, func(ctx context.Context, boxes *runtime.Sandboxes, id string) error {
		box, err := boxes.Stop(ctx, id, runtime.StopOptions{Reason: reason, Grace: new(time.Duration(grace))})
		if err != nil {
			return err
		}
		return c.printRecord(box)
	})
	cmd.Flags().StringVar(&reason, "reason", "", "record `TEXT` as the reason")
	cmd.Flags().VarP(&grace, "grace", "t", "time between SIGTERM and SIGKILL")
	return cmd
}

func (c *sandboxCLI) destroyCommand() *cobra.Command {
	var opts runtime.DestroyOptions
	cmd := c.named(&cobra.Command{
		Use:   "destroy ID",
		Short: "Remove a sandbox and its own volumes, even while it runs",
		Long: `Remove a sandbox and its own volumes, even while it runs. Its repositories stay,
and whatever changed in them that a host tool would run is named on stderr.
A private clone stays too, if it holds work that was never applied. If a worktree
beside a clone has uncommitted files, the sandbox is only stopped.`,
		Example: "  boxbuild sandbox destroy shop",
	}, func(ctx context.Context, boxes *runtime.Sandboxes, id string) error {
		existed, err := boxes.Destroy(ctx, id, opts)
		switch {
		case err != nil:
			return err
		case c.json:
			return c.printJSON(map[string]any{"version": sandboxJSONVersion, "workspaceId": id, "destroyed": existed})
		case existed:
			return c.printLine(id, "destroyed")
		}
		return c.printLine(id, "no sandbox")
	})
	cmd.Flags().BoolVar(&opts.DiscardWork, "discard-work", false, "remove its clones even if their work was never applied")
	cmd.Flags().BoolVar(&opts.Forget, "forget", false, "drop the record of a sandbox that is on another engine")
	return cmd
}

// secondsValue is a duration, where a bare number is seconds, as for docker.
type secondsValue time.Duration

func (s *secondsValue) String() string { return time.Duration(*s).String() }
func (*secondsValue) Type() string     { return "TIME" }

func (s *secondsValue) Set(arg string) error {
	if _, err := strconv.ParseFloat(arg, 64); err == nil {
		arg += "s"
	}
	d, err := time.ParseDuration(arg)
	if err != nil || d < 0 {
		return errors.New("write a time such as 30, 30s or 2m")
	}
	*s = secondsValue(d)
	return nil
}
