package cli

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/box/container"
	"boxbuild/internal/engine"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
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
	ctx = engine.WithOneConnection(ctx)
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
		if !container.PlainName().MatchString(opts.Repos[0].Name) {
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
	c.shareFacts(ctx)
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

// shareFacts is for scripts that create many sandboxes at once. Their facts are old by the time they start in any case.
// What fails here is reported by the steps that follow.
func (c *sandboxCLI) shareFacts(ctx context.Context) {
	client, err := c.engine(ctx)
	store, storeErr := state.Default()
	if err == nil && storeErr == nil {
		client.ShareFacts(ctx, store)
	}
}
