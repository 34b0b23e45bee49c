package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/project"
	"boxbuild/runtime"
)

type sentJSON struct {
	Version int `json:"version"`
	runtime.Sent
}

func (c *workCLI) sendCommand() *cobra.Command {
	var file projectFlag
	var opts runtime.SendOptions
	cmd := &cobra.Command{
		Use:   "send NAME...",
		Short: "Put a clone in the workspace of a box in a cluster",
		Long: `Fill the workspace of each box that 'export kubernetes --clone NAME' has put in a
cluster, as 'run --clone' fills a clone: with the history and the uncommitted
changes, and no hidden or secret file. The box then starts its command. The send
waits up to 90 seconds for that, and says why if the box refuses to start.

The other work commands find the clone again, for as long as its claim exists.
They run your kubectl, and need no container engine. A workspace that has other
content is never overwritten. If a send is interrupted, repeat it.`,
		Example: `  boxbuild export kubernetes --clone shop pytest -q | kubectl apply -f -
  boxbuild work send shop
  boxbuild work send -n agents shop-1 shop-2 shop-3`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("send takes the NAME of each box, as 'boxbuild export kubernetes --clone' was given it")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			for _, flag := range []string{"context", "namespace"} {
				if f := cmd.Flags().Lookup(flag); f.Changed && f.Value.String() == "" {
					// An empty variable in a script must not send the repository to another cluster.
					return usagef("--%s needs a NAME; leave it out for kubectl's default", flag)
				}
			}
			file.dir = c.workspace
			return c.send(cmd.Context(), &file, names, opts)
		},
	}
	cmd.Flags().StringVar(&opts.Context, "context", "", "kubectl's context `NAME` (default: the current one)")
	cmd.Flags().StringVarP(&opts.Namespace, "namespace", "n", "", "the `NAME` of the boxes' namespace (default: the context's)")
	file.addFile(cmd)
	return cmd
}

func (c *workCLI) send(ctx context.Context, file *projectFlag, names []string, opts runtime.SendOptions) error {
	p, err := file.project(ctx, c.app)
	if err != nil {
		return err
	}
	dir, err := p.Workspace()
	if err != nil {
		return err
	}
	overrides, err := new(boxFlags).withPersonal()
	if err != nil {
		return err
	}
	if opts.Spec, err = p.Spec(ctx, project.SpecOptions{Overrides: overrides, Folders: []string{dir}, Clone: true}); err != nil {
		return err
	}
	return c.with(ctx, func(clones *runtime.Clones, _ string) error {
		sent, err := clones.Send(ctx, dir, names, opts)
		if c.json && err != nil {
			return err // The failure is the one document, and a repeat reports the others.
		}
		return cmp.Or(err, c.printSent(sent))
	})
}

func (c *workCLI) printSent(all []runtime.Sent) error {
	if c.json {
		var records []sentJSON
		for _, sent := range all {
			records = append(records, sentJSON{workJSONVersion, sent})
		}
		return c.printJSON(records)
	}
	for _, sent := range all {
		line := fmt.Sprintf("sent to %s, at %.7s", clusterName(sent.Context, sent.Namespace), sent.Base)
		if sent.Earlier {
			line = fmt.Sprintf("was already %s, and is left as it is; 'boxbuild work sync %s' brings newer commits", line, sent.Name)
		}
		if err := c.printLine(sent.Name, line); err != nil {
			return err
		}
	}
	return nil
}

// clusterName is CONTEXT/NAMESPACE, or "" for a clone on an engine.
func clusterName(context, namespace string) string {
	return strings.TrimPrefix(context+"/"+namespace, "/")
}
